"""An edit distance with a cost for each edit, computed for thousands of pairs at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from forecase.models.clustering.variants import EDGE, Reals, Variants
from forecase.models.distribution import Integers

# Variants a side: enough pairs to hide Python's cost, and few enough to stay in the cache.
BLOCK = 50


@dataclass(frozen=True, eq=False)
class EditDistance:
    """A weighted edit distance between traces.

    `substitution[a, b]` is the cost of b for a; `insertion[x, a]`, of a gained or lost after x.

    The step x is the one before a in its own trace, or `EDGE`.
    """

    substitution: Reals
    insertion: Reals

    def __call__(self, rows: Variants, columns: Variants) -> Reals:
        """(rows, columns): the cost of the cheapest edits, over the two lengths together.

        Deleting all of one trace and inserting all of the other always works. Aligning two steps
        saves their deletion and insertion, less the substitution, so the best alignment is the one
        that saves the most. Padding is free to insert and is never aligned, so it changes nothing.
        """
        costs = np.empty((len(rows), len(columns)))
        substitution = self.substitution.astype(np.float32)
        substitution[EDGE] = substitution[:, EDGE] = np.inf
        row_blocks = list(self._blocks(rows))
        for across, column_steps, insertions in self._blocks(columns):
            # (position, code, column), so that a row's step picks a whole run of memory.
            savings = insertions[:, None] - substitution[:, column_steps].swapaxes(0, 1)
            savings = np.ascontiguousarray(savings)
            for down, row_steps, deletions in row_blocks:
                rewriting = np.add.outer(deletions.sum(axis=0), insertions.sum(axis=0))
                costs[np.ix_(down, across)] = rewriting - _most_saved(row_steps, deletions, savings)
        return costs.clip(min=0) / np.add.outer(rows.lengths, columns.lengths).clip(min=1)

    def _blocks(self, variants: Variants) -> Iterator[tuple[Integers, Integers, Reals]]:
        """Variants of like length: their places, then steps and costs as (position, variant)."""
        by_length = np.argsort(variants.lengths, kind="stable")
        for start in range(0, len(variants), BLOCK):
            places = by_length[start : start + BLOCK]
            padded = np.full((variants.lengths[places[-1]] + 1, len(places)), EDGE)
            for column, place in enumerate(places):
                padded[1 : variants.lengths[place] + 1, column] = variants.steps[place]
            steps = padded[1:]
            costs = np.where(steps == EDGE, 0, self.insertion[padded[:-1], steps])
            yield places, steps, costs.astype(np.float32)


def _most_saved(row_steps: Integers, deletions: Reals, savings: Reals) -> Reals:
    """The dynamic programme, a row at a time. Each cell holds a (row, column) block of pairs."""
    positions, _, columns = savings.shape
    best = np.zeros((positions + 1, row_steps.shape[1], columns), np.float32)
    for steps, deletion in zip(row_steps, deletions, strict=True):
        aligned = savings.take(steps, axis=1)
        aligned += np.repeat(deletion[:, None], columns, axis=1)
        aligned += best[:-1]
        np.maximum(best[1:], aligned, out=best[1:])
        # Several times faster than np.maximum.accumulate, which does not use SIMD.
        for before, cell in pairwise(best):
            np.maximum(before, cell, out=cell)
    return best[-1]
