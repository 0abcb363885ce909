"""Trace variants: a log's distinct traces, which every method clusters in place of cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from forecase.models.distribution import Integers

Trace = tuple[str, ...]
Reals = NDArray[np.floating]

# The code before each variant's first step and after its last.
EDGE = 0


@dataclass(frozen=True, eq=False)
class Variants:
    """Variants, commonest first, and how many cases follow each.

    Steps are coded from 1, commonest first, and `names[code]` is a step's name.
    """

    steps: list[tuple[int, ...]]
    cases: Integers
    names: list[str]

    @classmethod
    def find(cls, traces: Sequence[Trace], seed: int = 0) -> tuple[Self, Integers]:
        """The variants, and the place of each trace among them."""
        cases = Counter(traces)
        # Ties fall at random, so that "the commonest 1,000" holds a fair sample of the rare ones.
        distinct = sorted(cases)
        np.random.default_rng(seed).shuffle(distinct)
        distinct.sort(key=cases.__getitem__, reverse=True)
        names = [name for name, _ in Counter(chain.from_iterable(distinct)).most_common()]
        codes = {name: code for code, name in enumerate(names, EDGE + 1)}
        places = {trace: place for place, trace in enumerate(distinct)}
        variants = cls(
            [tuple(map(codes.__getitem__, trace)) for trace in distinct],
            np.array([cases[trace] for trace in distinct], np.int64),
            ["", *names],
        )
        return variants, np.array([places[trace] for trace in traces], np.int64)

    def __len__(self) -> int:
        return len(self.steps)

    def take(self, places: Integers | range) -> Self:
        return type(self)([self.steps[at] for at in places], self.cases[places], self.names)

    @cached_property
    def lengths(self) -> Integers:
        return np.array([len(each) for each in self.steps], np.int64)

    @cached_property
    def joined(self) -> Integers:
        """Every variant end to end, with an `EDGE` on both sides of each."""
        ended = chain.from_iterable((*each, EDGE) for each in self.steps)
        return np.fromiter(chain([EDGE], ended), np.int64)

    @cached_property
    def owners(self) -> Integers:
        """The variant of each place in `joined` but the last. An edge is the next variant's."""
        return np.repeat(np.arange(len(self)), self.lengths + 1)

    def tally(self, places: Integers, features: Integers, width: int) -> csr_array:
        """(variants, width): how often each feature is found, given its places in `joined`."""
        cells = self.owners[places].astype(np.int32), features.astype(np.int32)
        return csr_array((np.ones(len(places)), cells), shape=(len(self), width))

    def profiles(self) -> csr_array:
        """(variants, codes): how often each step occurs."""
        places = np.flatnonzero(self.joined != EDGE)
        return self.tally(places, self.joined[places], len(self.names))
