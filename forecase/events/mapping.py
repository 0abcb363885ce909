"""The mapping from a record to an event: paths, filters, and what a value means.

A message is mapped by itself, in `decoder`, and a log a column at a time, in `forecase.logs`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from forecase.config.settings import SourceOptions
from forecase.events.event import LATEST, as_text, to_datetime
from forecase.events.logical_types import Schema
from forecase.events.messages import EventMessage
from forecase.events.paths import NOT_FOUND, RecordPath, split_condition
from forecase.times import UNITS_PER_SECOND, epoch_unit, has_clock, has_zone, is_never

FIELDS = EventMessage.__struct_fields__
REQUIRED_FIELDS = ("case_id", "activity", "timestamp")
TEXT_FIELDS = ("case_id", "activity", "resource", "lifecycle", "event_id")

# What R, pandas and databases write for no time. Unlike in ids, they can mean nothing else.
NO_TIME_WORDS = ("", "NA", "N/A", "NaN", "NaT", "None", "NULL", "null", r"\N")
NO_DEADLINE_WORDS = (*NO_TIME_WORDS, "0", "0000-00-00", "0000-00-00 00:00:00")
# In lower case.
TRUE_WORDS = ("true", "yes", "y", "t", "1", "1.0")
FALSE_WORDS = ("false", "no", "n", "f", "0", "0.0", "")

is_iso = re.compile(r"\d{4}-\d\d-").match
# As milliseconds, 202603020900 would be in 1976.
_DATE_AND_MINUTE = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d")


@dataclass(frozen=True)
class Filter:
    """The values that --only or --skip names for one path."""

    option: str
    path: str
    values: frozenset[str]

    def passes(self, text: str) -> bool:
        return (_comparable(text) in self.values) == (self.option == "only")


class RecordMapping:
    """Where a record holds an event's fields and attributes, and which records are events."""

    def __init__(self, options: SourceOptions) -> None:
        named = options.paths
        self.fields = {name: named.pop(name, name) for name in FIELDS}
        self.attributes = named
        self.filters = [*_filters("only", options.only), *_filters("skip", options.skip)]
        self._fields = [(name, RecordPath(path).find) for name, path in self.fields.items()]
        self._attributes = [(name, RecordPath(path).find) for name, path in named.items()]
        self._filters = [(each.passes, RecordPath(each.path).find) for each in self.filters]

    def accepts(self, record: Any, schema: Schema) -> bool:
        for passes, find in self._filters:
            if not passes("" if (found := find(record, schema)) is NOT_FOUND else as_text(found)):
                return False
        return True

    def values(self, record: Any, schema: Schema) -> tuple[dict[str, Any], dict[str, Any]]:
        """The fields and the named attributes that the record has, and that are not null."""
        return _present(self._fields, record, schema), _present(self._attributes, record, schema)


def _present(finders: Iterable[tuple[str, Any]], record: Any, schema: Schema) -> dict[str, Any]:
    return {
        name: value
        for name, find in finders
        if (value := find(record, schema)) is not NOT_FOUND and value is not None
    }


def time_as_iso(text: str, options: SourceOptions, is_due: bool) -> str:
    """A time in --time-format, or an epoch time in the unit that its size shows, as ISO 8601.

    Other text stays as it is.

    >>> time_as_iso("1772442000000", SourceOptions(local_epochs=True), is_due=False)
    '2026-03-02T09:00:00'
    """
    if is_iso(text):
        return text
    if time_format := options.time_format:
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text, time_format)
            if not has_clock(time_format):
                return moment.date().isoformat()
            return moment.isoformat() + "Z" * (has_zone(time_format) and not moment.tzinfo)
    with suppress(ValueError):
        number = float(text)
        if is_due and is_never(number):
            return to_datetime(LATEST).isoformat()
        if (unit := epoch_unit(number)) and not _DATE_AND_MINUTE.fullmatch(text):
            moment = to_datetime(number / UNITS_PER_SECOND[unit])
            return (moment.replace(tzinfo=None) if options.local_epochs else moment).isoformat()
    return text


def _filters(option: str, conditions: Iterable[str]) -> list[Filter]:
    values = defaultdict(set)
    for path, value in map(split_condition, filter(None, conditions)):
        values[path].add(_comparable(value.strip()))
    return [Filter(option, path, frozenset(each)) for path, each in values.items()]


def _comparable(text: str) -> str:
    """Spreadsheets write TRUE where JSON has true, and an empty cell where it has null."""
    lower = text.lower()
    return "" if lower == "null" else lower if lower in ("true", "false") else text
