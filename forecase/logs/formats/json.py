"""Reads JSON: an object a line, or one array of them, as an API returns it."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import MAX_NESTING, is_too_deep
from forecase.events.paths import NOT_FOUND, RecordPath
from forecase.logs import limits
from forecase.logs.cells import text_array
from forecase.logs.columns import match_columns
from forecase.logs.files import read_text
from forecase.logs.formats import unsupported
from forecase.logs.source_table import SourceTable, quoted

Rows = list[dict[str, Any]]

# A line of null is a tombstone, in a dump of a topic.
_decode_line = msgspec.json.Decoder(dict[str, Any] | None).decode
_OCEL_KEYS = {"ocel:events", "objectTypes"}


def read_json(path: Path, options: LogOptions) -> SourceTable:
    text = read_text(path, options.encoding).replace("\r\n", "\n").replace("\r", "\n")
    rows, locate = _read_document(path, text, options) or _read_lines(path, text)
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
        locate,
        lambda: nested,
        records=rows,
    )


def _read_document(
    path: Path, text: str, options: LogOptions
) -> tuple[Rows, Callable[[int], str]] | None:
    """The records of a file that is one JSON value. None if it is lines of them."""
    try:
        document = msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        if text.lstrip()[:2].rstrip() in ("[", "[{", "{") and not _is_a_line(text):
            raise ForecaseError(f"{path} is not JSON ({error}). Export it again.") from None
        return None
    if isinstance(document, dict):
        if _OCEL_KEYS & document.keys():
            raise unsupported.ocel(path)
        document = _wrapped_list(document, options) or (None if _is_a_line(text) else [document])
    if not isinstance(document, list):
        return None
    for number, row in enumerate(document, 1):
        if not isinstance(row, dict) or is_too_deep(row):
            raise ForecaseError(
                f"{path}, item {number} is not an object, or is nested more than {MAX_NESTING} "
                "deep. Write one JSON object for each event."
            )
    return document, lambda row: f"item {row + 1}"


def _is_a_line(text: str) -> bool:
    with suppress(ValueError):
        _decode_row(text.lstrip().partition("\n")[0])
        return True
    return False


def _wrapped_list(document: dict[str, Any], options: LogOptions) -> Rows | None:
    """An object with no case id and one list of objects, like {"result": [...]}, is that list."""
    lists = [
        each for each in document.values() if type(each) is list and each and type(each[0]) is dict
    ]
    path = RecordPath(options.paths.get("case_id") or options.case or "")
    has_case = "case_id" in match_columns(list(document), options)
    is_record = has_case or path.find(document) is not NOT_FOUND
    return lists[0] if len(lists) == 1 and not is_record else None


def _read_lines(path: Path, text: str) -> tuple[Rows, Callable[[int], str]]:
    numbers: list[int] = []
    rows: Rows = []
    # Not `splitlines`, which also breaks at characters that JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        try:
            row = _decode_row(line) if line and not line.isspace() else None
        except ValueError as error:
            raise ForecaseError(
                f"{path}, line {number}: cannot read {quoted(line)} ({error}). "
                "Write one JSON object a line."
            ) from None
        if row is not None:
            rows.append(row)
            numbers.append(number)
    return rows, lambda row: f"line {numbers[row]}"


def _decode_row(line: str) -> dict[str, Any] | None:
    if len(line) > limits.MAX_CELL_CHARACTERS:
        raise ValueError(f"it is longer than {limits.MAX_CELL_CHARACTERS:,} characters")
    try:
        row = _decode_line(line)
        if line.count("{") + line.count("[") <= MAX_NESTING or not is_too_deep(row):
            return row
    except RecursionError:
        pass
    raise ValueError(f"it is nested more than {MAX_NESTING} deep")
