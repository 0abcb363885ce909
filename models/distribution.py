"""Durations as piecewise-linear distributions, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecase.compiled import compiled, count_below

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

# The order of a model's steps: padding as an input, and the end as an outcome, share place 0.
END = PADDING = 0
UNSEEN = 1


class Durations(NamedTuple):
    """One distribution a row: a share `levels` of the outcomes is within `seconds`.

    Both rise along their last axis, and either may be one row that all share. `observed` corrects
    the levels: for evenly spaced ones, it has the share of held-out outcomes that fell within.
    """

    seconds: Floats
    levels: NDArray[np.floating]
    observed: Sequence[float] = (0.0, 1.0)

    def quantiles(self, levels: Floats) -> Floats:
        """[rows, n] levels to [rows, n] seconds."""
        claimed = np.interp(levels, self.observed, _evenly(len(self.observed)))
        return _interpolate(claimed, self.levels, self.seconds)

    def share_within(self, seconds: Floats) -> Floats:
        claimed = _interpolate(seconds[:, None], self.seconds, self.levels)[:, 0]
        return np.interp(claimed, _evenly(len(self.observed)), self.observed)


@cache
def _evenly(count: int) -> Floats:
    return np.arange(count) / (count - 1)


def _interpolate(at: Floats, known: NDArray[np.floating], values: NDArray[np.floating]) -> Floats:
    """Each of [rows, n] along its own row of the other two, or along the one row that they have."""
    found = np.array(at, float, order="C")
    knots = (np.ascontiguousarray(each.T).reshape(each.shape[-1], -1) for each in (known, values))
    _interpolate_all(found, *knots)
    return found


@compiled
def _interpolate_all(found: Floats, known: Floats, values: Floats) -> None:
    for row in range(len(found)):
        xs, ys = known[:, min(row, known.shape[1] - 1)], values[:, min(row, values.shape[1] - 1)]
        for place, x in enumerate(found[row]):
            at = min(max(count_below(xs, x, False), 1), len(xs) - 1)
            share = (x - xs[at - 1]) / max(xs[at] - xs[at - 1], 1e-12)
            found[row, place] = ys[at - 1] + (ys[at] - ys[at - 1]) * min(max(share, 0), 1)


class TimeLeft(NamedTuple):
    """The time until a clock stops or is cancelled, which are competing risks."""

    durations: Durations
    # At the same knots, the share that has stopped and not been cancelled. None means all.
    stopped: NDArray[np.floating] | None = None

    def chance_of_stopping_after(self, seconds: Floats) -> Floats:
        beyond = 1 - self.durations.share_within(seconds)
        if self.stopped is None:
            return beyond
        knots, levels, _ = self.durations
        ended, stopped = (
            _interpolate(seconds[:, None], knots, e)[:, 0] for e in (levels, self.stopped)
        )
        return beyond * ((self.stopped[:, -1] - stopped) / np.maximum(1 - ended, 1e-6)).clip(0, 1)


@dataclass(frozen=True)
class Forecast:
    """What a model expects of some cases. All durations assume that the case goes on."""

    next_steps: Floats  # [cases, steps] probabilities, with the end in place END
    gap: Durations
    remaining: Durations
    clocks: Sequence[TimeLeft] = ()  # for each SLA clock that the model was trained on
    outcomes: Floats | None = None  # [cases, named outcomes and none of them] probabilities

    def quantiles(self, durations: Durations, levels: Floats) -> Floats:
        """[cases, levels] seconds, counting the chance that the case is over as a duration of 0."""
        over = self.next_steps[:, END, None]
        within = (levels - over) / np.maximum(1 - over, 1e-12)
        return np.where(within > 0, durations.quantiles(within), 0.0)
