"""Builds prediction messages from a batch's arrays."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import repeat

import numpy as np
from xxhash import xxh3_128_hexdigest

from forecase.events.event import LATEST
from forecase.events.messages import NextActivity, Prediction, Quantiles, TargetStanding
from forecase.models.distribution import UNSEEN, Flags, Floats, Integers
from forecase.models.model import Model
from forecase.models.monitor.forecaster import Estimates
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.sla.status import ABSENT, SOURCES, STATUSES, Readings
from forecase.models.sla.targets import Phase, Sla

LISTED_ACTIVITIES = 3

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def build_predictions(
    model: Model,
    sla: Sla,
    snapshots: Sequence[CaseSnapshot],
    clocks: Readings,
    estimates: Estimates,
    statuses: Integers,
    began_midway: Flags,
) -> list[Prediction]:
    as_of = np.array([each.as_of for each in snapshots])
    ended_at = np.array(
        [each.ended_at if each.trigger == "closed" else None for each in snapshots], float
    )
    expected_end = np.where(np.isnan(ended_at), as_of + estimates.remaining[:, 1], ended_at)
    names = model.encoder.encoding.outcomes
    named: list[Iterable[object]] = []
    if len(sla.targets) > 1 or names:
        named.append(_targets(sla, clocks, estimates.risk, statuses))
    if names:  # of a case that has gone undecided, nothing more can be said
        rows = zip(snapshots, estimates.outcomes.tolist(), strict=True)
        named.append(
            dict(zip(names, row, strict=True)) if any(row) or not each.state.is_gone else {}
            for each, row in rows
        )
    return list(
        map(
            Prediction,
            _ids(snapshots, as_of),
            [each.trigger for each in snapshots],
            [each.case_id for each in snapshots],
            [each.state.position for each in snapshots],
            [each.activity for each in snapshots],
            _datetimes(as_of),
            _likeliest(estimates.next_steps, model.encoder.vocabulary.names),
            map(Quantiles, *estimates.gap.astype(np.int64).T.tolist()),
            map(Quantiles, *estimates.remaining.astype(np.int64).T.tolist()),
            _datetimes(expected_end),
            _datetimes(clocks.deadline[:, 0]),
            map(SOURCES.__getitem__, clocks.source[:, 0].tolist()),
            estimates.risk[:, 0].tolist(),
            repeat(model.card.version),
            began_midway.tolist(),
            estimates.is_baseline.tolist(),
            [each.is_inferred_end for each in snapshots],
            (clocks.phase[:, 0] == Phase.PAUSED).tolist(),
            [each.state.is_gone for each in snapshots],
            *named,
        )
    )


def _targets(
    sla: Sla, clocks: Readings, risk: Floats, statuses: Integers
) -> Iterable[dict[str, TargetStanding]]:
    found: list[dict[str, TargetStanding]] = [{} for _ in range(len(risk))]
    for index, target in enumerate(sla.targets[1:], 1):
        own = np.flatnonzero(statuses[:, index] != ABSENT), index
        standings = map(
            TargetStanding,
            map(STATUSES.__getitem__, statuses[own].tolist()),
            _datetimes(clocks.deadline[own]),
            risk[own].tolist(),
            *np.rint([clocks.allowed[own], clocks.used[own]]).astype(np.int64).tolist(),
        )
        for row, standing in zip(own[0].tolist(), standings, strict=True):
            found[row][target.name] = standing
    return found


def _ids(snapshots: Sequence[CaseSnapshot], as_of: Floats) -> list[str]:
    """From the case's own past alone, so that every run and every worker gives the same id."""
    return [
        xxh3_128_hexdigest(f"{each.trigger} {each.state.position} {at} {each.case_id}".encode())
        for each, at in zip(snapshots, _microseconds(as_of).tolist(), strict=True)
    ]


def _datetimes(seconds: Floats) -> Iterator[datetime]:
    """As `events.to_datetime`, in a third of the time."""
    return map(_EPOCH.__add__, _microseconds(np.minimum(seconds, LATEST)).view("m8[us]").tolist())


def _microseconds(seconds: Floats) -> Integers:
    fraction, whole = np.modf(seconds)
    return whole.astype(np.int64) * 1_000_000 + (fraction * 1e6).round().astype(np.int64)


def _likeliest(left: Floats, names: list[str | None]) -> list[list[NextActivity]]:
    """Takes the steps out of `left`, one by one."""
    left[:, UNSEEN] = 0
    rows, columns = np.arange(len(left)), []
    for _ in range(LISTED_ACTIVITIES):
        best = left.argmax(axis=1)
        # Rounded down, so that those listed never add up to more than 1.
        probabilities = (np.floor(left[rows, best] * 1e4 + 1e-6) / 1e4).tolist()
        columns.append(map(NextActivity, map(names.__getitem__, best.tolist()), probabilities))
        left[rows, best] = 0
    # The likeliest is listed even if no known step has a chance that shows.
    return [
        list(options)
        if options[-1].probability
        else [options[0], *(e for e in options[1:] if e.probability)]
        for options in zip(*columns, strict=True)
    ]
