"""Screens attributes before training, as a network would learn the noise of an idle one by heart.

An attribute passes if what its values tell in the earlier half of the cases holds in the later.
"""

import numpy as np
import pandas as pd

from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.features.attributes import AttributeCode
from forecase.train.dataset.examples import Examples, Samples

# A standard score that luck passes once in a hundred tries. An attribute gets six.
CLEAR_SCORE = 2.33
MAX_ROWS = 200_000
NEXT_STEPS = 4
DURATION_LEVELS = (0.25, 0.5, 0.75, 0.9)
PRIOR_ROWS = 20
SERIAL_CORRELATION = 0.95


def idle_attributes(examples: Examples) -> list[str]:
    """Those that tell nothing of the next step, of its time, or of the remaining time."""
    prefixes, codes = examples.prefixes, examples.encoder.encoding.attributes
    over = examples.censoring.is_over
    rows = np.flatnonzero(examples.has_durations(np.arange(len(prefixes)), over))[-MAX_ROWS:]
    if not codes or not len(rows):
        return []
    steps, cases = examples.encoder.vocabulary.places(prefixes.step[rows]), prefixes.case[rows]
    is_later = cases > np.median(np.unique(cases))  # they are numbered as they began
    gap, remaining, *_ = examples.durations(Samples(rows, np.zeros(len(rows)), over[rows]))
    questions = [
        _next_steps(steps, prefixes.next_step[rows].view(np.int64), ~prefixes.is_last[rows]),
        *(_lasts_longer(steps, each.seconds, each.horizon) for each in (gap, remaining)),
    ]
    # What is usual at each step, in each half, is no attribute's doing.
    answers = [(e - e.groupby([steps, is_later]).transform("mean")).fillna(0) for e in questions]

    def is_idle(code: AttributeCode) -> bool:
        values = code.groups(prefixes.states[rows])
        if (
            code.edges
            and values.std()
            and abs(np.corrcoef(values, cases)[0, 1]) > SERIAL_CORRELATION
        ):
            return True  # a serial number, which says only when a case began
        return all(
            _agreement(each, groups, steps, cases, is_later) < CLEAR_SCORE
            for groups in (values, values * (steps.max() + 1) + steps)
            for each in answers
        )

    return [each.name for each in codes if is_idle(each)]


def _next_steps(steps: Integers, following: Integers, is_known: Flags) -> pd.DataFrame:
    """Whether each of the commonest steps after this one came next."""
    moves = pd.DataFrame({"step": steps, "following": following})
    moves["count"] = moves.groupby(["step", "following"])["step"].transform("size")
    places = moves.groupby("step")["count"].rank(method="dense", ascending=False)
    return pd.DataFrame(
        {at: (places == at + 1).where(is_known) for at in range(NEXT_STEPS)}, dtype=float
    )


def _lasts_longer(steps: Integers, seconds: Floats, horizon: Floats) -> pd.DataFrame:
    """Than each of some usual durations at this step, where the log reaches that far."""
    by_step = pd.Series(seconds).groupby(steps)
    usual = pd.DataFrame({each: by_step.transform("quantile", each) for each in DURATION_LEVELS})
    return usual.lt(seconds, axis=0).astype(float).where(usual.lt(horizon, axis=0))


def _agreement(
    answers: pd.DataFrame, groups: Integers, steps: Integers, cases: Integers, is_later: Flags
) -> float:
    """The standard score, over later cases, of guessing by each group's earlier mean."""
    earlier = answers[~is_later].groupby(groups[~is_later])
    means = earlier.sum().div(earlier.size() + PRIOR_ROWS, axis=0)
    guesses = means.reindex(groups[is_later], fill_value=0).reset_index(drop=True)
    guesses -= guesses.groupby(steps[is_later]).transform("mean")
    products = (guesses.to_numpy() * answers[is_later].to_numpy()).sum(axis=1)
    by_case = np.bincount(cases[is_later], products)
    return float(by_case.sum() / max(np.sqrt(np.square(by_case).sum()), 1e-9))
