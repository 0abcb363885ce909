"""Permutation importance: how much worse a model's durations get when one input is shuffled."""

import numpy as np
import torch

from forecase.models.distribution import Floats
from forecase.models.features.layout import STEPS, Features, clock_task
from forecase.models.model import Model
from forecase.train.dataset.examples import Examples
from forecase.train.fitting.losses import DurationLoss

MAX_EXAMPLES = 8_192
# A rise of fewer standard errors may be luck, and is given as 0.
CLEAR_RISE = 2.0


def measure_importance(
    model: Model, held_out: Examples, random: np.random.Generator
) -> dict[str, float]:
    """For each group of inputs, the share by which the error of the time left rises.

    Inputs are shuffled among held-out moments that have the same last step. The error is the ranked
    probability score of the remaining time and of each SLA clock.
    """
    drawn, encoder, cpu = held_out.draw(random), model.encoder, torch.device("cpu")
    samples = drawn.pick(held_out.has_durations(drawn.rows, drawn.over)).pick(slice(MAX_EXAMPLES))
    if not len(samples.rows):
        return {}
    (batch,) = held_out.batches(samples, MAX_EXAMPLES, cpu)
    features, cases = batch.features.numpy(), np.unique(batch.case, return_inverse=True)[1]
    tasks = ["remaining", *map(clock_task, range(len(batch.clocks)))]
    losses = [DurationLoss(each, cpu) for each in (encoder.remaining_edges, *encoder.clock_edges)]

    def errors_by_case(features: Features) -> Floats:
        outputs, errors = model.inference.run(features), np.zeros(len(features))
        for task, loss, labels in zip(tasks, losses, (batch.remaining, *batch.clocks), strict=True):
            shares = torch.from_numpy(outputs[task]).unflatten(1, (-1, loss.bins)).sum(1)
            errors += (loss.ranked_probability_score(shares, labels) * labels.weight).numpy()
        return np.bincount(cases, errors).astype(float)

    # The samples come in random order, so each takes the inputs of the one before it at its step.
    steps, donors = features[:, STEPS.stop - 1], np.arange(len(features))
    for step in np.unique(steps):
        donors[steps == step] = np.roll(donors[steps == step], 1)
    plain, found = errors_by_case(features), {}
    for name, columns in encoder.groups.items():
        shuffled = features.copy()
        shuffled[:, columns] = features[donors][:, columns]
        rises = errors_by_case(shuffled) - plain
        is_clear = rises.mean() > CLEAR_RISE * rises.std() / np.sqrt(len(rises))
        found[name] = round(float(rises.sum() / plain.sum()), 4) if is_clear else 0.0
    return dict(sorted(found.items(), key=lambda item: -item[1]))
