"""Reads the settings of a calendar: the week's shifts, the zone, and the days without work."""

import re
import warnings
from collections.abc import Iterable
from datetime import date
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from forecase.errors import ForecaseError
from forecase.times import DAY, HOUR, MINUTE

# The `holidays` library knows nothing after 2100.
YEARS = range(1970, 2101)

Span = tuple[int, int]

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = {spelling: at for at, name in enumerate(_WEEKDAYS) for spelling in (name, name[:3])}
_DAY = "|".join(_NUMBERS)
_CLOCK = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]"
_ENTRY = re.compile(rf"({_DAY})(?: ?- ?({_DAY}))? ({_CLOCK}) ?- ?({_CLOCK}|24:00)")


def read_shifts(working_hours: Iterable[str]) -> list[list[Span]]:
    """For Monday to Sunday, the shifts that begin on it, in seconds from its midnight.

    >>> read_shifts(["Mon 22:00-06:00"])[:2]
    [[(79200, 108000)], []]
    """
    week: list[list[Span]] = [[] for _ in _WEEKDAYS]
    for entry in working_hours:
        if not (found := _ENTRY.fullmatch(" ".join(entry.lower().split()))):
            raise ForecaseError(
                f"--working-hours {entry!r} cannot be read. Write a day or a range of days, and "
                "one span of time: 'Mon-Fri 09:00-17:00'. Repeat the option for more."
            )
        first, last = _NUMBERS[found[1]], _NUMBERS[found[2] or found[1]]
        opens, closes = _seconds(found[3]), _seconds(found[4])
        for later in range((last - first) % 7 + 1):
            week[(first + later) % 7].append((opens, closes if closes > opens else closes + DAY))
    return [merged(shifts) for shifts in week] if any(week) else [[(0, DAY)]] * 7


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same time in order, with spans that touch or overlap made one."""
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start <= apart[-1][1]:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        elif start < end:
            apart.append((start, end))
    return apart


def read_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ForecaseError(
            f"--sla-timezone {name!r} is not a time zone. Write one like Europe/Berlin or UTC."
        ) from None


def read_day_off(text: str) -> date:
    try:
        if (day := date.fromisoformat(text)).year in YEARS:
            return day
    except ValueError:
        pass
    raise ForecaseError(
        f"--day-off {text!r} is not a date from {YEARS[0]} to {YEARS[-1]}. "
        "Write one like 2026-12-24."
    )


def public_holidays(code: str) -> set[date]:
    """Those of a country ("DE") or of one of its subdivisions ("DE-BY"), in all of `YEARS`."""
    import holidays

    country, _, part = code.partition("-")
    try:
        # The library takes any name in its module for a country.
        if not re.fullmatch("[A-Za-z]{2,3}", country):
            raise NotImplementedError
        known = holidays.country_holidays(country.upper()).subdivisions
    except NotImplementedError:
        raise ForecaseError(
            f"--holidays {code!r} names no known country. Write its ISO code, like DE, or a "
            "subdivision's, like DE-BY."
        ) from None
    subdivision = next((each for each in known if each.upper() == part.upper()), None)
    if part and subdivision is None:
        choices = ", ".join([country.upper(), *(f"{country.upper()}-{each}" for each in known)])
        raise ForecaseError(f"--holidays {code!r} names no known subdivision. Choose: {choices}.")
    with warnings.catch_warnings():
        # Some countries warn of each year that they have no lunar dates for.
        warnings.simplefilter("ignore")
        return set(holidays.country_holidays(country.upper(), subdivision, years=YEARS))


def _seconds(clock: str) -> int:
    hours, minutes = clock.split(":")
    return int(hours) * HOUR + int(minutes) * MINUTE
