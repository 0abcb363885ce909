"""Discovers a directly-follows graph (a process map), and measures fitness to one.

A trace of n steps makes n + 1 moves, counting its start and its end. A map keeps the main moves out
of each step. With all of them, every log would fit its own map perfectly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from forecase.models.clustering.variants import Reals, Variants
from forecase.models.distribution import Flags, Integers

# A move is kept if it is made at least this often, relative to the commonest from the same step.
MAIN_MOVE_SHARE = 0.2

# For each kind of move, whether the map allows it.
ProcessMap = Flags


@dataclass(frozen=True, eq=False)
class Moves:
    """The directly-follows pairs (moves) in each variant.

    `made` counts each variant's moves by kind, and `sources` has the step that a kind leaves.
    """

    made: csr_array
    sources: Integers

    @classmethod
    def of(cls, variants: Variants) -> Self:
        joined, codes = variants.joined, len(variants.names)
        pairs, kinds = np.unique(joined[:-1] * codes + joined[1:], return_inverse=True)
        return cls(variants.tally(np.arange(len(kinds)), kinds, len(pairs)), pairs // codes)

    def take(self, places: Integers) -> Self:
        return type(self)(self.made[places], self.sources)

    def discover(self, cases: Integers) -> tuple[ProcessMap, float]:
        """The map of a log with so many cases of each variant, and that log's fitness to it."""
        traffic = cases @ self.made
        busiest = np.zeros(self.sources[-1] + 1)
        np.maximum.at(busiest, self.sources, traffic)
        allowed = (traffic > 0) & (traffic >= MAIN_MOVE_SHARE * busiest[self.sources])
        return allowed, float(traffic[allowed].sum() / traffic.sum())

    def fitness(self, allowed: ProcessMap) -> Reals:
        """The share of each variant's moves that a map allows."""
        return self.made @ allowed / self.made.sum(axis=1)
