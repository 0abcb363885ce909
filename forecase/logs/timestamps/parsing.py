"""Parses a column of timestamps in any notation into microseconds since 1970 in UTC."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import EARLIEST, LATEST
from forecase.events.mapping import NO_DEADLINE_WORDS, NO_TIME_WORDS
from forecase.logs.cells import column_text
from forecase.logs.source_table import Column, Mask
from forecase.logs.timestamps.numbers import NUMBER_FORMATS, read_numbers
from forecase.logs.timestamps.text import read_written_times, strptime
from forecase.logs.timestamps.zones import (
    DAY_MICROS,
    NO_TIME,
    SECOND_MICROS,
    Integers,
    ParsedTimes,
    to_utc,
)
from forecase.times import find_zone, has_clock, has_zone

NUMBER = r"^-?\d+(?:[.,]\d+)?$"
ISO_DATE = r"^\d{4}-\d\d-\d\d"
COMPACT_DATE = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
COMPACT_TIME = COMPACT_DATE + r"(?:$|[T _]?(\d\d):?(\d\d)(?::?(\d\d))?($|[.,Z+-].*))"

_EARLIEST, _LATEST = int(EARLIEST) * SECOND_MICROS, int(LATEST) * SECOND_MICROS


def read_times(column: Column, options: LogOptions, advice: str, is_due: bool = False) -> Integers:
    """Absent times are NO_TIME. Any other value that is not a time is refused, with `advice`.

    A date with no time of day stands for its start, or for its end if it `is_due`.
    """
    zone = find_zone(options.timezone)
    values = column.values
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        absent, parsed = values.is_null(), _read_typed(values, pa.types.is_date(values.type))
    else:
        text = column_text(column)
        absent = pc.is_in(text, pa.array(NO_DEADLINE_WORDS if is_due else NO_TIME_WORDS))
        text = pc.if_else(absent, None, text) if pc.any(absent).as_py() else text
        if options.locale:
            from forecase.logs.timestamps.months import with_english_months  # Babel loads slowly

            text = with_english_months(text, options.locale)
        parsed = _read_text(column, text, options, is_due)
    is_time = (parsed.microseconds >= _EARLIEST - DAY_MICROS) & (
        parsed.microseconds < _LATEST + DAY_MICROS
    )
    fit = f" in the format {options.time_format!r}" if options.time_format else " like the others"
    column.refuse(
        ~is_time & ~np.asarray(absent),
        "is not a time" + (fit if options.time_format or is_time.any() else ""),
        advice,
    )
    # Messages hold a day less at each end of the calendar, and 9999-12-31 is a common "never".
    times = to_utc(column, parsed, zone, is_due)
    return np.where(is_time, times.clip(_EARLIEST, _LATEST), NO_TIME)


def _read_typed(values: pa.Array | pa.ChunkedArray, date_only: Mask | bool) -> ParsedTimes:
    zone = getattr(values.type, "tz", None)
    moments = values.cast(pa.timestamp("us", zone), safe=False)
    microseconds = np.asarray(moments.cast(pa.int64()).fill_null(NO_TIME))
    return ParsedTimes.of(microseconds, zone is None, date_only)


def _read_text(column: Column, text: pa.Array, options: LogOptions, is_due: bool) -> ParsedTimes:
    time_format = options.time_format
    if time_format and options.locale:  # the months have been translated to their short names
        time_format = time_format.replace("%B", "%b")
    unit = "epoch-s" if time_format == "%s" else time_format
    if time_format and unit not in NUMBER_FORMATS:
        return _read_formatted(column, text, time_format)
    # Most logs are in ISO 8601, with an offset on every row or on none.
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            # A failing cast is slow, so one row goes first.
            text.drop_null()[:1].cast(pa.timestamp("us", zone))
            date_only = np.asarray(pc.binary_length(text).fill_null(0)) == len("2026-03-16")
            return _read_typed(text.cast(pa.timestamp("us", zone)), date_only)
    if not unit and _most_match(text, COMPACT_TIME):
        spelt_out = pc.replace_substring_regex(text, COMPACT_TIME, r"\1-\2-\3T\4:\5:\6\7")
        without_gaps = pc.replace_substring_regex(spelt_out, r"T::$|:($|[Z+-])", r"\1")
        return read_written_times(column, without_gaps)
    if unit or _most_match(text, NUMBER):
        numbers = pc.replace_substring(_only(text, NUMBER), ",", ".").cast(pa.float64())
        parsed = read_numbers(column, np.asarray(numbers), unit, options.local_epochs, is_due)
        return parsed.filled_from(read_written_times(column, _only(text, ISO_DATE)))
    return read_written_times(column, text)


def _read_formatted(column: Column, text: pa.Array, time_format: str) -> ParsedTimes:
    parsed = _read_by_format(text, time_format)
    # Deadlines and midnights often lack the clock, and Excel's date cells arrive in ISO 8601.
    if date_only := re.fullmatch(r"(.*%[Yy].*?)[ T,]+%[HI][^YydmbB]*", time_format):
        parsed = parsed.filled_from(_read_by_format(text, date_only[1]))
    if re.match(r"%Y.%d", time_format):
        return parsed
    return parsed.filled_from(read_written_times(column, _only(text, ISO_DATE)))


def _read_by_format(text: pa.Array, time_format: str) -> ParsedTimes:
    try:
        if not re.search(r"%[YyG]", time_format):
            raise ValueError("it has no year")
        microseconds = strptime(text.fill_null("").to_pandas(), [time_format])
    except (ValueError, re.error) as error:
        raise ForecaseError(
            f"--time-format {time_format!r} cannot be used: {error}. Write it for strptime, as in "
            f"'%d/%m/%Y %H:%M', or give one of {', '.join(NUMBER_FORMATS)}."
        ) from None
    local = not has_zone(time_format)
    return ParsedTimes.of(microseconds, local, date_only=not has_clock(time_format))


def _only(text: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, pattern), text, None)


def _most_match(text: pa.Array, pattern: str) -> bool:
    return (pc.mean(pc.match_substring_regex(text, pattern)).as_py() or 0) > 0.5
