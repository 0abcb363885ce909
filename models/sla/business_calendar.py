"""Working time: how much of it lies between two moments, and when an amount of it is used up."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import accumulate
from statistics import multimode
from zoneinfo import ZoneInfo

from forecase.models.sla.working_days import (
    YEARS,
    Span,
    merged,
    public_holidays,
    read_day_off,
    read_shifts,
    read_zone,
)
from forecase.times import DAY, WEEK

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
# The weeks that end at these times lie outside `YEARS`, and stand for all earlier or later ones.
_EARLY = (datetime(YEARS[0], 1, 1) - _EPOCH).days * DAY - WEEK
_LATE = (datetime(YEARS[-1] + 1, 1, 1) - _EPOCH).days * DAY + 2 * WEEK


class Calendar:
    """Times are seconds since 1970. It never changes once made, so threads can share it.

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
        zone = read_zone(timezone)
        days = [sum(end - start for start, end in day) for day in read_shifts(working_hours) if day]
        self.day_seconds = float(max(multimode(days)))
        self.week_seconds = float(WEEK)
        self._never_stops = not (working_hours or holidays or days_off)
        if self._never_stops:
            return
        table = _table(tuple(working_hours), zone, holidays, tuple(days_off))
        self._starts, self._ends, self._totals = table
        self._by_early, self._by_late = self._worked_by(_EARLY), self._worked_by(_LATE)
        self.week_seconds = self._by_late - self._worked_by(_LATE - WEEK)

    def between(self, start: float, end: float) -> float:
        """The working seconds from `start` to `end`, negative if `end` is the earlier one."""
        if self._never_stops:
            return end - start
        return self._worked_by(end) - self._worked_by(start)

    def after(self, start: float, seconds: float) -> float:
        """The earliest time, from `start` on, by which so many working seconds have passed."""
        if seconds <= 0:
            return start
        if self._never_stops:
            return start + seconds
        reached = self._time_of(self._worked_by(start) + seconds)
        return reached if reached > start else start

    def _worked_by(self, time: float) -> float:
        """Counted from the start of the table."""
        if _EARLY - WEEK <= time <= _LATE:
            at = bisect_left(self._ends, time)
            opens = self._starts[at]
            return self._totals[at] + (time - opens) if time > opens else self._totals[at]
        if not math.isfinite(time):
            return time
        edge = _LATE if time > _LATE else _EARLY
        weeks, rest = divmod(edge - time, WEEK)
        return self._worked_by(edge - rest) - weeks * self.week_seconds

    def _time_of(self, worked: float) -> float:
        shift = 0.0
        if not self._by_early < worked <= self._by_late:
            if not math.isfinite(worked):
                return worked
            edge = self._by_late if worked > self._by_late else self._by_early
            weeks, rest = divmod(edge - worked, self.week_seconds)
            worked, shift = edge - rest, -weeks * WEEK
        at = bisect_left(self._totals, worked) - 1
        return self._starts[at] + (worked - self._totals[at]) + shift


# Making one takes a few tenths of a second, and every change of model asks for it again.
@lru_cache(maxsize=4)
def _table(
    working_hours: tuple[str, ...], zone: ZoneInfo, holidays: str | None, days_off: tuple[str, ...]
) -> tuple[list[float], list[float], list[float]]:
    """Each stretch of work's start and end, and the working seconds before it."""
    week = read_shifts(working_hours)
    free = set(map(read_day_off, days_off)) | (public_holidays(holidays) if holidays else set())
    on_the_clock: list[Span] = []
    for midnight in range(_EARLY - 3 * WEEK, _LATE + 2 * WEEK, DAY):
        if (day := (_EPOCH + timedelta(0, midnight)).date()) not in free:
            on_the_clock += [(midnight + at, midnight + to) for at, to in week[day.weekday()]]
    spans = merged((_when(at, zone), _when(to, zone)) for at, to in merged(on_the_clock))
    starts, ends = [float(at) for at, _ in spans], [float(to) for _, to in spans]
    return starts, ends, list(accumulate((to - at for at, to in spans), initial=0.0))


def _when(reading: int, zone: ZoneInfo) -> int:
    """The first time at which the zone's clocks show this reading, or have jumped past it."""
    time = reading - _seconds(zone.utcoffset(_EPOCH + timedelta(0, reading)))
    if not (skipped := _reading(time, zone) - reading):
        return time
    around = range(time - skipped, time + 1)
    return around[bisect_left(around, reading, key=lambda each: _reading(each, zone))]


def _reading(time: int, zone: ZoneInfo) -> int:
    return time + _seconds((_UTC_EPOCH + timedelta(0, time)).astimezone(zone).utcoffset())


def _seconds(offset: timedelta | None) -> int:
    return int(offset.total_seconds()) if offset else 0
