"""Converts parsed times from a local zone to UTC, as microseconds since 1970."""

import logging
from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecase.events.event import end_of_day, start_of_day
from forecase.logs.source_table import Column, Mask
from forecase.times import DAY

logger = logging.getLogger(__name__)

Integers = NDArray[np.int64]
NO_TIME = np.iinfo(np.int64).min  # How numpy holds NaT.
SECOND_MICROS = 1_000_000
DAY_MICROS = DAY * SECOND_MICROS

# pandas applies a zone's rules only to years that nanoseconds can hold.
_RULES_SPAN = np.array(["1678-01-01", "2262-01-01"], "datetime64[us]").view(np.int64)


@dataclass(frozen=True)
class ParsedTimes:
    """Parsed times before a zone is applied: in UTC, or by the local clock where `local`."""

    microseconds: Integers
    local: Mask
    # Where a date was written with no time of day.
    date_only: Mask

    @classmethod
    def of(cls, microseconds: Integers, local: bool, date_only: Mask | bool) -> "ParsedTimes":
        rows = len(microseconds)
        return cls(microseconds, np.full(rows, local), np.full(rows, date_only))

    def filled_from(self, other: "ParsedTimes") -> "ParsedTimes":
        unread = self.microseconds == NO_TIME
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return ParsedTimes(*(np.where(unread, theirs, own) for theirs, own in pairs))


def to_utc(column: Column, parsed: ParsedTimes, zone: tzinfo, is_due: bool) -> Integers:
    """A date alone stands for the start of its day, or for the end if it `is_due`."""
    present = parsed.microseconds != NO_TIME
    dates = present & parsed.date_only
    times = _clocks_to_utc(column, parsed.microseconds, present & parsed.local & ~dates, zone)
    if not dates.any():
        return times
    days, rows = np.unique(times[dates & parsed.local], return_inverse=True)
    edge = end_of_day if is_due else start_of_day
    edges = [edge(day, zone) for day in (days // DAY_MICROS).view("datetime64[D]").tolist()]
    times = times + DAY_MICROS * (dates & is_due)
    times[dates & parsed.local] = np.array(edges, np.int64)[rows] * SECOND_MICROS
    return times


def _clocks_to_utc(column: Column, microseconds: Integers, local: Mask, zone: tzinfo) -> Integers:
    if zone is UTC or not local.any():
        return microseconds
    clock = np.where(local, microseconds.clip(*_RULES_SPAN), NO_TIME)
    first, second = (_localise(clock, zone, summer) for summer in (True, False))
    column.refuse(
        local & (first == NO_TIME),
        f"never happened in {zone}, where the clocks went forward",
        "Mend it, or pass the right --timezone; a fixed offset such as +01:00 also works.",
    )
    if len(repeated := np.flatnonzero(first != second)):
        logger.warning(
            "%s, %s: this time happened twice in %s, as the clocks went back. The first is taken, "
            "in %d rows in all.",
            *(column.table.source, column.table.locate(int(repeated[0])), zone, len(repeated)),
        )
    return microseconds + (np.minimum(first, second) - clock)


def _localise(clock: Integers, zone: tzinfo, summer: bool) -> Integers:
    moments = pd.DatetimeIndex(clock.view("datetime64[us]"))
    return moments.tz_localize(zone, np.full(len(clock), summer), nonexistent="NaT").asi8
