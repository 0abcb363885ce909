"""Context-aware clustering: an edit distance whose costs are learned from the log.

Bose and van der Aalst, "Context Aware Trace Clustering: Towards Improving Process Mining Results",
2009. The paper divides by a sum of scores, which may be zero or negative. Here the scores become
costs, so that a distance is never negative, and is zero from a trace to itself.
A score is log-odds in bits: 0 at chance, and minus infinity for a pair that the log never shows.
"""

import numpy as np
from scipy.sparse import csr_array

from forecase.models.clustering.edit_distance import EditDistance
from forecase.models.clustering.hierarchy import agglomerate
from forecase.models.clustering.variants import EDGE, Reals, Variants
from forecase.models.distribution import Integers

STEPS_FROM_EACH_END = 100
MAX_CODE = 1_000


def cluster(variants: Variants, count: int, seed: int) -> Integers:
    bounded = _bounded(variants)
    return agglomerate(bounded, count, learn_distance(bounded))


def learn_distance(variants: Variants) -> EditDistance:
    """An insertion costs from 1 to 2, and a substitution from 0 to 4.

    So a substitution at chance costs as much as the cheapest deletion and insertion together, and
    one that the log never shows as much as the dearest.
    """
    substitution = 4 * _chance_probability(substitution_scores(variants))
    np.fill_diagonal(substitution, 0)
    return EditDistance(substitution, 1 + _chance_probability(insertion_scores(variants)))


def _chance_probability(scores: Reals) -> Reals:
    """From log-odds to the probability that a pair is mere chance."""
    return 1 / (1 + np.exp2(scores))


def _bounded(variants: Variants) -> Variants:
    """Costs are quadratic in lengths and in codes: long middles go, and rare steps share a code."""

    def bound(steps: tuple[int, ...]) -> tuple[int, ...]:
        if len(steps) > 2 * STEPS_FROM_EACH_END:
            steps = steps[:STEPS_FROM_EACH_END] + steps[-STEPS_FROM_EACH_END:]
        return tuple(min(code, MAX_CODE) for code in steps)

    return Variants([*map(bound, variants.steps)], variants.cases, variants.names[: MAX_CODE + 1])


def substitution_scores(variants: Variants) -> Reals:
    """[a, b]: how much more often than by chance a and b stand between the same neighbours."""
    left, step, right, cases = _three_grams(variants)
    codes = len(variants.names)
    contexts, context = np.unique(left * codes + right, return_inverse=True)
    seen = csr_array((cases, (context, step)), shape=(len(contexts), codes))
    # Ordered pairs of events that share a context. No event pairs with itself.
    return _log_odds((seen.T @ seen).toarray() - np.diag(seen.sum(axis=0)))


def insertion_scores(variants: Variants) -> Reals:
    """[x, a]: how much more often than by chance a stands to the right of x."""
    left, step, _, cases = _three_grams(variants)
    codes = len(variants.names)
    return _log_odds(csr_array((cases, (left, step)), shape=(codes, codes)).toarray())


def _three_grams(variants: Variants) -> tuple[Integers, Integers, Integers, Reals]:
    """Each step of each variant: its left neighbour, itself, its right neighbour and its weight."""
    joined = variants.joined
    at = np.flatnonzero(joined != EDGE)
    return joined[at - 1], joined[at], joined[at + 1], variants.cases[variants.owners[at]] * 1.0


def _log_odds(pairs: Reals) -> Reals:
    by_chance = np.outer(pairs.sum(axis=1), pairs.sum(axis=0))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(pairs > 0, np.log2(pairs * pairs.sum() / by_chance), -np.inf)
