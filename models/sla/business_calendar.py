"""A business calendar: the working time between two moments, and when an amount of it is used."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import accumulate
from statistics import multimode

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
        if self.is_continuous:
            return
        table = _table(tuple(working_hours), self.zone, holidays, self._days_off)
        # Lists are faster for one time, and arrays for many.
        self._starts, self._ends, self._totals = table
        self._start_array, self._total_array = np.array(self._starts), np.array(self._totals)
        self._corners = np.column_stack([self._starts, self._ends]).ravel()
        self._corner_totals = self._total_array.repeat(2)[1:-1]
        self._by_early, self._by_late = self._worked_by(_EARLY), self._worked_by(_LATE)
        self.week_seconds = self._by_late - self._worked_by(_LATE - WEEK)

    def between(self, start: float, end: float) -> float:
        """The working seconds from `start` to `end`, negative if `end` is the earlier one."""
        if self.is_continuous:
            return end - start
        return self._worked_by(end) - self._worked_by(start)

    def after(self, start: float, seconds: float, latest: bool = False) -> float:
        """The earliest time, from `start` on, by which so many working seconds have passed.

        With `latest`, the last time by which no more have: the next opening, where the earliest
        is a closing time.
        """
        if seconds <= 0 and (seconds or not latest):
            return start
        if self.is_continuous:
            return start + seconds
        reached = self._time_of(self._worked_by(start) + seconds, latest)
        return start if reached < start else reached

    def between_many(self, starts: ArrayLike, ends: ArrayLike) -> Floats:
        """`between` for arrays, which broadcast. Each result is the same to the last bit."""
        if self.is_continuous:
            return np.subtract(ends, starts, dtype=float)
        return self._worked_by_many(ends) - self._worked_by_many(starts)

    def after_many(self, starts: ArrayLike, seconds: ArrayLike, latest: bool = False) -> Floats:
        """`after` for arrays, which broadcast. Each result is the same to the last bit."""
        if self.is_continuous:
            return np.add(starts, np.maximum(seconds, 0.0), dtype=float)
        worked = np.asarray(self._worked_by_many(starts) + np.asarray(seconds))
        at = self._total_array.searchsorted(worked, "right" if latest else "left") - 1
        opens = self._start_array.take(at, mode="clip")
        reached = np.asarray(opens + (worked - self._total_array[at]))
        if (outside := (worked <= self._by_early) | (worked > self._by_late)).any():
            reached[outside] = [self._time_of(each, latest) for each in worked[outside].tolist()]
        stays = np.less(seconds, 0) if latest else np.less_equal(seconds, 0)
        return np.where(stays, starts, np.maximum(reached, starts))

    def days_off(self, start: float, end: float) -> list[tuple[date, str]]:
        """The public holidays and other days off from `start`'s date to `end`'s, with names."""
        named = list(public_holidays(self._holidays)[0].items()) if self._holidays else []
        for text in self._days_off:
            hours = "".join(text.split()[1:])
            named.append((read_day_off(text)[0], f"Off {hours}" if hours else "Day off"))
        first, last = (datetime.fromtimestamp(each, self.zone).date() for each in (start, end))
        return sorted((day, name) for day, name in named if first <= day <= last)

    def _worked_by(self, time: float) -> float:
        """The working seconds from the start of the table."""
        if _EARLY - WEEK <= time <= _LATE:
            at = bisect_left(self._ends, time)
            opens = self._starts[at]
            return self._totals[at] + (time - opens) if time > opens else self._totals[at]
        if not math.isfinite(time):
            return time
        edge = _LATE if time > _LATE else _EARLY
        weeks, rest = divmod(edge - time, WEEK)
        return self._worked_by(edge - rest) - weeks * self.week_seconds

    def _worked_by_many(self, times: ArrayLike) -> Floats:
        times = np.asarray(times, float)
        # Every slope is 0 or 1, so this rounds as `_worked_by` does.
        worked = np.asarray(np.interp(times, self._corners, self._corner_totals))
        if (outside := (times < _EARLY - WEEK) | (times > _LATE)).any():
            worked[outside] = [self._worked_by(each) for each in times[outside].tolist()]
        return worked

    def _time_of(self, worked: float, latest: bool) -> float:
        shift = 0.0
        if not self._by_early < worked <= self._by_late:
            if not math.isfinite(worked):
                return worked
            edge = self._by_late if worked > self._by_late else self._by_early
            weeks, rest = divmod(edge - worked, self.week_seconds)
            worked, shift = edge - rest, -weeks * WEEK
        at = (bisect_right if latest else bisect_left)(self._totals, worked) - 1
        return self._starts[at] + (worked - self._totals[at]) + shift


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
) -> tuple[list[float], list[float], list[float]]:
    """Each stretch of work's start and end, and the working seconds before it."""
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
    starts, ends = [float(at) for at, _ in spans], [float(to) for _, to in spans]
    return starts, ends, list(accumulate((to - at for at, to in spans), initial=0.0))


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
