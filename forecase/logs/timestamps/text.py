"""Parses dates and times that are written as text, where no format is given.

The date and the clock are read apart by `strptime` formats, and each distinct one only once.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecase.logs.source_table import Column
from forecase.logs.timestamps.zones import DAY_MICROS, NO_TIME, SECOND_MICROS, Integers, ParsedTimes
from forecase.times import parse_offset

_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(?P<date>.*?)"
    r"(?:(?:t|,? +(?:at )?)(?P<clock>\d\d?[:.]\d\d)"
    r"(?:[:.](?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r"\pZ*(?P<half>[ap]\.?m\.?)? *(?P<zone>.*))?$"
)
# A date's separators are spaces by now. These formats have only one reading.
_CERTAIN = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"]
_CERTAIN += [each.replace("%b", "%B") for each in _CERTAIN[1:]]


def read_written_times(column: Column, text: pa.Array | pa.ChunkedArray) -> ParsedTimes:
    """Values that are not times come back as NO_TIME. An ambiguous order of date is refused."""
    matches = pc.extract_regex(pc.utf8_lower(text), _PARTS)
    part = {each.name: pc.struct_field(matches, each.name).fill_null("") for each in matches.type}
    day, clock, offset = _dates(column, part["date"]), _clocks(part), _offsets(part["zone"])
    is_time = (day != NO_TIME) & (clock != NO_TIME) & (offset != NO_TIME)
    local, date_only = (np.asarray(pc.equal(part[name], "")) for name in ("zone", "clock"))
    return ParsedTimes(np.where(is_time, day + clock - offset, NO_TIME), local, date_only)


def _dates(column: Column, text: pa.Array) -> Integers:
    """Rows that could be day or month first all get the order that fits more of them."""
    written, rows = _distinct(text)
    written = written.str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    written = written.str.replace(r"[-/., ]+", " ", regex=True).str.strip()
    written = written.str.replace(r"\bsept\b", "sep", regex=True)
    certain = strptime(written, _CERTAIN)[rows]
    day_first = strptime(written, ["%d %m %Y", "%d %m %y"])[rows]
    month_first = strptime(written, ["%m %d %Y", "%m %d %y"])[rows]
    lead = np.sum(day_first != NO_TIME) - np.sum(month_first != NO_TIME)
    differing = day_first != month_first
    if not lead and (day_first[differing] != NO_TIME).all():
        column.refuse(
            differing,
            "may be day first or month first, and no row settles which",
            "Pass --time-format, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'.",
        )
    days = np.where(certain != NO_TIME, certain, day_first if lead >= 0 else month_first)
    # 26-03-02 is hardly ever year first. Ask only where that would make the log shorter.
    read, year_first = days != NO_TIME, strptime(written, ["%y %m %d"])[rows]
    could_be = read.any() and (year_first[read] != NO_TIME).all()
    if could_be and np.ptp(year_first[read]) < np.ptp(days[read]):
        column.refuse(
            read,
            "may have its year first or last",
            "Pass --time-format, such as '%y-%m-%d %H:%M' or '%d-%m-%y %H:%M'.",
        )
    return days


def _clocks(part: dict[str, pa.Array]) -> Integers:
    """Microseconds from midnight."""
    clock = pc.replace_substring(part["clock"], ".", ":")
    half = pc.replace_substring(part["half"], ".", "")
    written, rows = _distinct(pc.binary_join_element_wise(clock, half, pa.scalar("", clock.type)))
    # strptime knows neither 0:30 am nor 24:00.
    usual = written.replace({r"^0?0(:.*m)$": r"12\1", r"^(24:00)?$": "0:00"}, regex=True)
    moments = strptime(usual, ["%H:%M", "%I:%M%p"])
    minutes = moments % DAY_MICROS + DAY_MICROS * (written == "24:00").to_numpy()
    second = np.asarray(pc.ascii_lpad(part["second"], 1, "0").cast(pa.int64()))
    fraction = np.asarray(pc.ascii_rpad(part["fraction"], 6, "0").cast(pa.int64()))
    clocks = minutes[rows] + second * SECOND_MICROS + fraction
    return np.where((moments[rows] != NO_TIME) & (clocks <= DAY_MICROS), clocks, NO_TIME)


def _offsets(text: pa.Array) -> Integers:
    """Of "", "utc", "gmt+1" or "+01:00[europe/madrid]". A name alone, like "cet", is NO_TIME."""
    written, rows = _distinct(text)
    bare = written.str.replace(r"^(?:z|utc|gmt) *|\b\[[\w/+-]+\]$", "", regex=True)
    offsets = [parse_offset(each or "+0") for each in bare]
    return np.array([NO_TIME if at is None else at * SECOND_MICROS for at in offsets], int)[rows]


def _distinct(text: pa.Array) -> tuple[pd.Series, Integers]:
    """The distinct values, and each row's place among them."""
    values = pc.unique(text)
    return values.to_pandas(), np.asarray(pc.index_in(text, values))


def strptime(text: pd.Series, formats: Iterable[str]) -> Integers:
    """Each value by the first format that fits it."""
    # pandas reads "now" and "today" under any format.
    read, has_digits = np.full(len(text), NO_TIME), text.str.contains(r"\d").to_numpy(bool)
    for each in formats:
        unread = (read == NO_TIME) & has_digits
        moments = pd.to_datetime(text[unread], format=each, errors="coerce", utc=True)
        read[unread] = moments.to_numpy("datetime64[us]").view(np.int64)
    return read
