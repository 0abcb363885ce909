"""Times written as a date, then perhaps a clock and an offset, with no format given."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecase.logs.source_table import Column, Mask
from forecase.logs.timestamps.zones import DAY, NO_TIME, SECOND, Integers, Readings

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
} | {"sept": 9}

_WRITTEN_TIME = re.sub(
    r"\n *",
    "",
    r"""
    ^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?
    (?P<first>\d{1,2}|\d{4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+
    (?P<middle>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+
    (?P<last>\d{1,2}|\d{4})\.?
    (?:(?:t|,? +(?:at )?)(?P<hour>\d{1,2})[:.](?P<minute>\d\d)
      (?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?
      [ \x{a0}\x{202f}]*(?:(?P<half>[ap])\.?m\.?)?
      [ ]*(?P<utc>z|utc|gmt)?
      (?:[ ]*(?P<sign>[+-])(?P<offset_hour>\d{1,2}):?(?P<offset_minute>\d\d)?(?:\[[\w/+-]+\])?)?
    )?$""",
)


def read_written_times(column: Column, text: pa.Array | pa.ChunkedArray) -> Readings:
    """Values that are not times come back as NO_TIME. An undecidable order of date is refused."""
    matches = pc.extract_regex(pc.utf8_lower(text), _WRITTEN_TIME)
    parts = {field.name: pc.struct_field(matches, field.name) for field in matches.type}
    parts = {name: part.fill_null("") for name, part in parts.items()}
    days = _days(column, parts["first"], parts["middle"], parts["last"])
    clock, is_clock = _clock(parts)
    microseconds = np.where((days != NO_TIME) & is_clock, days * DAY + clock, NO_TIME)
    return Readings(microseconds, _equals(parts["utc"], "") & _equals(parts["sign"], ""))


def _days(column: Column, *date: pa.Array) -> Integers:
    """Days since 1970. Rows that could be day or month first all get the order that fits."""
    first, middle, last = map(_numbers, date)
    first_width, _, last_width = (np.asarray(pc.binary_length(part)) for part in date)
    first_named, middle_named, _ = (np.asarray(pc.ascii_is_alpha(part)) for part in date)
    year = np.select([last_width == 4, last_width == 2], [last, _full_year(last)], 0)
    day_first = np.where(first_named, NO_TIME, _civil_days(year, middle, first))
    month_first = np.where(middle_named, NO_TIME, _civil_days(year, first, middle))

    unnamed = ~first_named & ~middle_named
    fitting = [np.sum(unnamed & (days != NO_TIME)) for days in (day_first, month_first)]
    if fitting[0] == fitting[1]:
        differing = unnamed & (day_first != month_first)
        if not (differing & (day_first == NO_TIME)).any():
            column.refuse(
                differing,
                "may be day first or month first, and no row settles which",
                "Pass --time-format, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'.",
            )
    takes_day_first = np.where(unnamed, fitting[0] >= fitting[1], middle_named)
    year_last = np.where(takes_day_first, day_first, month_first)

    # 26-03-02 is hardly ever year first. Ask only where that would make the log shorter.
    short = unnamed & (first_width == 2) & (last_width == 2) & (year_last != NO_TIME)
    if short.any() and (short == (year_last != NO_TIME)).all():
        otherwise = _civil_days(_full_year(first), middle, last)[short]
        if (otherwise != NO_TIME).all() and np.ptp(otherwise) < np.ptp(year_last[short]):
            column.refuse(
                short,
                "may have its year first or last",
                "Pass --time-format, such as '%y-%m-%d %H:%M' or '%d-%m-%y %H:%M'.",
            )
    return np.where((first_width == 4) & ~first_named, _civil_days(first, middle, last), year_last)


def _clock(parts: dict[str, pa.Array]) -> tuple[Integers, Mask]:
    """Microseconds from the date's midnight, less any offset, and which of them are valid."""
    hour, minute, second, offset_hour, offset_minute = (
        _numbers(parts[name])
        for name in ("hour", "minute", "second", "offset_hour", "offset_minute")
    )
    whole_day = _equals(parts["half"], "")
    valid = np.where(whole_day, (hour < 24) | (hour + minute + second == 24), hour <= 12)
    valid &= (minute < 60) & (second <= 60) & (offset_hour < 24) & (offset_minute < 60)
    hour = np.where(whole_day, hour, hour % 12 + 12 * _equals(parts["half"], "p"))
    offset = (offset_hour * 60 + offset_minute) * np.where(_equals(parts["sign"], "-"), -1, 1)
    fraction = np.asarray(pc.ascii_rpad(parts["fraction"], 6, "0").cast(pa.int64()))
    return ((hour * 60 + minute - offset) * 60 + second) * SECOND + fraction, valid


def _civil_days(year: Integers, month: Integers, day: Integers) -> Integers:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    start, end = (each.astype("datetime64[D]").view(np.int64) for each in (months, months + 1))
    valid = (year > 0) & (month > 0) & (month <= 12) & (day > 0) & (day <= end - start)
    return np.where(valid, start + day - 1, NO_TIME)


def _full_year(year: Integers) -> Integers:
    return year + np.where(year < 69, 2000, 1900)  # As strptime's %y does.


def _numbers(part: pa.Array) -> Integers:
    """Digits or a month's name as a number, and 0 for anything else."""
    distinct = pc.unique(part)
    numbers = [
        int(each) if each.isdigit() else MONTHS.get(each, 0) for each in distinct.to_pylist()
    ]
    return np.array(numbers, np.int64)[np.asarray(pc.index_in(part, distinct))]


def _equals(part: pa.Array, text: str) -> Mask:
    return np.asarray(pc.equal(part, text))
