"""Kaplan-Meier estimates, for durations of which some are only known to be "at least this"."""

import numpy as np

from forecase.models.distribution import Flags, Floats


class Survival:
    """The share of durations that are longer than a given one."""

    def __init__(self, seconds: Floats, observed: Flags) -> None:
        # At a tie, an observed duration ends while the cut-off one is still at risk.
        order = np.lexsort((~observed, seconds))
        self.seconds = seconds[order]
        self.shares = np.cumprod(1 - observed[order] / np.arange(len(order), 0, -1))

    def beyond(self, seconds: Floats) -> Floats:
        return np.append(1.0, self.shares)[np.searchsorted(self.seconds, seconds, side="right")]

    def quantiles(self, levels: Floats) -> Floats:
        """Levels that the data does not reach get the longest duration in it."""
        places = np.searchsorted(1 - self.shares, np.maximum(levels - 1e-12, 1e-12))
        return self.seconds[places.clip(max=len(self.seconds) - 1)]
