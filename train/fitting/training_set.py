"""The training set: examples that are encoded and labelled once, for all networks and epochs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from forecase.models.distribution import PADDING, UNSEEN, Flags
from forecase.models.features.encoder import Encoder, attribute_inputs
from forecase.models.features.layout import RESOURCES, STEPS
from forecase.train.dataset.examples import ENCODED_ROWS, Batch, Examples, Samples
from forecase.train.dataset.recency import Recency

CPU = torch.device("cpu")
# A small log is drawn several times, for more silences. A huge one is sampled.
MIN_ROWS, MAX_DRAWS, MAX_ROWS = 60_000, 8, 300_000
MAX_HELD_OUT_ROWS = 12_000
VALIDATION_ROWS = 2_048
# Hiding some names teaches a network what to do with those that it has never seen.
HIDDEN_NAMES = ((STEPS, 0.01), (RESOURCES, 0.15))
# And hiding the start of some cases teaches it what to do with one that is first seen midway.
SEEN_MIDWAY_SHARE = 0.04
# Inputs that change meaning over time are often made usual, so that no forecast hangs on one.
USUAL_SHARE = 0.3


@dataclass(frozen=True)
class TrainingSet:
    """The examples to learn from and the held-out ones, on the device that trains."""

    learned: Batch
    held_out: Batch
    events: int  # of the training cases
    encoder: Encoder
    is_plain: bool  # as in the papers: events alone, as they happened

    @classmethod
    def of(
        cls, examples: Examples, is_plain: bool, device: torch.device, random: np.random.Generator
    ) -> "TrainingSet":
        training, held_out = examples.split()
        samples = training.draw(random, not is_plain).pick(slice(MAX_ROWS))
        checked = held_out.draw(random, not is_plain).pick(slice(MAX_HELD_OUT_ROWS))
        learned = _encode(training, samples, random, 0 if is_plain else SEEN_MIDWAY_SHARE)
        held = _encode(held_out, checked, random, 0)
        if not is_plain:
            from forecase.train.fitting.teacher import Teacher  # slow to import

            weights = Recency.of(examples).weights(training, samples)
            teacher = Teacher(examples.encoder, _joined(learned), weights, random)
            for _ in range(min(MIN_ROWS // len(samples.rows), MAX_DRAWS - 1)):
                learned += _encode(training, training.draw(random), random, SEEN_MIDWAY_SHARE)
            learned, held = (
                [each._replace(taught=teacher.targets(each)) for each in batches]
                for batches in (learned, held)
            )
        on_device = (_map(lambda each: each.to(device), _joined(e)) for e in (learned, held))
        return cls(
            next(on_device), next(on_device), len(training.prefixes), examples.encoder, is_plain
        )

    def of_cases(self, chosen: Flags) -> "TrainingSet":
        flags = torch.as_tensor(chosen, device=self.learned.case.device)
        learned, held_out = (_rows(e, flags[e.case]) for e in (self.learned, self.held_out))
        events = self.events * len(learned.case) // len(self.learned.case)
        return replace(self, learned=learned, held_out=held_out, events=events)

    def validation(self) -> list[Batch]:
        return _split(self.held_out, VALIDATION_ROWS)

    def endless(self, size: int) -> Iterator[Batch]:
        """Mini-batches, epoch after epoch."""
        while True:
            order = torch.randperm(len(self.learned.case), device=self.learned.case.device)
            for rows in order.split(ENCODED_ROWS // size * size):
                some = _rows(self.learned, rows)
                if not self.is_plain:
                    _hide_inputs(some.features, self.encoder)
                yield from _split(some, size)


def _encode(
    examples: Examples, samples: Samples, random: np.random.Generator, seen_midway: float
) -> list[Batch]:
    count = len(samples.rows)
    kept_events = (random.random(count) < seen_midway) * random.geometric(0.4, count)
    return list(examples.batches(samples, ENCODED_ROWS, CPU, kept_events))


def _map(change: Callable[..., Tensor], *batches: Batch) -> Batch:
    """Change each tensor, given the same one of every batch."""

    def walk(*parts: Any) -> Any:
        match first := parts[0]:
            case Tensor():
                return change(*parts)
            case None:
                return None
            case dict():
                return dict(zip(first, walk(*(list(e.values()) for e in parts)), strict=True))
            case list():
                return list(map(walk, *parts))
        return type(first)(*map(walk, *parts))

    return cast(Batch, walk(*batches))


def _joined(batches: list[Batch]) -> Batch:
    return _map(lambda *parts: torch.cat(parts), *batches)


def _rows(batch: Batch, which: Tensor | slice) -> Batch:
    return _map(lambda each: each[which], batch)


def _split(batch: Batch, size: int) -> list[Batch]:
    return [_rows(batch, slice(at, at + size)) for at in range(0, len(batch.case), size)]


def _hide_inputs(features: Tensor, encoder: Encoder) -> None:
    """Dropout of single names, and of whole inputs: the resources, and each attribute."""

    def some() -> Tensor:
        return torch.rand(len(features), 1, device=features.device) < USUAL_SHARE

    for columns, share in HIDDEN_NAMES:
        codes = features[:, columns]
        codes.masked_fill_((torch.rand_like(codes) < share) & (codes != PADDING), UNSEEN)
    codes = features[:, RESOURCES]
    codes.masked_fill_(some() & (codes != PADDING), UNSEEN)
    for code in encoder.encoding.attributes:
        own_columns = encoder.groups[attribute_inputs(code.name)]
        own = features[:, own_columns[0] : own_columns[-1] + 1]
        own.copy_(torch.where(some(), own.new_tensor(code.usual), own))
