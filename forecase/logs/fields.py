"""Reads and validates events' fields and attributes from a source's columns."""

from collections.abc import Collection
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecase.config.settings import LogOptions
from forecase.events.event import as_text
from forecase.events.mapping import FALSE_WORDS, REQUIRED_FIELDS, TEXT_FIELDS, TRUE_WORDS
from forecase.events.messages import MAX_FIELD_CHARACTERS
from forecase.logs import limits
from forecase.logs.cells import TEXT, TIME, column_text
from forecase.logs.columns import flag, other_column
from forecase.logs.source_table import Column, SourceTable
from forecase.logs.timestamps.parsing import read_times
from forecase.logs.timestamps.time_of_day import read_timestamps, refuse_dropped_clock
from forecase.logs.timestamps.zones import NO_TIME, Integers

ID_FIELDS = ("case_id", "resource", "event_id")


def read_fields(source: SourceTable, taken: dict[str, str], options: LogOptions) -> pa.Table:
    """The eight columns of `EventLog.table`, in the order of the source's rows."""
    columns = {field: source.column(name) for field, name in taken.items()}
    rows = len(columns["case_id"].values)
    absent = pa.repeat(pa.scalar("", TEXT), rows)
    fields = {
        field: _text(field, columns[field]) if field in columns else absent for field in TEXT_FIELDS
    }
    fields["timestamp"] = pa.array(_timestamps(columns["timestamp"], taken, options), TIME)
    fields["deadline"] = pa.nulls(rows, TIME)
    if "deadline" in columns:
        advice = "Mend it, or pass --time-format, or --deadline-column '' to read no deadlines."
        deadlines = read_times(columns["deadline"], options, advice, is_due=True)
        fields["deadline"] = pa.array(deadlines, TIME, mask=deadlines == NO_TIME)
    fields["end"] = _flags(columns["end"]) if "end" in columns else np.zeros(rows, bool)
    return pa.table(fields)


def read_attributes(
    source: SourceTable, taken: Collection[str], wanted: Collection[str] | None
) -> dict[str, pa.Array | pa.ChunkedArray]:
    """The wanted attributes that the source has, as text. None means all that are not taken."""
    if wanted is not None and not wanted:
        return {}
    chosen = set(source.attribute_names) - set(taken) if wanted is None else wanted
    # An archive's columns are all fields: its attributes are only those that were sent as such.
    columns = {
        name: column_text(source.column(name))
        for name in ([] if source.is_archive else source.names)
        if name and name in chosen
    }
    nested = [each or {} for each in source.nested_attributes()]
    keys = [
        key for key in dict.fromkeys(chain.from_iterable(nested)) if wanted is None or key in wanted
    ]
    limits.check_shape(source.source, columns=len(keys))
    for key in keys:
        text = pa.array([as_text(each.get(key)) for each in nested], TEXT)
        columns[key] = pc.if_else(pc.equal(text, ""), columns.get(key, text), text)
    return columns


def holds_true_and_false(column: Column) -> bool:
    words = {word.lower() for word in pc.unique(column_text(column)).to_pylist()} - {""}
    return bool(words) and words <= {"true", "false"}


def _text(field: str, column: Column) -> pa.Array | pa.ChunkedArray:
    text = column_text(column)
    advice = f"Mend or remove the row, or name another column with {flag(field)}."
    # Bytes are counted far faster than characters, and are never fewer.
    shortest, longest = pc.min_max(pc.binary_length(text)).as_py().values()
    if shortest == 0 and field in REQUIRED_FIELDS:
        column.refuse(
            pc.equal(text, ""), f"leaves an event with no {field.replace('_', ' ')}", advice
        )
    if (longest or 0) > MAX_FIELD_CHARACTERS:
        too_long = pc.greater(pc.utf8_length(text), MAX_FIELD_CHARACTERS)
        column.refuse(too_long, f"is longer than {MAX_FIELD_CHARACTERS:,} characters", advice)
    is_as_sent = column.table.records or column.table.is_archive
    return _without_points(text) if field in ID_FIELDS and not is_as_sent else text


def _without_points(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """pandas and spreadsheets write a whole column of ids as 17.0, where the topic has 17."""
    for some in (ids[:100], ids):
        if not pc.all(pc.match_substring_regex(some, r"^(\d+\.0)?$")).as_py():
            return ids
    return pc.utf8_slice_codeunits(ids, 0, -2)


def _timestamps(column: Column, taken: dict[str, str], options: LogOptions) -> Integers:
    source = column.table
    clock = other_column(source.source, source.names, options.time_of_day, "--time-of-day")
    times = read_timestamps(column, source.column(clock) if clock else None, options)
    if len(times):
        refuse_dropped_clock(column, times, taken.values(), options)
    return times


def _flags(column: Column) -> pa.Array | pa.ChunkedArray:
    words = pc.utf8_lower(column_text(column))
    column.refuse(
        pc.invert(pc.is_in(words, pa.array(TRUE_WORDS + FALSE_WORDS))),
        "is neither true nor false",
        "Mend it, or name another column with --end-column.",
    )
    return pc.is_in(words, pa.array(TRUE_WORDS))
