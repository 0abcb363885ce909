"""The training loop: fits one network with early stopping, and anneals its learning rate."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from forecase.models.distribution import PADDING, UNSEEN
from forecase.models.features.encoder import Encoder, attribute_inputs
from forecase.models.features.layout import RESOURCES, STEPS
from forecase.train.dataset.examples import Batch, Examples
from forecase.train.presets import TrainingConfig

Loss = Callable[[nn.Module, Batch], Tensor]
ProgressCallback = Callable[[float], None]

MAX_HELD_OUT_EXAMPLES = 30_000
ROUND_STEPS = (40, 200)
# Longer training mostly learns what held in one period only. So a network gets a step for every
# so many events, within bounds.
EVENTS_A_STEP, MOST_STEPS = 32, (1_500, 8_000)
AVERAGED_ROUNDS = 3
WORTHWHILE_GAIN = 0.0005
# The last pass takes this share of the steps that led to the best round.
LAST_PASS_SHARE = 0.3
WARM_UP_STEPS = 10
# Hiding some names teaches a network what to do with those that it has never seen.
HIDDEN_NAMES = ((STEPS, 0.01), (RESOURCES, 0.15))
# And hiding the start of some cases teaches it what to do with one that is first seen midway.
SEEN_MIDWAY_SHARE = 0.04
# Inputs that change meaning over time are often made usual, so that no forecast hangs on one.
USUAL_SHARE = 0.3


@dataclass
class Trainer:
    """Trains one network on its examples, with its loss and config."""

    network: nn.Module
    loss: Loss
    config: TrainingConfig
    examples: Examples
    steps_to_best: int = 0

    def fit(self, random: np.random.Generator, progress: ProgressCallback) -> None:
        """Keep the weights that score best on the held-out cases."""
        config, (training, held_out) = self.config, self.examples.split()
        steps = math.ceil(len(training.prefixes) / config.batch_size)
        rounds = config.max_rounds
        if not config.is_plain:
            steps = int(np.clip(steps, *ROUND_STEPS))
            most = np.clip(len(self.examples.prefixes) / EVENTS_A_STEP, *MOST_STEPS)
            rounds = min(rounds, math.ceil(most / steps))
        optimizer = _Optimizer(self, 1 if config.is_plain else AVERAGED_ROUNDS * steps)
        samples = held_out.draw(random, not config.is_plain).pick(slice(MAX_HELD_OUT_EXAMPLES))
        validation = list(held_out.batches(samples, 2_048, optimizer.device))
        batches = _endless(training, config, random, optimizer.device)
        best, last_gain = np.inf, 0
        for done in range(1, rounds + 1):
            for batch in islice(batches, steps):
                optimizer.step(batch, config.learning_rate)
            if (loss := optimizer.validate(validation)) < best:
                last_gain = done if loss < (1 - WORTHWHILE_GAIN) * best else last_gain
                best, self.steps_to_best = loss, done * steps
                self.network.load_state_dict(optimizer.average.state_dict())
            if done - last_gain >= config.patience:
                break
            progress(done / rounds)
        progress(1.0)

    def anneal(self, random: np.random.Generator) -> None:
        """A last pass, as the learning rate falls to nothing. The held-out cases stay unlearned."""
        if self.config.is_plain:
            return
        steps = math.ceil(LAST_PASS_SHARE * self.steps_to_best)
        optimizer = _Optimizer(self, steps)
        batches = _endless(self.examples.split()[0], self.config, random, optimizer.device)
        for done, batch in enumerate(islice(batches, steps)):
            pace = min((done + 1) / WARM_UP_STEPS, 1 - done / steps) / 2
            optimizer.step(batch, pace * self.config.learning_rate)
        self.network.load_state_dict(optimizer.average.state_dict())


class _Optimizer:
    """Trains a copy of a network, and keeps a running average of its weights over `span` steps."""

    def __init__(self, trainer: Trainer, span: int) -> None:
        self._loss, self._span, self._steps = trainer.loss, span, 0
        self._network = deepcopy(trainer.network).train()
        self.average = deepcopy(trainer.network).eval()
        self._weights: list[Tensor] = list(self._network.parameters())
        self._averages: list[Tensor] = list(self.average.parameters())
        self.device = self._weights[0].device
        self._optimizer = torch.optim.AdamW(
            self._weights, betas=(0.9, 0.98), weight_decay=trainer.config.weight_decay, fused=True
        )

    def step(self, batch: Batch, learning_rate: float) -> None:
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.zero_grad()
        self._loss(self._network, batch).backward()
        nn.utils.clip_grad_norm_(self._weights, 2.0, foreach=True)
        self._optimizer.step()
        self._steps += 1
        with torch.no_grad():
            share = 1 / min(1 + self._steps / 5, self._span)
            torch._foreach_lerp_(self._averages, self._weights, share)

    @torch.no_grad()
    def validate(self, held_out: list[Batch]) -> float:
        return sum(float(self._loss(self.average, each)) * len(each.features) for each in held_out)


def _endless(
    examples: Examples, config: TrainingConfig, random: np.random.Generator, device: torch.device
) -> Iterator[Batch]:
    while True:
        samples = examples.draw(random, silences=not config.is_plain)
        count = len(samples.rows)
        is_cut = random.random(count) < (0 if config.is_plain else SEEN_MIDWAY_SHARE)
        kept_events = is_cut * random.geometric(0.4, count)
        for batch in examples.batches(samples, config.batch_size, device, kept_events):
            for columns, share in () if config.is_plain else HIDDEN_NAMES:
                codes = batch.features[:, columns]
                codes.masked_fill_((torch.rand_like(codes) < share) & (codes != PADDING), UNSEEN)
            if not config.is_plain:
                _make_some_usual(batch.features, examples.encoder)
            yield batch


def _make_some_usual(features: Tensor, encoder: Encoder) -> None:
    """Dropout of whole inputs: the resources, and each attribute."""

    def some() -> Tensor:
        return torch.rand(len(features), 1, device=features.device) < USUAL_SHARE

    codes = features[:, RESOURCES]
    codes.masked_fill_(some() & (codes != PADDING), UNSEEN)
    for code in encoder.encoding.attributes:
        columns = encoder.groups[attribute_inputs(code.name)]
        own = features[:, columns[0] : columns[-1] + 1]
        own.copy_(torch.where(some(), own.new_tensor(code.usual), own))
