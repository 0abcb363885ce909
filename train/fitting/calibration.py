"""Measures on held-out cases how often outcomes fall within the levels that a model claims."""

import numpy as np

from forecase.models.card import Calibration
from forecase.models.distribution import Durations, Flags, Floats
from forecase.models.model import Model
from forecase.train.dataset.examples import Examples
from forecase.train.dataset.survival import Survival

CLAIMED = np.linspace(0, 1, 41)
MAX_EXAMPLES = 60_000
# With few held-out cases the measurement is mostly noise, so the model's claim counts as this many.
PRIOR_CASES = 100
# The held-out cases chose the best round, and the last pass sharpens the networks further. So new
# cases miss an 80% interval about 2 points more often, which this power of the odds makes up for.
CAUTION = 0.95


def calibrate(model: Model, held_out: Examples, random: np.random.Generator) -> Calibration:
    prefixes, horizon = held_out.prefixes, held_out.censoring.horizon
    drawn = held_out.draw(random)
    timed = held_out.has_durations(drawn.rows, drawn.over)
    rows, silence, over = drawn.pick(timed).pick(slice(MAX_EXAMPLES))
    if not len(rows):
        return Calibration()
    forecast = model.forecast(prefixes.states[rows].tolist(), silence)
    cases = len(np.unique(prefixes.case[rows]))
    trust = cases / (cases + PRIOR_CASES)

    def observed(durations: Durations, ends_at: Floats, known: Flags) -> list[float]:
        seconds = np.where(known, ends_at, horizon) - prefixes.time[rows] - silence
        levels = Survival(durations.share_within(seconds), known)
        inner = trust * (1 - levels.beyond(CLAIMED[1:-1])) + (1 - trust) * CLAIMED[1:-1]
        odds = (inner / (1 - inner)) ** CAUTION
        return [0.0, *(odds / (1 + odds)).tolist(), 1.0]

    return Calibration(
        gap=observed(forecast.gap, prefixes.next_time[rows], ~prefixes.is_last[rows]),
        remaining=observed(forecast.remaining, prefixes.run_ends[rows], over),
    )
