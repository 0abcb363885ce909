"""Recency weights: a process drifts, so its latest events say most about the next ones."""

from dataclasses import dataclass

import numpy as np

from forecase.models.distribution import Floats
from forecase.train.dataset.examples import Examples, Samples

# The weight halves with every such share of the log, or such a number of cases if that is more:
# among fewer, luck would pass for drift.
HALF_LIFE, MIN_HALF_LIFE_CASES = 0.15, 150
# With fewer of its latest cases open, a log is taken as an export of those that had ended.
MIN_OPEN_SHARE = 0.05


@dataclass(frozen=True)
class Recency:
    """The weights of a log's examples, which are 1 for the latest.

    An export of ended cases lacks the slow ones among those that began last, but not among those
    that ended last. So its examples are dated by their case's end.
    """

    dates: Floats  # of all events, in order
    is_by_end: bool
    half_life: float
    periods: float  # how many times the log spans the duration that nine cases in ten kept

    @classmethod
    def of(cls, examples: Examples) -> "Recency":
        prefixes, first = examples.prefixes, examples.prefixes.is_first
        starts, log_ends = prefixes.time[first], prefixes.time.max()
        long = max(float(np.quantile(prefixes.run_ends[first] - starts, 0.9)), 1.0)
        is_open = ~examples.censoring.is_over[first][starts > log_ends - long]
        is_by_end = bool(is_open.sum() < MIN_OPEN_SHARE * len(is_open))
        dates = np.sort(prefixes.run_ends if is_by_end else prefixes.time)
        half_life = max(HALF_LIFE, MIN_HALF_LIFE_CASES / len(starts))
        return cls(dates, is_by_end, half_life, (log_ends - starts.min()) / long)

    def weights(self, examples: Examples, samples: Samples) -> Floats:
        prefixes, rows = examples.prefixes, samples.rows
        dates = prefixes.run_ends[rows] if self.is_by_end else prefixes.time[rows] + samples.silence
        later = 1 - np.searchsorted(self.dates, dates, side="right") / len(self.dates)
        return 0.5 ** (later / self.half_life)
