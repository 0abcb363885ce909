"""Turns case states into the one array that the networks read."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from forecase.config.targets import TargetRules
from forecase.models.case.hashing import resource_key
from forecase.models.case.layout import CASE
from forecase.models.case.table import CaseTable
from forecase.models.distribution import Floats
from forecase.models.features.attributes import AttributeCode
from forecase.models.features.layout import CODES, Features, Sizes
from forecase.models.features.prefix_features import Scales, encode_prefixes, name_columns
from forecase.models.features.vocabulary import FIRST_KNOWN, KeyIndex, Vocabulary

COUNTED_STEPS = 96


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
        self._seen = frozenset(encoding.resources)
        self._scales = Scales(
            self.vocabulary.index,
            KeyIndex.of(encoding.resources),
            np.array([self.gap_edges, rank(self.gap_edges, self.gap_edges)]),
            np.array([self.remaining_edges, rank(self.remaining_edges, self.remaining_edges)]),
            float(np.quantile(self.remaining_edges, 0.9)),
            np.array(encoding.eras, float),
            min(self.vocabulary.size, COUNTED_STEPS),
        )
        names = name_columns(self._scales)
        self._first_attribute = len(names)
        names += [attribute_inputs(e.name) for e in encoding.attributes for _ in range(e.width)]
        # The columns of each group of inputs, as a person would name them.
        self.groups = {name: np.flatnonzero(np.array(names) == name) for name in names}
        self.sizes = Sizes(
            self.vocabulary.size,
            FIRST_KNOWN + len(encoding.resources),
            len(names) - CODES,
            len(self.gap_edges) - 1,
            len(self.remaining_edges) - 1,
            tuple(len(each) - 1 for each in self.clock_edges),
            (len(encoding.outcomes) + 1) * len(self.outcome_edges[1:]),
        )

    def encode(self, cases: CaseTable, silence: Floats) -> Features:
        """[cases, features], as each case stands `silence` seconds after its last event."""
        features = np.zeros((len(cases), CODES + self.sizes.numbers), np.float32)
        at = self._first_attribute
        given = cases.packed, cases.starts, np.ascontiguousarray(silence, float)
        encode_prefixes(self._scales, *given, np.empty(1, CASE), features)
        for code in self.encoding.attributes:
            features[:, at : at + code.width], at = code.encode(cases), at + code.width
        return features

    def count_unseen(self, resources: Sequence[str]) -> int:
        counts = Counter(resources)
        return sum(n for each, n in counts.items() if each and resource_key(each) not in self._seen)
