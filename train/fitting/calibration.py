"""Calibration: how often held-out outcomes fall within the quantiles that a model claims."""

import numpy as np
import torch

from forecase.models.card import Calibration
from forecase.models.distribution import Durations, Flags, Floats, Integers
from forecase.models.features.layout import STEPS
from forecase.models.model import Model
from forecase.train.dataset.clock_labels import TimeLeftLabels
from forecase.train.dataset.examples import Examples, Samples
from forecase.train.dataset.fit_encoder import FIXED_TERM_MARGIN
from forecase.train.dataset.recency import Recency
from forecase.train.fitting.losses import cause_likelihoods

CLAIMED = np.linspace(0, 1, 41)
MAX_EXAMPLES = 60_000
# With few held-out cases the measurement is mostly noise, so the model's claim counts as this many.
PRIOR_CASES = 100
# Held-out cases that ran beside the learned ones shared their luck, such as the day of a batch. So
# each period that is as long as a case counts as this many cases at most.
CASES_A_PERIOD = 15
WEIGHTS = np.linspace(0, 1, 21)


def calibrate(
    model: Model,
    examples: Examples,
    drawn: Samples,
    random: np.random.Generator,
    recency: Recency | None = None,
) -> tuple[Calibration, float]:
    """Correct the model's calibration by some samples that it has not learned.

    Also gives the largest shift in any level, times the root of the number of cases.
    """
    samples = drawn.pick(examples.has_durations(drawn.rows, drawn.over)).pick(slice(MAX_EXAMPLES))
    if not len(samples.rows):
        return model.card.calibration, 0.0
    forecast = model.forecast(examples.prefixes.states[samples.rows], samples.silence)
    weights = recency.weights(examples, samples) if recency else np.ones(len(samples.rows))
    shifts = [0.0]

    def observed(durations: Durations, truth: TimeLeftLabels) -> list[float]:
        own = weights[truth.is_open]
        cases = _effective_cases(examples.prefixes.case[samples.rows[truth.is_open]], own)
        cases = min(cases, CASES_A_PERIOD * recency.periods) if recency else cases
        # A time of 0, or a fixed term, stands for its whole bin. So it is spread over that bin.
        luck = random.random(len(truth.seconds))
        around = truth.seconds + (2 * luck - 1) * FIXED_TERM_MARGIN
        seconds = np.where(truth.observed, np.where(truth.seconds < 1, luck, around), truth.seconds)
        levels = durations.share_within(seconds)
        within = _share_within(levels[truth.is_open], truth.observed[truth.is_open], own, cases)
        shifts.append(np.abs(within - CLAIMED).max() * np.sqrt(cases))
        before = np.interp(CLAIMED, np.linspace(0, 1, len(durations.observed)), durations.observed)
        return [0.0, *np.interp(before[1:-1], CLAIMED, within).tolist(), 1.0]

    predicted = forecast.gap, forecast.remaining, *(each.durations for each in forecast.clocks)
    gap, remaining, *clocks = map(observed, predicted, examples.durations(samples))
    weight = _lookup_weight(model, examples, samples) if model.encoder.encoding.outcomes else 0.0
    return Calibration(gap, remaining, clocks, weight), max(shifts)


def _effective_cases(cases: Integers, weights: Floats) -> float:
    """How many cases of equal weight would tell as much (Kish)."""
    _, places, counts = np.unique(cases, return_inverse=True, return_counts=True)
    means = np.bincount(places, weights) / counts
    return float(means.sum() ** 2 / max(means @ means, 1e-12))


def _share_within(levels: Floats, observed: Flags, weights: Floats, cases: float) -> Floats:
    """For each of `CLAIMED`, the share of the outcomes that lie at a lower level of their forecast.

    It is a life table over the levels, with open cases censored. Where few cases reach a level, as
    recent ones cannot reach the high ones, the model's own hazard prevails.
    """
    hazards, bounds = -np.log1p(-levels.clip(0, 1 - 1e-9)), -np.log1p(-CLAIMED[:-1])
    expected = weights @ (hazards[:, None] - bounds[:-1]).clip(0, np.diff(bounds))
    happened = np.histogram(
        hazards[observed], np.append(bounds, np.inf), weights=weights[observed]
    )[0][:-1]
    prior = PRIOR_CASES / (len(CLAIMED) - 1) * max(weights.sum(), 1) / max(cases, 1)
    ratios = (happened + prior) / (expected + prior)
    return np.array([0, *-np.expm1(-np.cumsum(ratios * np.diff(bounds))), 1])


def _lookup_weight(model: Model, examples: Examples, samples: Samples) -> float:
    """How far to shrink the outcomes' chances towards the lookup table's, by likelihood."""
    scores = np.zeros(len(WEIGHTS))
    for batch in examples.batches(samples, len(samples.rows), torch.device("cpu")):
        assert batch.outcome
        features, is_open = batch.features.numpy(), batch.outcome.weight.numpy()
        shares = torch.from_numpy(model.inference.run(features)["outcome"])
        shares = shares.unflatten(1, (len(model.encoder.encoding.outcomes) + 1, -1))
        own = cause_likelihoods(shares, batch.outcome).numpy()
        lookup = model.lookup_outcomes[features[:, STEPS.stop - 1].astype(int)]
        # The table says which outcome comes, and the networks still say when.
        other = (lookup * own / np.maximum(shares.sum(2).numpy(), 1e-12)).sum(1)
        scores += [np.log((1 - e) * own.sum(1) + e * other + 1e-6) @ is_open for e in WEIGHTS]
    return float(WEIGHTS[scores.argmax()])
