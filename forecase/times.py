"""Parses and formats durations, time zones and epoch units."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from forecase.errors import ForecaseError

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800

# A time this far ahead of all the others is taken for a mistake.
LEAP = 366 * DAY
# An event may be this far ahead of its Kafka record, since machines' clocks differ.
CLOCK_SKEW = 5 * MINUTE

UNITS_PER_SECOND = {"epoch-s": 1.0, "epoch-ms": 1e3, "epoch-us": 1e6, "epoch-ns": 1e9}
EPOCH_FROM, EPOCH_TO = 1e8, 1e10
_MID_9999 = 253_386_532_800

_PART = r"(\d{1,9}(?:\.\d+)?)([smhdw])"
_UNIT_NAMES = {DAY: "days", HOUR: "hours", MINUTE: "minutes", 1: "seconds"}


def parse_duration(text: str, day: float = DAY, week: float = WEEK) -> float:
    """Read a duration as seconds. A working day or week may be shorter than a whole one.

    >>> parse_duration("1h30m")
    5400.0
    """
    units = {"s": 1, "m": MINUTE, "h": HOUR, "d": day, "w": week}
    seconds = sum(float(number) * units[unit] for number, unit in re.findall(_PART, text))
    if not re.fullmatch(f"(?:{_PART})+", text) or not seconds:
        raise ValueError(f"{text!r} is not a duration; write one like 90s, 45m, 4h, 14d or 2w")
    return seconds


def parse_moment(text: str) -> datetime:
    """A time in ISO 8601, with or without a zone, or "now". A date stands for its start."""
    try:
        return datetime.now(UTC) if text == "now" else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a time; write '2026-03-02 09:00' or now") from None


def describe_duration(seconds: float) -> str:
    """Say a duration in the largest unit that it holds twice.

    >>> describe_duration(6.2 * DAY)
    '6 days'
    """
    count, unit = round_duration(seconds)
    return "1 second" if count == 1 else f"{count} {_UNIT_NAMES[unit]}"


def round_duration(seconds: float) -> tuple[int, int]:
    """A count, and the seconds of its unit."""
    for unit in (DAY, HOUR, MINUTE):
        if seconds >= 2 * unit:
            return round(seconds / unit), unit
    return round(seconds), 1


def epoch_unit(number: float) -> str | None:
    """The key of `UNITS_PER_SECOND` that makes a time since 1970 fall between 1973 and 2286.

    Any other number counts days, or is a date in digits.
    """
    for unit, per_second in UNITS_PER_SECOND.items():
        if EPOCH_FROM <= number / per_second < EPOCH_TO:
            return unit
    return None


def is_never(number: Any) -> Any:
    """Whether an epoch time, or each of an array, is in the year 9999 or PostgreSQL's infinity.

    By its size, such a due date in milliseconds would be one of 1978 in microseconds.
    """
    never = number >= 9e18
    for per_second in UNITS_PER_SECOND.values():
        never = never | (abs(number / per_second - _MID_9999) <= 184 * DAY)
    return never


def has_clock(time_format: str) -> bool:
    """Whether a `strptime` format holds a time of day."""
    return bool(re.search(r"%[HIXc]", time_format))


def has_zone(time_format: str) -> bool:
    return bool(re.search(r"%z|Z|UTC|GMT", time_format))


def parse_offset(text: str) -> int | None:
    """The seconds in an offset from UTC.

    >>> parse_offset("-03:30"), parse_offset("+1"), parse_offset("CET")
    (-12600, 3600, None)
    """
    if not (found := re.fullmatch(r"([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", text)):
        return None
    sign, hours, minutes = found.groups("0")
    return int(sign + hours) * HOUR + int(sign + minutes) * MINUTE


def find_zone(name: str, option: str = "--timezone") -> tzinfo:
    """An IANA name or a fixed offset. A refusal names `option`."""
    if name.upper() in ("UTC", "Z"):
        return UTC
    if (offset := parse_offset(name)) is not None:
        return timezone(timedelta(seconds=offset))
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ForecaseError(
            f"{option} {name!r} is not a known zone. Give a name such as Europe/Madrid, "
            "or an offset such as +01:00."
        ) from None
