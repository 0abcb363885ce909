"""Puts a log's rows in time order, and breaks ties by --order or by the way the file runs."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forecase.config.settings import LogOptions
from forecase.logs.cells import column_text
from forecase.logs.source_table import Column, SourceTable
from forecase.logs.timestamps.parsing import read_times
from forecase.logs.timestamps.zones import NO_TIME, Integers


def time_order(
    source: SourceTable, fields: pa.Table, tie_column: str | None, options: LogOptions
) -> Integers:
    """The rows' indexes, earliest first."""
    times = np.asarray(fields["timestamp"].cast(pa.int64()))
    is_reversed = not source.is_archive and _runs_newest_first(times, fields["case_id"])
    if tie_column is None and not is_reversed:
        return np.argsort(times, kind="stable")
    places = np.arange(len(times))
    ranks = [_ranks(source.column(tie_column), options)] if tie_column else []
    return np.lexsort([-places if is_reversed else places, *ranks, times])


def _runs_newest_first(times: Integers, case_ids: pa.ChunkedArray) -> bool:
    """Whether time goes back and never forward: in the whole file, or else within each case."""
    back, forward = times[1:] < times[:-1], times[1:] > times[:-1]
    if not (back.any() and forward.any()):
        return bool(back.any())

    for rows in (100, len(times)):  # in most logs, the first few settle it
        same_case = np.asarray(pc.equal(case_ids[1:rows], case_ids[:rows][:-1]))
        if (forward[: len(same_case)] & same_case).any():
            return False
    return bool((back & same_case).any())


def _ranks(column: Column, options: LogOptions) -> NDArray[Any]:
    advice = "--order takes a column of numbers or of times."
    text = column_text(column)
    column.refuse(pc.equal(text, ""), "leaves an event with no place", advice)
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            return np.asarray(text.cast(kind))
    times = read_times(column, options, advice)
    column.refuse(times == NO_TIME, "leaves an event with no place", advice)
    return times
