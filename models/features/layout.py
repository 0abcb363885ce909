"""The layout of the array that the networks read. With them, it needs only numpy and torch."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WINDOW = 8
GAP_BINS = 16

# A row of features: the window's steps, resources and binned gaps, the first step, then numbers.
STEPS, RESOURCES, GAPS = (slice(part * WINDOW, (part + 1) * WINDOW) for part in range(3))
FIRST_STEP = 3 * WINDOW
CODES = FIRST_STEP + 1

# Kernels treat a ragged last block of rows differently. Whole blocks make a case's result the same,
# to the last bit, whatever else is in the batch.
BLOCK_ROWS = 32

Features = NDArray[np.float32]


class Sizes(NamedTuple):
    """The sizes of a network's inputs and outputs."""

    steps: int
    resources: int
    numbers: int
    gap_bins: int
    remaining_bins: int
    clock_bins: tuple[int, ...] = ()
    outcome_bins: int = 0

    @property
    def outputs(self) -> dict[str, int]:
        """For each task. An SLA clock has its bins twice: it stops in one, or is cancelled.

        The outcome has the bins of its time once for each name, and once more for none of them.
        """
        clocks = {clock_task(index): 2 * bins for index, bins in enumerate(self.clock_bins)}
        plain = {"step": self.steps, "gap": self.gap_bins, "remaining": self.remaining_bins}
        return plain | clocks | ({"outcome": self.outcome_bins} if self.outcome_bins else {})

    @property
    def output_columns(self) -> dict[str, slice]:
        return side_by_side(self.outputs)


def side_by_side(widths: dict[str, int]) -> dict[str, slice]:
    bounds = pairwise(accumulate(widths.values(), initial=0))
    return {task: slice(*each) for task, each in zip(widths, bounds, strict=True)}


def clock_task(index: int) -> str:
    return f"clock {index}"
