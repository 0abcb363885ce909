"""Trace clustering: groups a log's cases by what happens in them.

Importing this package loads neither numpy nor scikit-learn, so the command line may do it at once.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from forecase.config.parsers import one_of, positive_integer
from forecase.errors import ForecaseError

if TYPE_CHECKING:
    from forecase.models.clustering.variants import Trace, Variants
    from forecase.models.distribution import Integers

MAX_CLUSTERS = 1_000

# From the variants, the most clusters wanted and a seed, to a label for each variant.
Method = Callable[["Variants", int, int], "Integers"]


def _on_first_use(module: str) -> Method:
    return lambda *arguments: import_module(f"{__name__}.{module}").cluster(*arguments)


METHODS = {name: _on_first_use(name) for name in ("kmeans", "context", "repeats", "actitrac")}


def parse_clusters(text: str) -> tuple[str, int]:
    """Read METHOD:K, or raise ValueError.

    >>> parse_clusters("actitrac:4")
    ('actitrac', 4)
    """
    method, colon, count = text.partition(":")
    if not colon:
        raise ValueError(
            f"{text!r} is not written as METHOD:K, such as kmeans:3; "
            f"the methods are {', '.join(METHODS)}"
        )
    return one_of(*METHODS)(method), positive_integer(count)


def cluster_traces(traces: Sequence["Trace"], method: str, count: int, seed: int = 0) -> "Integers":
    """A label for each trace: 0 for the cluster with the most traces, and so on without gaps.

    There are fewer than `count` clusters if the method cannot tell that many kinds of trace apart.
    The order of the traces changes nothing.

    >>> cluster_traces([("pay",), ("ask", "refuse"), ("ask", "refuse")], "kmeans", 2).tolist()
    [1, 0, 0]
    """
    import numpy as np

    from forecase.models.clustering.variants import Variants

    if method not in METHODS:
        raise ForecaseError(f"{method!r} is no clustering method. Use one of {', '.join(METHODS)}.")
    if count < 1:
        raise ForecaseError(f"A log cannot have {count} clusters. Ask for 1 or more.")
    variants, variant_of_trace = Variants.find(traces, seed)
    count = min(count, len(variants), MAX_CLUSTERS)
    if count <= 1:
        return np.zeros(len(traces), np.int64)
    labels = METHODS[method](variants, count, seed)
    largest_first = np.argsort(-np.bincount(labels, variants.cases), kind="stable")
    return np.argsort(largest_first)[labels][variant_of_trace]
