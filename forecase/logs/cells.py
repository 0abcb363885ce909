"""Converts cell values of any type to text, spelt the same whichever format held them."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from math import inf

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecase.errors import ForecaseError
from forecase.events.event import as_text
from forecase.logs.source_table import Column, SourceTable

TEXT = pa.large_string()
TIME = pa.timestamp("us", "UTC")


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, int | float | Decimal | dict | list) and value not in (inf, -inf):
        return as_text(value)
    if isinstance(value, bytes):
        return value.decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def text_array(values: Iterable[object]) -> pa.Array:
    return pa.array([cell_text(value) for value in values], TEXT)


def table_texts(table: SourceTable, names: Iterable[str]) -> dict[str, pa.Array | pa.ChunkedArray]:
    """Those of the columns that can be read as text."""
    texts = {}
    for name in filter(None, names):
        with suppress(ForecaseError):
            texts[name] = column_text(table.column(name))
    return texts


def column_text(column: Column) -> pa.Array | pa.ChunkedArray:
    """The column as text with no nulls, and with no spaces around it."""
    try:
        text = _cast_to_text(column.values).fill_null("")
        trimmed = pc.utf8_trim_whitespace(text)
        if column.table.is_archive:  # which may hold an id of only spaces
            return pc.if_else(pc.equal(trimmed, ""), text, trimmed)
        return trimmed
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise ForecaseError(
            f"{column.table.source}: column {column.name!r} cannot be read as text ({error}). "
            "Export it as UTF-8 text."
        ) from None


def _cast_to_text(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    kind = values.type
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_temporal(kind):
        distinct = pc.unique(values)
        return text_array(distinct.to_pylist()).take(pc.index_in(values, distinct))
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return text_array(values.to_pylist())
    return values.cast(TEXT)
