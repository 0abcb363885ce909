"""Calibration: how often held-out outcomes fall within the quantiles that a model claims."""

import numpy as np
import torch

from forecase.models.card import Calibration
from forecase.models.distribution import Durations, tempered
from forecase.models.model import Model
from forecase.train.dataset.clock_labels import TimeLeftLabels
from forecase.train.dataset.examples import Examples, Samples
from forecase.train.dataset.survival import Survival
from forecase.train.fitting.losses import cause_likelihoods

CLAIMED = np.linspace(0, 1, 41)
MAX_EXAMPLES = 60_000
# With few held-out cases the measurement is mostly noise, so the model's claim counts as this many.
PRIOR_CASES = 100
# The held-out cases chose the best round, and are of the training period. So new cases miss an
# interval a little more often, which this power of the odds makes up for.
CAUTION = 0.95
POWERS = np.geomspace(0.5, 2, 29)


def calibrate(model: Model, held_out: Examples, random: np.random.Generator) -> Calibration:
    drawn = held_out.draw(random)
    samples = drawn.pick(held_out.has_durations(drawn.rows, drawn.over)).pick(slice(MAX_EXAMPLES))
    if not len(samples.rows):
        return Calibration()
    forecast = model.forecast(held_out.prefixes.states[samples.rows].tolist(), samples.silence)

    def observed(durations: Durations, truth: TimeLeftLabels) -> list[float]:
        cases = len(np.unique(held_out.prefixes.case[samples.rows[truth.is_open]]))
        trust = cases / (cases + PRIOR_CASES)
        # A time of 0 stands for the whole first bin, so it is spread over that bin's levels.
        seconds = np.where(
            truth.observed & (truth.seconds < 1), random.random(len(truth.seconds)), truth.seconds
        )
        levels = Survival(
            durations.share_within(seconds)[truth.is_open], truth.observed[truth.is_open]
        )
        inner = trust * (1 - levels.beyond(CLAIMED[1:-1])) + (1 - trust) * CLAIMED[1:-1]
        odds = (inner / (1 - inner)) ** CAUTION
        return [0.0, *(odds / (1 + odds)).tolist(), 1.0]

    predicted = forecast.gap, forecast.remaining, *(each.durations for each in forecast.clocks)
    gap, remaining, *clocks = map(observed, predicted, held_out.durations(samples))
    power = _outcome_power(model, held_out, samples) if model.encoder.encoding.outcomes else 1.0
    return Calibration(gap, remaining, clocks, power)


def _outcome_power(model: Model, held_out: Examples, samples: Samples) -> float:
    """Temperature scaling: the power under which the held-out outcomes are likeliest."""
    scores, cases = np.zeros(len(POWERS)), set[int]()
    for batch in held_out.batches(samples, len(samples.rows), torch.device("cpu")):
        shares = torch.from_numpy(model.inference.run(batch.features.numpy())["outcome"])
        shares = shares.unflatten(1, (len(model.encoder.encoding.outcomes) + 1, -1))
        claimed, weight = shares.sum(2).double().numpy(), batch.outcome.weight.numpy()
        given_cause = cause_likelihoods(shares, batch.outcome).numpy() / np.maximum(claimed, 1e-12)
        scores += [
            np.log((tempered(claimed, e) * given_cause).sum(1) + 1e-6) @ weight for e in POWERS
        ]
        cases.update(batch.case.numpy()[weight > 0].tolist())
    return float(POWERS[scores.argmax()] ** (len(cases) / (len(cases) + PRIOR_CASES)))
