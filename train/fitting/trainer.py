"""The training loop: fits one network as its learning rate falls, with early stopping."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from forecase.train.dataset.examples import Batch
from forecase.train.fitting.training_set import TrainingSet
from forecase.train.presets import TrainingConfig

Loss = Callable[[nn.Module, Batch], Tensor]
ProgressCallback = Callable[[float], None]

ROUND_STEPS = (40, 200)
# Longer training mostly learns what held in one period only. So a network gets a step for every
# so many events, within bounds.
EVENTS_A_STEP, STEP_BOUNDS = 32, (800, 4_000)
WARM_UP_STEPS = 10
WORTHWHILE_GAIN = 0.0005


@dataclass
class Trainer:
    """Trains one network on its examples, with its loss and config."""

    network: nn.Module
    loss: Loss
    config: TrainingConfig
    examples: TrainingSet

    def fit(self, progress: ProgressCallback) -> None:
        """Keep the weights that score best on the held-out cases."""
        config, events = self.config, self.examples.events
        steps, rounds = math.ceil(events / config.batch_size), config.max_rounds
        if not config.is_plain:
            steps = int(np.clip(steps, *ROUND_STEPS))
            rounds = min(rounds, math.ceil(np.clip(events / EVENTS_A_STEP, *STEP_BOUNDS) / steps))
        optimizer = _Optimizer(self, 1 if config.is_plain else steps)
        validation, batches = self.examples.validation(), self.examples.endless(config.batch_size)
        best, last_gain = np.inf, 0
        for done in range(1, rounds + 1):
            for step in range((done - 1) * steps, done * steps):
                pace = min((step + 1) / WARM_UP_STEPS, 1 - step / (rounds * steps))
                optimizer.step(
                    next(batches), config.learning_rate * (1 if config.is_plain else pace)
                )
            if (loss := optimizer.validate(validation)) < best:
                last_gain = done if loss < (1 - WORTHWHILE_GAIN) * best else last_gain
                best = loss
                self.network.load_state_dict(optimizer.average.state_dict())
            if done - last_gain >= config.patience:
                break
            progress(done / rounds)
        progress(1.0)


class _Optimizer:
    """Trains a copy of a network, and keeps a running average of its weights over `span` steps."""

    def __init__(self, trainer: Trainer, span: int) -> None:
        self._loss, self._span, self._steps = trainer.loss, span, 0
        self._network = deepcopy(trainer.network).train()
        self.average = deepcopy(trainer.network).eval()
        self._weights: list[Tensor] = list(self._network.parameters())
        self._averages: list[Tensor] = list(self.average.parameters())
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
