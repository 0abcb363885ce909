"""Reads events' times, also where the date and the time of day are in two columns."""

import re
from collections.abc import Collection
from dataclasses import replace
from datetime import time

import pyarrow as pa
import pyarrow.compute as pc

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import to_datetime
from forecase.logs.cells import TEXT, column_text
from forecase.logs.columns import normalised
from forecase.logs.source_table import Column
from forecase.logs.timestamps.parsing import read_times
from forecase.logs.timestamps.zones import NO_TIME, SECOND_MICROS, Integers
from forecase.times import find_zone

SAMPLE_ROWS = 1_000

_CLOCK = r"^(?:[01]?\d|2[0-3]):[0-5]\d"
_DIGITS = r"^(?:[01]?\d|2[0-3])[0-5]\d[0-5]\d$"
_MIDNIGHT = r"[T ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$"
# Digits are taken for a clock only under such a name. SAP's end in TIME, TIM, ZEIT or ZET.
_CLOCK_NAME = re.compile(r"(time?|zei?t|hora|heure)$")
_ADVICE = "Mend or remove the row, or pass --time-format, --locale or another --timestamp."


def read_timestamps(column: Column, clock: Column | None, options: LogOptions) -> Integers:
    """With no `clock`, a column such as "End Time" that holds only one joins its "End Date"."""
    if clock is None and (date := _date_beside(column)):
        column, clock = date, column
    times = read_times(_joined(column, clock, options) if clock else column, options, _ADVICE)
    column.refuse(times == NO_TIME, "leaves an event with no time", _ADVICE)
    return times


def refuse_dropped_clock(
    column: Column, times: Integers, taken: Collection[str], options: LogOptions
) -> None:
    """If the times are only dates, another column may hold their clock."""
    zone, table = find_zone(options.timezone), column.table
    moments = (to_datetime(each / SECOND_MICROS).astimezone(zone) for each in times[:SAMPLE_ROWS])
    if options.time_of_day is not None or _date_beside(column):
        return
    if any(each.time() != time.min for each in moments):
        return
    for index, name in enumerate(table.names):
        if not name or name in taken or pa.types.is_binary((values := table.values_at(index)).type):
            continue
        text = column_text(Column(table, name, values[:SAMPLE_ROWS]))
        if _mostly(text, _CLOCK) or (_CLOCK_NAME.search(name.lower()) and _mostly(text, _DIGITS)):
            raise ForecaseError(
                f"{table.source}: column {column.name!r} holds only dates, and {name!r} looks like "
                f"a time of day. Pass --time-of-day {name!r} to join them, or --time-of-day ''."
            )


def _date_beside(clock: Column) -> Column | None:
    name = normalised(clock.name)
    partners = [each for each in clock.table.names if normalised(each) == name[:-4] + "date"]
    if name.endswith("time") and partners and _mostly(column_text(clock), r"^\d\d?:\d\d|^\d{6}$"):
        return clock.table.column(partners[0])
    return None


def _joined(date: Column, clock: Column, options: LogOptions) -> Column:
    # A database that has no type for a clock gives it some date of its own.
    text = pc.replace_substring_regex(column_text(clock), r"^\d{4}-\d\d-\d\d[T ]", "")
    clock.refuse(pc.equal(text, ""), "leaves an event with no time", "Mend or remove the row.")
    if not options.time_format and _mostly(text, r"^\d{1,6}$"):
        # As a number, 000500 has lost its zeros. Four digits at most are hours and minutes.
        width = 4 if pc.max(pc.binary_length(text)).as_py() <= 4 else 6
        digits = pc.ascii_rpad(pc.ascii_lpad(text, width, "0"), 6, "0")
        text = pc.replace_substring_regex(digits, r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")
    day = pc.replace_substring_regex(column_text(date), _MIDNIGHT, "")
    return replace(date, values=pc.binary_join_element_wise(day, text, pa.scalar(" ", TEXT)))


def _mostly(text: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    return (pc.mean(pc.match_substring_regex(text, pattern)).as_py() or 0) > 0.5
