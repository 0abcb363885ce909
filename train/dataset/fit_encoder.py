"""Fits the encoder's vocabulary and time scales to the training cases."""

from collections import Counter

import numpy as np

from forecase.models.distribution import Floats
from forecase.models.features.attributes import AttributeCode
from forecase.models.features.encoder import ClockCode, Encoding
from forecase.train.dataset.clock_labels import ClockLabeller
from forecase.train.dataset.outcome_labels import label_outcomes
from forecase.train.dataset.prefixes import Prefixes

MAX_STEPS = 1_000
MAX_RESOURCES = 2_000
MIN_RESOURCE_EVENTS = 5
CLOCK_BINS = 40
OUTCOME_BINS = 12
FIXED_TERM_SHARE, MIN_FIXED_TERM_COUNT = 0.01, 10
FIXED_TERM_MARGIN = 0.4  # seconds, so that every quantile in its bin rounds to the term
# Shares of the cases, by their start. The last era is long, so no brief spell sets the present.
ERAS = (0, 0.2, 0.4, 0.6, 0.85)


def learn_encoding(
    prefixes: Prefixes,
    attributes: tuple[str, ...],
    log_ends: float,
    clocks: ClockLabeller,
    outcomes: list[str],
) -> Encoding:
    states = prefixes.states
    activities, lifecycles = states.text("activity"), states.text("lifecycle")
    uses_lifecycle = len(set(lifecycles)) > 1
    steps = Counter(
        zip(activities, lifecycles if uses_lifecycle else [""] * len(states), strict=True)
    )
    resources = Counter(states.last_items("recent")["resource"].tolist())
    goes_on = ~prefixes.is_last
    rows = np.flatnonzero(goes_on)
    time_left = clocks.label(prefixes, rows, np.zeros(len(rows)), goes_on[rows], log_ends)
    ends = np.ones(len(rows), bool)
    decision = label_outcomes(len(outcomes), prefixes, rows, np.zeros(len(rows)), ends, log_ends)
    # With no spare bin: no case would show which outcomes lie in it.
    outcome_edges = _edges(decision.seconds[decision.is_open], OUTCOME_BINS)[:-1]
    return Encoding(
        steps=[step for step, _ in steps.most_common(MAX_STEPS)],
        uses_lifecycle=uses_lifecycle,
        resources=[
            key
            for key, count in resources.most_common(MAX_RESOURCES)
            if count >= MIN_RESOURCE_EVENTS
        ],
        gap_edges=_edges((prefixes.next_time - prefixes.time)[goes_on]),
        remaining_edges=_edges((prefixes.run_ends - prefixes.time)[goes_on]),
        attributes=[
            AttributeCode.learn(name, states[prefixes.is_last].attribute(name))
            for name in attributes
        ],
        eras=_eras(prefixes, log_ends),
        clocks=[
            ClockCode(target, _edges(each.seconds[each.is_open], CLOCK_BINS))
            for target, each in zip(clocks.targets, time_left, strict=True)
        ],
        end_clock=clocks.end_clock,
        outcomes=outcomes,
        outcome_edges=outcome_edges if outcomes else [],
    )


def _eras(prefixes: Prefixes, log_ends: float) -> list[float]:
    """The last era begins early enough for its long cases to have ended within the log.

    Also where all cases are finished: such an export has only the quick ones among its latest.
    """
    starts = prefixes.time[prefixes.is_first]
    long = np.quantile(prefixes.run_ends[prefixes.is_first] - starts, 0.9)
    return np.unique(np.minimum(np.quantile(starts, ERAS), log_ends - long)).tolist()


def _edges(seconds: Floats, bins: int = 64) -> list[float]:
    """Bins that hold equal shares of a blend of the outcomes and of the time that they took.

    By count alone, the long waits that make up most of the error would share a few wide bins.
    A duration that keeps recurring, such as a legal term, gets a narrow bin of its own.
    """
    ordered = np.sort(np.append(seconds, 0.0))
    weights = 1 + np.sqrt(ordered) / max(np.sqrt(ordered).mean(), 1e-9) * 2
    shares = np.cumsum(weights) / weights.sum()
    inner = np.interp(np.linspace(0, 1, bins)[1:], shares, ordered)
    values, counts = np.unique(ordered[ordered > 1], return_counts=True)
    terms = values[counts >= max(FIXED_TERM_SHARE * len(ordered), MIN_FIXED_TERM_COUNT)]
    inner = np.round(inner[~np.isin(inner, terms)])
    around = np.append(terms - FIXED_TERM_MARGIN, terms + FIXED_TERM_MARGIN)
    return np.unique([0, 1, *inner, *around, 2 * ordered[-1] + 2]).tolist()
