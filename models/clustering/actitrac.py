"""ActiTraC: grows one cluster at a time, for as long as it fits the model discovered from it.

De Weerdt, vanden Broucke, Vanthienen and Baesens, "Active Trace Clustering for Improved Process
Discovery", 2013. The model here is a directly-follows map, where the paper has a heuristics net.
"""

import numpy as np

from forecase.models.clustering.process_map import Moves, ProcessMap
from forecase.models.clustering.variants import Variants
from forecase.models.distribution import Integers

TARGET_FITNESS = 0.95
# Two unrelated processes fit one map perfectly, side by side, so a candidate must also be related.
RELATED_FITNESS = 0.5
CANDIDATES = 1_000


def cluster(variants: Variants, count: int, seed: int) -> Integers:
    moves = Moves.of(variants)
    labels = np.zeros(len(variants), np.int64)
    best_fitness = np.zeros(len(variants))
    is_free = np.ones(len(variants), bool)
    for label in range(count):
        free = np.flatnonzero(is_free)
        if not len(free):
            break
        window = free[:CANDIDATES]
        cases = variants.cases[window]
        # Commonest first, but a near miss of an earlier cluster would only start a copy of it.
        first_member = int((cases * (1 - best_fitness[window]) ** 2).argmax())
        fair_share = variants.cases[free].sum() / (count - label)
        members, allowed = _grow(moves.take(window), cases, first_member, fair_share)

        # Variants that join no cluster end in the one that they fit best.
        fitness = moves.fitness(allowed)
        labels[is_free & (fitness > best_fitness)] = label
        best_fitness = np.maximum(best_fitness, fitness)
        # The look-ahead: whatever fits the finished map joins without changing it.
        joining = np.union1d(window[members], free[fitness[free] == 1])
        labels[joining], is_free[joining] = label, False
    return labels


def _grow(
    moves: Moves, cases: Integers, first_member: int, fair_share: float
) -> tuple[Integers, ProcessMap]:
    """The selection: try the variant that fits best, and keep it if the new map fits them all.

    A variant that fails is passed over, or ends the growth once the cluster has its fair share.
    """
    taken = np.zeros_like(cases)
    taken[first_member] = cases[first_member]
    is_tried = taken > 0
    allowed, _ = moves.discover(taken)
    while True:
        nearness = np.where(is_tried, 0, moves.fitness(allowed))
        candidate = nearness.argmax()
        if nearness[candidate] < RELATED_FITNESS:
            break
        is_tried[candidate], taken[candidate] = True, cases[candidate]
        rediscovered, fitness = moves.discover(taken)
        if fitness >= TARGET_FITNESS:
            allowed = rediscovered
            continue
        taken[candidate] = 0
        if taken.sum() >= fair_share:
            break
    return np.flatnonzero(taken), allowed
