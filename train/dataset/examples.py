"""Draws training examples from prefixes: every event, and silent moments between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecase.models.case.prefix import keep_last_events
from forecase.models.case.table import CaseTable
from forecase.models.distribution import END, Flags, Floats, Integers
from forecase.models.features.encoder import Encoder, rank, unrank
from forecase.train.dataset.censoring import Censoring
from forecase.train.dataset.clock_labels import ClockLabeller, TimeLeftLabels
from forecase.train.dataset.outcome_labels import label_outcomes
from forecase.train.dataset.prefixes import Prefixes

GOES_ON = -1  # the label where the case is not over, but its next step is unknown
ENCODED_ROWS = 8_192


class DurationLabels(NamedTuple):
    """Ranked durations, one an example."""

    value: Tensor  # the horizon, where it is not `observed`
    observed: Tensor
    horizon: Tensor  # how far the log reaches beyond the example
    weight: Tensor  # 0 where there is no duration to learn
    cause: Tensor


class Batch(NamedTuple):
    """A mini-batch of training examples."""

    features: Tensor
    case: Tensor
    next_step: Tensor
    gap: DurationLabels
    remaining: DurationLabels
    clocks: list[DurationLabels]
    outcome: DurationLabels | None  # if the model has named outcomes
    taught: dict[str, Tensor]  # for each task, the teacher's shares, if there is one


class Samples(NamedTuple):
    """Rows of the prefixes, the silence since each, and whether its run is taken to be over."""

    rows: Integers
    silence: Floats
    over: Flags

    def pick(self, which: slice | Flags) -> "Samples":
        return Samples(self.rows[which], self.silence[which], self.over[which])


@dataclass(frozen=True)
class Examples:
    """Prefixes with all that it takes to encode and label them."""

    prefixes: Prefixes
    censoring: Censoring
    partial: Flags
    encoder: Encoder
    held: Flags  # for each case number, whether it is held out
    clocks: ClockLabeller
    starts: Flags  # for each step, whether a case may begin with it

    def of_cases(self, chosen: Flags) -> "Examples":
        rows = chosen[self.prefixes.case]
        prefixes, censoring = self.prefixes.of_cases(chosen), self.censoring.of_rows(rows)
        return replace(self, prefixes=prefixes, censoring=censoring, partial=self.partial[rows])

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

    def batches(
        self, samples: Samples, size: int, device: torch.device, kept_events: Integers | None = None
    ) -> Iterator[Batch]:
        """Where `kept_events` is above 0, a prefix is cut to so many, as if first seen midway."""
        for start in range(0, len(samples.rows), ENCODED_ROWS):
            some = slice(start, start + ENCODED_ROWS)
            states = self.prefixes.states[samples.rows[some]]
            if kept_events is not None:
                states = self._seen_midway(states, kept_events[some])
            columns = self._columns(states, samples.pick(some))
            tensors = (torch.as_tensor(each, device=device).split(size) for each in columns)
            for features, case, next_step, *rest in zip(*tensors, strict=True):
                width = len(DurationLabels._fields)
                gap, remaining, *clocks = (
                    DurationLabels(*rest[at : at + width]) for at in range(0, len(rest), width)
                )
                outcome = clocks.pop() if self.encoder.encoding.outcomes else None
                yield Batch(features, case, next_step, gap, remaining, clocks, outcome, {})

    def _seen_midway(self, states: CaseTable, kept_events: Integers) -> CaseTable:
        """One that would then seem to have just begun is left whole."""
        records, rows = states.unpack(), np.flatnonzero(kept_events)
        keep_last_events(cut := records.take(rows), kept_events[rows].astype(np.int64))
        is_midway = ~self.starts[self.encoder.vocabulary.places(cut["first_step"])]
        places = np.arange(len(states))
        places[rows[is_midway]] = len(states) + np.flatnonzero(is_midway)
        return CaseTable.join([CaseTable.of_records(e, states.texts) for e in (records, cut)])[
            places
        ]

    def _columns(self, states: CaseTable, samples: Samples) -> list[np.ndarray]:
        prefixes, encoder, (rows, silence, over) = self.prefixes, self.encoder, samples
        is_last, weight = prefixes.is_last[rows], self.has_durations(rows, over)
        edges = encoder.gap_edges, encoder.remaining_edges, *encoder.clock_edges
        durations = self.durations(samples)
        if named := len(encoder.encoding.outcomes):
            edges += (encoder.outcome_edges,)
            durations.append(label_outcomes(named, prefixes, *samples, self.censoring.horizon))
        next_step = encoder.vocabulary.places(prefixes.next_step[rows])
        columns: list[np.ndarray] = [
            encoder.encode(states, silence),
            prefixes.case[rows],
            np.where(is_last, np.where(over, END, GOES_ON), next_step),
        ]
        for each, own in zip(durations, edges, strict=True):
            value, horizon = rank(each.seconds, own), rank(each.horizon, own)
            labels = value, each.observed, horizon, weight & each.is_open, each.cause
            columns += [label.astype(np.float32) for label in labels]
        return columns

    def durations(self, samples: Samples) -> list[TimeLeftLabels]:
        """Until the next event, until the end, and until each SLA clock stops."""
        prefixes, (rows, silence, over) = self.prefixes, samples
        now, everywhere = prefixes.time[rows] + silence, np.ones(len(rows), bool)
        horizon = prefixes.observed_until(self.censoring.horizon)[rows] - now

        def until(time: Floats, observed: Flags) -> TimeLeftLabels:
            seconds = np.where(observed, time - now, horizon)
            return TimeLeftLabels(seconds, observed, ~everywhere, horizon, everywhere)

        return [
            until(prefixes.next_time[rows], ~prefixes.is_last[rows]),
            until(prefixes.run_ends[rows], over),
            *self.clocks.label(prefixes, *samples, self.censoring.horizon),
        ]
