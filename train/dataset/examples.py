"""Draws training examples from a history: every event, and silent moments between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecase.models.distribution import END, Flags, Floats, Integers
from forecase.models.features.encoder import Encoder, rank, unrank
from forecase.train.dataset.censoring import Censoring
from forecase.train.dataset.prefixes import Prefixes

GOES_ON = -1  # the label where the case is not over, but its next step is unknown
ENCODED_ROWS = 8_192


class DurationLabels(NamedTuple):
    """Ranked durations, one an example."""

    value: Tensor  # the horizon, where it is not `observed`
    observed: Tensor
    horizon: Tensor  # how far the log reaches beyond the example
    weight: Tensor  # 0 where there is no duration to learn


class Batch(NamedTuple):
    features: Tensor
    case: Tensor
    next_step: Tensor
    gap: DurationLabels
    remaining: DurationLabels


class Samples(NamedTuple):
    """Rows of the history, the silence since each, and whether its run is taken to be over."""

    rows: Integers
    silence: Floats
    over: Flags

    def pick(self, which: slice | Flags) -> "Samples":
        return Samples(self.rows[which], self.silence[which], self.over[which])


@dataclass(frozen=True)
class Examples:
    prefixes: Prefixes
    censoring: Censoring
    partial: Flags
    encoder: Encoder
    held: Flags  # for each case number, whether it is held out

    def of_cases(self, chosen: Flags) -> "Examples":
        rows = chosen[self.prefixes.case]
        prefixes, censoring = self.prefixes.of_cases(chosen), self.censoring.of_rows(rows)
        return Examples(prefixes, censoring, self.partial[rows], self.encoder, self.held)

    def split(self) -> tuple["Examples", "Examples"]:
        """The training cases and the held-out ones."""
        return self.of_cases(~self.held), self.of_cases(self.held)

    def has_durations(self, rows: Integers, over: Flags) -> Flags:
        """There are none to learn at a case's end, nor from a case that was first seen midway."""
        return ~(self.prefixes.is_last[rows] & over) & ~self.partial[rows]

    def draw(self, random: np.random.Generator, silences: bool = True) -> Samples:
        """Each event once, and those silences that its case really reached, in random order.

        Silences are drawn without a look at the outcome, or their length would give it away.
        """
        prefixes, edges = self.prefixes, self.encoder.gap_edges
        over = random.random(len(prefixes))[prefixes.last_rows] < self.censoring.chance_over
        events = np.flatnonzero(~prefixes.ended)
        tried = events if silences else events[:0]
        silence = unrank(random.random(len(tried)), edges)
        reached = silence < prefixes.gaps(self.censoring.horizon)[tried]
        rows = np.append(events, tried[reached])
        silence = np.append(np.zeros(len(events)), silence[reached])
        order = random.permutation(len(rows))
        return Samples(rows[order], silence[order], over[rows[order]])

    def batches(self, samples: Samples, size: int, device: torch.device) -> Iterator[Batch]:
        for start in range(0, len(samples.rows), ENCODED_ROWS):
            chunk = samples.pick(slice(start, start + ENCODED_ROWS))
            columns = [torch.as_tensor(column, device=device) for column in self._columns(chunk)]
            for features, case, next_step, *outcomes in zip(
                *(column.split(size) for column in columns), strict=True
            ):
                gap, remaining = DurationLabels(*outcomes[:4]), DurationLabels(*outcomes[4:])
                yield Batch(features, case, next_step, gap, remaining)

    def _columns(self, samples: Samples) -> list[np.ndarray]:
        prefixes, encoder, (rows, silence, over) = self.prefixes, self.encoder, samples
        now, is_last = prefixes.time[rows] + silence, prefixes.is_last[rows]
        weight = self.has_durations(rows, over)

        def outcome(ends_at: Floats, observed: Flags, edges: Floats) -> list[np.ndarray]:
            horizon = rank(self.censoring.horizon - now, edges)
            value = np.where(observed, rank(ends_at - now, edges), horizon)
            return [each.astype(np.float32) for each in (value, observed, horizon, weight)]

        next_step = encoder.vocabulary.places(prefixes.next_step[rows])
        return [
            encoder.encode(prefixes.states[rows].tolist(), silence),
            prefixes.case[rows],
            np.where(is_last, np.where(over, END, GOES_ON), next_step),
            *outcome(prefixes.next_time[rows], ~is_last, encoder.gap_edges),
            *outcome(prefixes.run_ends[rows], over, encoder.remaining_edges),
        ]
