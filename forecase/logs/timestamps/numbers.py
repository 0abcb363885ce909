"""Parses times that are written as numbers: epoch times and Excel's serial days."""

import numpy as np
from numpy.typing import NDArray

from forecase.events.event import LATEST
from forecase.logs.source_table import Column
from forecase.logs.timestamps.zones import DAY_MICROS, NO_TIME, SECOND_MICROS, ParsedTimes
from forecase.times import EPOCH_FROM, UNITS_PER_SECOND, epoch_unit, is_never

NUMBER_FORMATS = (*UNITS_PER_SECOND, "excel")
EXCEL_DAY_OF_1970 = 25_569


def read_numbers(
    column: Column, numbers: NDArray[np.float64], unit: str | None, is_local: bool, is_due: bool
) -> ParsedTimes:
    """Read numbers in `unit`, or in the unit that their size shows. NaN is no time."""
    never = is_never(numbers) & is_due
    unit = unit or _unit_by_size(column, np.abs(np.where(never, np.nan, numbers)))
    is_excel = unit == "excel"
    with np.errstate(over="ignore", invalid="ignore"):
        if is_excel:
            # A day's fraction is not exact to the microsecond.
            microseconds = np.round((numbers - EXCEL_DAY_OF_1970) * DAY_MICROS, -3)
        else:
            microseconds = np.round(numbers * (SECOND_MICROS / UNITS_PER_SECOND[unit]))
        held = np.where(np.abs(microseconds) < 2**62, microseconds, NO_TIME)
        times = np.where(never, int(LATEST) * SECOND_MICROS, held.astype(np.int64))
        is_date = is_excel & (numbers % 1 == 0)
    return ParsedTimes(times, (is_excel or is_local) & ~never, is_date)


def _unit_by_size(column: Column, sizes: NDArray[np.float64]) -> str:
    """The unit of the median number. Another unit's numbers are a thousand times off."""
    large = np.sort(sizes[sizes >= EPOCH_FROM])
    if not (unit := epoch_unit(large[len(large) // 2]) if len(large) else None):
        column.refuse(
            ~np.isnan(sizes),
            f"is too {'large' if len(large) else 'small'} a number to show its unit",
            "Pass --time-format excel for Excel's days, epoch-s for seconds since 1970, "
            "or a format such as '%d%m%Y'.",
        )
        return "epoch-s"
    least = EPOCH_FROM * UNITS_PER_SECOND[unit]
    column.refuse(
        (sizes >= 1_000 * least) | (sizes < (0 if unit == "epoch-s" else least)),
        f"is not in the unit of the other rows, {unit}",
        f"Mend it, or pass --time-format {unit} if it is.",
    )
    return unit
