"""Parses a business calendar's settings: working hours, days off and public holidays."""

import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache

from forecase.errors import ForecaseError
from forecase.times import DAY, HOUR, MINUTE

# The `holidays` library knows nothing after 2100.
YEARS = range(1970, 2101)

Span = tuple[int, int]
ALWAYS = [[(0, DAY)]] * 7

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = {spelling: at for at, name in enumerate(_WEEKDAYS) for spelling in (name, name[:3])}
_WEEKDAY = "|".join(_NUMBERS)
_CLOCK = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]"
_SPAN = rf"({_CLOCK}) ?- ?({_CLOCK}|24:00)"
_ENTRY = re.compile(rf"({_WEEKDAY})(?: ?- ?({_WEEKDAY}))? {_SPAN}")
_DAY_OFF = re.compile(rf"(\S+)(?: {_SPAN})?")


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
        for later in range((last - first) % 7 + 1):
            week[(first + later) % 7].append(_span(found[3], found[4]))
    return [merged(shifts) for shifts in week] if any(week) else ALWAYS


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same time in order, with spans that touch or overlap made one."""
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start <= apart[-1][1]:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        elif start < end:
            apart.append((start, end))
    return apart


def without(spans: Iterable[Span], cuts: Iterable[Span]) -> list[Span]:
    """What is left of `spans` outside `cuts`.

    >>> without([(9, 17)], [(12, 13)])
    [(9, 12), (13, 17)]
    """
    left = merged(spans)
    for start, end in cuts:
        first = bisect_right(left, start, key=lambda span: span[1])
        last = bisect_left(left, end, key=lambda span: span[0])
        if first < last:
            left[first:last] = merged([(left[first][0], start), (end, left[last - 1][1])])
    return left


def read_day_off(text: str) -> tuple[date, Span | None]:
    """The date and, for a half day, the time off in seconds from its midnight."""
    if found := _DAY_OFF.fullmatch(" ".join(text.split())):
        with suppress(ValueError):
            if (day := date.fromisoformat(found[1])).year in YEARS:
                return day, _span(found[2], found[3]) if found[2] else None
    raise ForecaseError(
        f"--day-off {text!r} is not a date from {YEARS[0]} to {YEARS[-1]}. "
        "Write one like 2026-12-24, or '2026-12-24 12:00-17:00' for a part of it."
    )


@lru_cache(maxsize=4)
def public_holidays(code: str) -> tuple[dict[date, str], set[date]]:
    """The named holidays and the make-up working days of "DE" or "DE-BY", in all of `YEARS`."""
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
        found = holidays.country_holidays(country.upper(), subdivision, YEARS, language="en_US")
    return dict(found), found.weekend_workdays


def _span(first: str, last: str) -> Span:
    """From one clock time to another, which is on the next day unless it is later."""
    start, end = (int(clock[:-3]) * HOUR + int(clock[-2:]) * MINUTE for clock in (first, last))
    return start, end if end > start else end + DAY
