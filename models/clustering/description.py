"""Summary statistics of each cluster: size, duration, fitness and distinctive activities."""

from collections.abc import Sequence

import msgspec
import numpy as np

from forecase.models.clustering.process_map import Moves
from forecase.models.clustering.variants import Reals, Trace, Variants
from forecase.models.distribution import Flags, Integers

DISTINCTIVE_ACTIVITIES = 3
DISTINCTIVE_DIFFERENCE = 0.1


class ActivityShares(msgspec.Struct):
    """The share of a cluster's cases that have an activity, and the share of all other cases."""

    activity: str
    share: float
    share_elsewhere: float


class ClusterSummary(msgspec.Struct):
    """A group of cases. `fitness` is to the process map that is discovered from them alone."""

    cases: int
    variants: int
    median_seconds: float
    median_events: float
    fitness: float
    commonest_variant: list[str]
    commonest_variant_cases: int
    distinctive_activities: list[ActivityShares]


def describe(
    traces: Sequence[Trace], seconds: Reals, labels: Integers
) -> tuple[ClusterSummary, list[ClusterSummary]]:
    """The whole log, and each cluster in the order of the labels."""
    variants, variant_of_case = Variants.find(traces)
    moves = Moves.of(variants)
    has_step = variants.profiles().sign()

    def group(is_member: Flags) -> ClusterSummary:
        followed = variant_of_case[is_member]
        cases = np.bincount(followed, minlength=len(variants))
        return ClusterSummary(
            cases=len(followed),
            variants=int(np.count_nonzero(cases)),
            median_seconds=float(np.median(seconds[is_member])),
            median_events=float(np.median(variants.lengths[followed])),
            fitness=moves.discover(cases)[1],
            commonest_variant=[variants.names[code] for code in variants.steps[cases.argmax()]],
            commonest_variant_cases=int(cases.max()),
            distinctive_activities=distinctive(cases, variants.cases - cases),
        )

    def distinctive(cases: Integers, others: Integers) -> list[ActivityShares]:
        if not others.any():
            return []
        here, elsewhere = cases @ has_step / cases.sum(), others @ has_step / others.sum()
        differences = np.abs(here - elsewhere)
        return [
            ActivityShares(variants.names[code], float(here[code]), float(elsewhere[code]))
            for code in np.argsort(-differences, kind="stable")[:DISTINCTIVE_ACTIVITIES]
            if differences[code] >= DISTINCTIVE_DIFFERENCE
        ]

    return group(labels >= 0), [group(labels == label) for label in range(labels.max() + 1)]
