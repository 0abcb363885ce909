"""Turns case states into the one array that the networks read."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from forecase.config.targets import TargetRules
from forecase.models.case.hashing import resource_key
from forecase.models.case.state import RECENT, RECENT_DTYPE, TOTAL, TOTAL_DTYPE, Case
from forecase.models.distribution import PADDING, Floats, Integers
from forecase.models.features.attributes import AttributeCode
from forecase.models.features.layout import CODES, GAP_BINS, WINDOW, Features, Sizes
from forecase.models.features.vocabulary import KeyIndex, Vocabulary
from forecase.times import DAY

COUNTED_STEPS = 96
RESOURCE_INPUTS = "resources"


class ClockCode(msgspec.Struct, frozen=True):
    """An SLA clock whose remaining working time the networks predict, and the edges of its bins."""

    target: TargetRules
    edges: list[float]


class Encoding(msgspec.Struct, frozen=True):
    """All that the encoder learned from the training cases. Steps come commonest first."""

    steps: list[tuple[str, str]]
    uses_lifecycle: bool
    resources: list[int]
    gap_edges: list[float]
    remaining_edges: list[float]
    attributes: list[AttributeCode] = []
    # Dates that cut the training period into eras. Later cases are read as of the last one.
    eras: list[float] = []
    # The keys of steps that mostly came after a case's end.
    follow_ups: list[int] = []
    clocks: list[ClockCode] = []
    # Which of those runs until the case's end, if cases end within working hours.
    end_clock: int | None = None
    # The named outcomes, and the bins of the time until one is decided.
    outcomes: list[str] = []
    outcome_edges: list[float] = []


def attribute_inputs(name: str) -> str:
    return f"attribute {name}"


def rank(seconds: Floats, edges: Floats) -> Floats:
    """Scale durations to 0..1 by their place among the edges, which follow the training data."""
    return np.interp(seconds, edges, np.linspace(0, 1, len(edges)))


def unrank(ranks: Floats, edges: Floats) -> Floats:
    return np.interp(ranks, np.linspace(0, 1, len(edges)), edges)


class Encoder:
    """The one feature encoder, for training and for serving."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.vocabulary = Vocabulary(encoding.steps, encoding.uses_lifecycle)
        self.gap_edges = np.array(encoding.gap_edges)
        self.remaining_edges = np.array(encoding.remaining_edges)
        self.clock_edges = [np.array(each.edges) for each in encoding.clocks]
        self.outcome_edges = np.array(encoding.outcome_edges)
        self._resources = KeyIndex(encoding.resources)
        self._seen = frozenset(encoding.resources)
        self._counted = min(self.vocabulary.size, COUNTED_STEPS)
        self._long = float(np.quantile(self.remaining_edges, 0.9))
        blocks = self._blocks([Case()], np.zeros(1))
        names = [name for name, block in blocks for _ in range(block.shape[1])]
        # The columns of each group of inputs, as a person would name them.
        self.groups = {name: np.flatnonzero(np.array(names) == name) for name in names}
        self.sizes = Sizes(
            self.vocabulary.size,
            self._resources.size,
            len(names) - CODES,
            len(self.gap_edges) - 1,
            len(self.remaining_edges) - 1,
            tuple(len(each) - 1 for each in self.clock_edges),
            (len(encoding.outcomes) + 1) * len(self.outcome_edges[1:]),
        )

    def encode(self, cases: Sequence[Case], silence: Floats) -> Features:
        """[cases, features], as each case stands `silence` seconds after its last event."""
        blocks = [block for _, block in self._blocks(cases, silence)]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def _blocks(self, cases: Sequence[Case], silence: Floats) -> list[tuple[str, NDArray[Any]]]:
        # One event more than the window, for the gap before the window's first.
        size = (WINDOW + 1) * RECENT.size
        packed = b"".join([case.recent[-size:].rjust(size, b"\0") for case in cases])
        recent = np.frombuffer(packed, RECENT_DTYPE).reshape(len(cases), WINDOW + 1)
        steps = self.vocabulary.places(recent["step"])
        gaps = np.where(steps[:, :-1] == PADDING, 0.0, np.diff(recent["time"]))
        gap_ranks = rank(gaps, self.gap_edges)
        now = recent["time"][:, -1] + silence
        start = np.array([case.start for case in cases])
        elapsed, eras = now - start, self.encoding.eras
        position = np.array([case.position for case in cases])
        first_steps = np.array([case.first_step for case in cases], dtype=np.uint64)
        counts, *ages = self._totals(cases, now)
        path, waits, age = "earlier activities", "earlier waits", "time since the start"
        return [
            (path, steps[:, 1:]),
            (RESOURCE_INPUTS, self._resources(recent["resource"][:, 1:].astype(np.uint64))),
            (waits, np.ceil(gap_ranks * (GAP_BINS - 1))),
            (path, self.vocabulary.places(first_steps)[:, None]),
            (waits, gap_ranks),
            (waits, _ramps(gap_ranks[:, -1], 8)),
            ("silence", _ramps(rank(silence, self.gap_edges), 12)),
            (age, _ramps(rank(elapsed, self.remaining_edges), 16)),
            (age, self._plain(elapsed)[:, None]),
            ("silence", np.stack([self._plain(silence), silence > 0], axis=1)),
            (path, np.log1p(position.clip(max=1_000))[:, None] / 2),
            *(("time of day and weekday", each) for each in _calendar(now)),
            ("start date", ((start[:, None] - eras[:-1]) / np.diff(eras)).clip(0, 1) - 0.5),
            (RESOURCE_INPUTS, recent["resource"][:, -4:-1] == recent["resource"][:, -1:]),
            (path, counts),
            *((waits, each) for each in ages),
            *((attribute_inputs(e.name), e.encode(cases)) for e in self.encoding.attributes),
        ]

    def count_unseen(self, resources: Sequence[str]) -> int:
        counts = Counter(resources)
        return sum(n for each, n in counts.items() if each and resource_key(each) not in self._seen)

    def _plain(self, seconds: Floats) -> Floats:
        """Unranked time, from which fixed terms such as "30 days after the offer" can be read."""
        return 2 * np.minimum(seconds / self._long, 2.0)

    def _totals(self, cases: Sequence[Case], now: Floats) -> list[Features]:
        """For each step: how often it happened, and how long ago."""
        packed = [case.totals for case in cases]
        totals = np.frombuffer(b"".join(packed), TOTAL_DTYPE)
        rows = np.repeat(np.arange(len(cases)), [len(each) // TOTAL.size for each in packed])
        places = self.vocabulary.places(totals["step"])
        cells: Integers = rows * self._counted + np.where(places < self._counted, places, PADDING)
        counts = np.bincount(cells, totals["count"], len(cases) * self._counted)
        ages = np.full(len(counts), np.inf)
        np.minimum.at(ages, cells, now[rows] - totals["time"])
        columns = np.zeros((3, len(counts)), dtype=np.float32)
        columns[0, cells] = np.log1p(counts[cells].clip(max=200))
        columns[1, cells] = rank(ages[cells], self.remaining_edges)
        columns[2, cells] = self._plain(ages[cells])
        return list(columns.reshape(3, len(cases), self._counted))


def _ramps(ranks: Floats, count: int) -> Features:
    """Split 0..1 into ramps, which let a network bend sharply where one number cannot."""
    steps = np.arange(0.5, count, dtype=np.float32)
    return ((ranks[:, None] * count).astype(np.float32) - steps).clip(-0.5, 0.5)


def _calendar(now: Floats) -> list[Floats | Features]:
    days, seconds = np.divmod(now, DAY)
    angles = (seconds[:, None] * (2 * np.pi / DAY) * np.arange(1, 4)).astype(np.float32)
    return [np.sin(angles), np.cos(angles), np.eye(7)[days.astype(np.int64) % 7]]
