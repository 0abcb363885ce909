"""Labels for the outcomes, as competing risks: which came first and when, censored if open."""

import numpy as np

from forecase.models.case.outcomes import UNDECIDED
from forecase.models.distribution import Flags, Floats, Integers
from forecase.train.dataset.clock_labels import TimeLeftLabels
from forecase.train.dataset.prefixes import Prefixes


def label_outcomes(
    named: int,
    prefixes: Prefixes,
    rows: Integers,
    silence: Floats,
    over: Flags,
    log_ends: float,
) -> TimeLeftLabels:
    """A run that is `over` with no named outcome has the cause after the `named` ones."""
    now, last = prefixes.time[rows] + silence, rows + prefixes.to_last[rows]
    horizon = prefixes.observed_until(log_ends)[rows] - now
    is_named = prefixes.outcome[last] != UNDECIDED
    decided_at = np.where(is_named, prefixes.decided_at[last], prefixes.run_ends[rows])
    return TimeLeftLabels(
        np.where(is_named | over, decided_at - now, horizon),
        is_named | over,
        np.where(is_named, prefixes.outcome[last], named),
        horizon,
        prefixes.outcome[rows] == UNDECIDED,
    )
