"""Times written as numbers: counted from 1970, or in Excel's days."""

import numpy as np
from numpy.typing import NDArray

from forecase.logs.source_table import Column
from forecase.logs.timestamps.zones import DAY, NO_TIME, SECOND, Readings

MICROSECONDS_PER_UNIT = {
    "epoch-s": SECOND,
    "epoch-ms": 1_000,
    "epoch-us": 1,
    "epoch-ns": 0.001,
    "excel": DAY,
}
# From 1973 to 5138, no time in one of the epoch units can be mistaken for one in another.
SECONDS_FROM = 1e8
UNIT_BOUNDS = (1e11, 1e14, 1e17)

EXCEL_DAY_OF_1970 = 25_569


def read_numbers(column: Column, numbers: NDArray[np.float64], unit: str | None) -> Readings:
    """Read numbers in `unit`, or in the unit that their size shows. NaN is no time."""
    unit = unit or _unit_by_size(column, numbers)
    with np.errstate(over="ignore", invalid="ignore"):
        if unit == "excel":
            # A day's fraction is not exact to the microsecond.
            microseconds = np.round((numbers - EXCEL_DAY_OF_1970) * DAY, -3)
        else:
            microseconds = np.round(numbers * MICROSECONDS_PER_UNIT[unit])
        held = np.where(np.abs(microseconds) < 2**62, microseconds, NO_TIME)
    return Readings.alike(held.astype(np.int64), local=unit == "excel")


def _unit_by_size(column: Column, numbers: NDArray[np.float64]) -> str:
    present = ~np.isnan(numbers)
    if not (np.abs(numbers) >= SECONDS_FROM).any():
        column.refuse(
            present,
            "is too small a number to show its unit",
            "Pass --time-format excel for Excel's days, epoch-s for seconds since 1970, "
            "or a format such as '%d%m%Y'.",
        )
    sizes = np.searchsorted(UNIT_BOUNDS, np.abs(numbers))
    usual = int(np.bincount(sizes[present], minlength=1).argmax())
    unit = list(MICROSECONDS_PER_UNIT)[usual]
    column.refuse(
        present & (sizes != usual),
        f"is not in the unit of the other rows, {unit}",
        f"Mend it, or pass --time-format {unit} if it is.",
    )
    return unit
