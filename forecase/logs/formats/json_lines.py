"""Reads JSON Lines: event messages, or flat rows."""

from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import MAX_NESTING, is_too_deep
from forecase.logs import limits
from forecase.logs.cells import text_array
from forecase.logs.files import read_text
from forecase.logs.source_table import SourceTable, quoted

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def read_json_lines(path: Path, options: LogOptions) -> SourceTable:
    text = read_text(path, options.encoding).replace("\r\n", "\n").replace("\r", "\n")
    numbers: list[int] = []
    rows: list[dict[str, Any]] = []
    # Not `splitlines`, which also breaks at characters that JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        if not line or line.isspace():
            continue
        try:
            rows.append(_decode_row(line))
        except ValueError as error:
            raise ForecaseError(
                f"{path}, line {number}: cannot read {quoted(line)} ({error}). "
                "Write one JSON object a line."
            ) from None
        numbers.append(number)
    if not rows:
        raise ForecaseError(f"{path} is empty. Export the log again.")
    nested = [
        row["attributes"] if isinstance(row.get("attributes"), dict) else None for row in rows
    ]
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    if any(each is not None for each in nested):
        keys.remove("attributes")
    limits.check_shape(path, len(rows), len(keys))
    return SourceTable(
        str(path),
        [key.strip() for key in keys],
        lambda index: text_array(row.get(keys[index], "") for row in rows),
        lambda row: f"line {numbers[row]}",
        lambda: nested,
        records=rows,
    )


def _decode_row(line: str) -> dict[str, Any]:
    if len(line) > limits.MAX_CELL_CHARACTERS:
        raise ValueError(f"it is longer than {limits.MAX_CELL_CHARACTERS:,} characters")
    try:
        row = _decode_object(line)
        if line.count("{") + line.count("[") <= MAX_NESTING or not is_too_deep(row):
            return row
    except RecursionError:
        pass
    raise ValueError(f"it is nested more than {MAX_NESTING} deep")
