"""A business calendar: the working time between two moments, and when an amount of it is used."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from statistics import multimode

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forecase.compiled import Records, compiled, count_below, inlined, record_type
from forecase.models.sla.working_days import (
    ALWAYS,
    YEARS,
    Span,
    merged,
    public_holidays,
    read_day_off,
    read_shifts,
    without,
)
from forecase.times import DAY, WEEK, find_zone

Floats = NDArray[np.float64]

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
# The weeks that end at these times lie outside `YEARS`, and stand for all earlier or later ones.
_EARLY = (datetime(YEARS[0], 1, 1) - _EPOCH).days * DAY - WEEK
_LATE = (datetime(YEARS[-1] + 1, 1, 1) - _EPOCH).days * DAY + 2 * WEEK

# A stretch of work, and the working seconds before it. A calendar's `hours` are a row for each,
# and then one with the working seconds by `_EARLY`, by `_LATE` and in a week. No rows mean always.
_SPAN = record_type(("start", "f8"), ("end", "f8"), ("before", "f8"))


class Calendar:
    """A business calendar of working hours, public holidays and days off, in one time zone.

    Times are seconds since 1970. It never changes once made, so threads can share it.

    A shift belongs to the day on which it begins, also where that day is a holiday. It begins and
    ends when the zone's clocks first show that time or a later one. Before 1970 and after 2100
    every week is the same: no holidays, and the clocks stay as they are at the turn of the year.

    >>> office = Calendar(["Mon-Fri 09:00-17:00"])
    >>> office.between(0, WEEK) / 3_600, office.after(0, 8 * 3_600) / 3_600
    (40.0, 17.0)
    """

    def __init__(
        self,
        working_hours: Sequence[str] = (),
        timezone: str = "UTC",
        holidays: str | None = None,
        days_off: Sequence[str] = (),
    ) -> None:
        self.zone = find_zone(timezone, "--sla-timezone")
        self._holidays, self._days_off = holidays, tuple(days_off)
        week = read_shifts(working_hours)
        self.day_seconds = float(_length(_usual_day(week)))
        self.week_seconds = float(WEEK)
        self.is_continuous = week == ALWAYS and not (holidays or days_off)
        self.hours = np.empty(0, _SPAN)
        if not self.is_continuous:
            self.hours = _table(tuple(working_hours), self.zone, holidays, self._days_off)
            self.week_seconds = self.hours[-1].before.item()

    def between(self, start: float, end: float) -> float:
        """The working seconds from `start` to `end`, negative if `end` is the earlier one."""
        return float(self.between_many(start, end))

    def after(self, start: float, seconds: float, latest: bool = False) -> float:
        """The earliest time, from `start` on, by which so many working seconds have passed.

        With `latest`, the last time by which no more have: the next opening, where the earliest
        is a closing time.
        """
        return float(self.after_many(start, seconds, latest))

    def between_many(self, starts: ArrayLike, ends: ArrayLike) -> Floats:
        """`between` for arrays, which broadcast."""
        if self.is_continuous:
            return np.subtract(ends, starts, dtype=float)
        pairs = _paired(starts, ends)
        _between_all(self.hours, pairs.reshape(2, -1))
        return pairs[0]

    def after_many(self, starts: ArrayLike, seconds: ArrayLike, latest: bool = False) -> Floats:
        """`after` for arrays, which broadcast."""
        if self.is_continuous:
            return np.add(starts, np.maximum(seconds, 0.0), dtype=float)
        pairs = _paired(starts, seconds)
        _after_all(self.hours, pairs.reshape(2, -1), latest)
        return pairs[0]

    def days_off(self, start: float, end: float) -> list[tuple[date, str]]:
        """The public holidays and other days off from `start`'s date to `end`'s, with names."""
        named = list(public_holidays(self._holidays)[0].items()) if self._holidays else []
        for text in self._days_off:
            hours = "".join(text.split()[1:])
            named.append((read_day_off(text)[0], f"Off {hours}" if hours else "Day off"))
        first, last = (datetime.fromtimestamp(each, self.zone).date() for each in (start, end))
        return sorted((day, name) for day, name in named if first <= day <= last)


@inlined
def between(hours: Records, start: float, end: float) -> float:
    return _worked_by(hours, end) - _worked_by(hours, start) if len(hours) else end - start


@inlined
def after(hours: Records, start: float, seconds: float, latest: bool) -> float:
    if seconds < 0 or (seconds == 0 and not latest):
        return start
    if not len(hours):
        return start + seconds
    reached = _time_of(hours, _worked_by(hours, start) + seconds, latest)
    return start if reached < start else reached


def _paired(one: ArrayLike, other: ArrayLike) -> Floats:
    pairs = np.empty((2, *np.broadcast(one, other).shape))
    pairs[0], pairs[1] = one, other
    return pairs


@compiled
def _between_all(hours: Records, pairs: Floats) -> None:
    for at in range(pairs.shape[1]):
        pairs[0, at] = between(hours, pairs[0, at], pairs[1, at])


@compiled
def _after_all(hours: Records, pairs: Floats, latest: bool) -> None:
    for at in range(pairs.shape[1]):
        pairs[0, at] = after(hours, pairs[0, at], pairs[1, at], latest)


@inlined
def _worked_by(hours: Records, time: float) -> float:
    """The working seconds from the start of the table."""
    if not math.isfinite(time):
        return time
    outside = 0.0
    if not _EARLY - WEEK <= time <= _LATE:
        edge = _LATE if time > _LATE else _EARLY
        weeks, rest = divmod(edge - time, WEEK)
        time, outside = edge - rest, weeks * hours[-1].before
    span = hours[count_below(hours[:-1]["end"], time, False)]
    return span.before + max(time - span.start, 0.0) - outside


@inlined
def _time_of(hours: Records, worked: float, latest: bool) -> float:
    if not math.isfinite(worked):
        return worked
    by_early, by_late, shift = hours[-1].start, hours[-1].end, 0.0
    if not by_early < worked <= by_late:
        edge = by_late if worked > by_late else by_early
        weeks, rest = divmod(edge - worked, hours[-1].before)
        worked, shift = edge - rest, -weeks * WEEK
    span = hours[count_below(hours[:-1]["before"], worked, latest) - 1]
    return span.start + (worked - span.before) + shift


def _length(shifts: Sequence[Span]) -> int:
    return sum(end - start for start, end in shifts)


def _usual_day(week: list[list[Span]]) -> Sequence[Span]:
    """The commonest hours of the commonest length. The longest wins a tie."""
    length = max(multimode(_length(day) for day in week if day))
    return multimode(tuple(day) for day in week if _length(day) == length)[0]


# Making one takes a few tenths of a second, and every change of model asks for it again.
@lru_cache(maxsize=8)
def _table(
    working_hours: tuple[str, ...], zone: tzinfo, holidays: str | None, days_off: tuple[str, ...]
) -> Records:
    week, off = read_shifts(working_hours), [read_day_off(text) for text in days_off]
    free, made_up = public_holidays(holidays) if holidays else ({}, set())
    special: dict[date, Sequence[Span]] = dict.fromkeys(free, ())
    special |= {day: max(week[day.weekday()], _usual_day(week), key=_length) for day in made_up}
    special |= {day: () for day, hours in off if not hours}

    def dated(day: date, hours: Sequence[Span]) -> list[Span]:
        midnight = (day - _EPOCH.date()).days * DAY
        return [(midnight + at, midnight + to) for at, to in hours]

    shifts: list[Span] = []
    for number in range((_EARLY - 3 * WEEK) // DAY, (_LATE + 2 * WEEK) // DAY):
        day = _EPOCH.date() + timedelta(number)
        shifts += dated(day, special.get(day, week[day.weekday()]))
    on_the_clock = without(shifts, [dated(day, [hours])[0] for day, hours in off if hours])
    spans = merged((_when(at, zone), _when(to, zone)) for at, to in on_the_clock)
    hours = np.zeros(len(spans) + 1, _SPAN)
    hours["start"][:-1], hours["end"][:-1] = np.array(spans).T
    hours["before"][1:] = (hours["end"] - hours["start"])[:-1].cumsum()
    by_early, by_late, sooner = (_worked_by(hours, each) for each in (_EARLY, _LATE, _LATE - WEEK))
    hours[-1] = by_early, by_late, by_late - sooner
    return hours


def _when(reading: int, zone: tzinfo) -> int:
    """The first time at which the zone's clocks show this reading, or have jumped past it."""
    time = reading - _seconds(zone.utcoffset(_EPOCH + timedelta(0, reading)))
    if not (skipped := _reading(time, zone) - reading):
        return time
    around = range(time - skipped, time + 1)
    return around[bisect_left(around, reading, key=lambda each: _reading(each, zone))]


def _reading(time: int, zone: tzinfo) -> int:
    return time + _seconds((_UTC_EPOCH + timedelta(0, time)).astimezone(zone).utcoffset())


def _seconds(offset: timedelta | None) -> int:
    return int(offset.total_seconds()) if offset else 0
