"""Fits the baseline: counts what followed each step, for the lookup table."""

import numpy as np

from forecase.models.baseline import LOOKUP_LEVELS, Lookup
from forecase.models.distribution import END, UNSEEN, Flags, Floats, Integers
from forecase.models.features.vocabulary import FIRST_KNOWN
from forecase.train.dataset.examples import Examples
from forecase.train.dataset.survival import Survival


def count_lookup(examples: Examples) -> Lookup:
    prefixes = examples.prefixes
    censoring = examples.censoring
    vocabulary = examples.encoder.vocabulary
    steps, following = vocabulary.places(prefixes.step), vocabulary.places(prefixes.next_step)
    pooled = np.arange(len(prefixes))
    over = censoring.is_over
    gaps = prefixes.gaps(censoring.horizon)
    until = prefixes.observed_until(censoring.horizon)
    remaining = np.where(over, prefixes.run_ends, until) - prefixes.time
    timed = examples.has_durations(pooled, over)

    def quantiles(seconds: Floats, observed: Flags, rows: Integers) -> Floats:
        rows = rows[timed[rows]]
        if not len(rows):
            return np.zeros(len(LOOKUP_LEVELS))
        return Survival(seconds[rows], observed[rows]).quantiles(LOOKUP_LEVELS)

    def shares(rows: Integers) -> Floats:
        is_last = prefixes.is_last[rows]
        # One event more than was seen, so that a rare step is never sure to end a case.
        ends = censoring.chance_over[rows[is_last]].sum() / (len(rows) + 1)
        moves = following[rows[~is_last]] if not is_last.all() else following[~prefixes.is_last]
        row = np.bincount(moves, minlength=vocabulary.size) * (1 - ends) / len(moves)
        row[END] = ends
        return row

    groups = [np.flatnonzero(steps == step) for step in range(FIRST_KNOWN, vocabulary.size)]
    groups = [rows if len(rows) else pooled for rows in [pooled, pooled, *groups]]
    next_steps = np.array([shares(rows) for rows in groups])
    # Nothing says that a step which was never seen ends a case.
    next_steps[UNSEEN, END] = 0
    return Lookup(
        next_steps / next_steps.sum(axis=1, keepdims=True),
        np.array([quantiles(gaps, ~prefixes.is_last, rows) for rows in groups]),
        np.array([quantiles(remaining, over, rows) for rows in groups]),
        examples.starts.astype(np.float64),
    )
