"""Times as microseconds since 1970, and the way from a local clock to UTC."""

import logging
from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecase.logs.source_table import Column, Mask

logger = logging.getLogger(__name__)

Integers = NDArray[np.int64]
NO_TIME = np.iinfo(np.int64).min  # How numpy holds NaT.
SECOND = 1_000_000
DAY = 86_400 * SECOND

# pandas applies a zone's rules only to years that nanoseconds can hold.
_RULES_SPAN = np.array(["1678-01-01", "2262-01-01"], "datetime64[us]").view(np.int64)


@dataclass(frozen=True)
class Readings:
    """Times as they were read: in UTC, or by the local clock where `local` is true."""

    microseconds: Integers
    local: Mask

    @classmethod
    def alike(cls, microseconds: Integers, local: bool) -> "Readings":
        return cls(microseconds, np.full(len(microseconds), local))

    def filled_from(self, other: "Readings") -> "Readings":
        unread = self.microseconds == NO_TIME
        return Readings(
            np.where(unread, other.microseconds, self.microseconds),
            np.where(unread, other.local, self.local),
        )


def to_utc(column: Column, readings: Readings, zone: tzinfo) -> Integers:
    local = readings.local & (readings.microseconds != NO_TIME)
    if zone is UTC or not local.any():
        return readings.microseconds
    clock = np.where(local, readings.microseconds.clip(*_RULES_SPAN), NO_TIME)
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
    return readings.microseconds + (np.minimum(first, second) - clock)


def _localise(clock: Integers, zone: tzinfo, summer: bool) -> Integers:
    moments = pd.DatetimeIndex(clock.view("datetime64[us]"))
    return moments.tz_localize(zone, np.full(len(clock), summer), nonexistent="NaT").asi8
