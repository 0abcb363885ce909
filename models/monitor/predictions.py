"""Reads prediction messages off a batch's forecast."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import compress, repeat

import numpy as np
from xxhash import xxh3_128_hexdigest

from forecase.events.event import LATEST
from forecase.events.messages import NextActivity, Prediction, Quantiles
from forecase.models.case.state import Case
from forecase.models.distribution import END, UNSEEN, Floats, Integers
from forecase.models.model import Model
from forecase.models.monitor.snapshot import CaseSnapshot

LISTED_ACTIVITIES = 3
PUBLISHED_LEVELS = np.array([0.1, 0.5, 0.9])

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def predict(
    model: Model, snapshots: Sequence[CaseSnapshot], baseline: bool = False
) -> list[Prediction]:
    """One prediction a moment, from the networks or else from the lookup table."""
    states = [snapshot.state for snapshot in snapshots]
    as_of = np.array([snapshot.as_of for snapshot in snapshots])
    deadline = np.array([snapshot.deadline for snapshot in snapshots])
    last_time = np.array([state.time for state in states])
    ended_at = np.array([np.nan if m.ended_at is None else m.ended_at for m in snapshots])
    running = np.isnan(ended_at)

    # A case that has ended needs no model: it ends here, in no time.
    next_steps = np.zeros((len(snapshots), model.encoder.vocabulary.size))
    next_steps[:, END] = 1
    gap, remaining = np.zeros((2, len(snapshots), len(PUBLISHED_LEVELS)))
    risk = np.zeros(len(snapshots))
    if asked := list(compress(states, running.tolist())):
        if baseline:
            forecast = model.lookup.forecast(np.array([each.step for each in snapshots])[running])
        else:
            forecast = model.forecast(asked, (as_of - last_time)[running])
        next_steps[running] = forecast.next_steps
        gap[running] = forecast.quantiles(forecast.gap, PUBLISHED_LEVELS)
        remaining[running] = forecast.quantiles(forecast.remaining, PUBLISHED_LEVELS)
        risk[running] = forecast.chance_of_lasting((deadline - as_of)[running])
    risk[np.where(running, last_time, ended_at) > deadline] = 1

    # The networks are trained apart, but no case ends before its next event.
    gap, remaining = np.minimum(gap, remaining).round(), remaining.round()
    triggers = [snapshot.trigger for snapshot in snapshots]
    is_closed = np.array([trigger == "closed" for trigger in triggers])
    return list(
        map(
            Prediction,
            _ids(snapshots, as_of),
            triggers,
            [snapshot.case_id for snapshot in snapshots],
            [state.position for state in states],
            [snapshot.activity for snapshot in snapshots],
            _datetimes(as_of),
            _likeliest(next_steps, model.encoder.vocabulary.names),
            map(Quantiles, *gap.astype(np.int64).T.tolist()),
            map(Quantiles, *remaining.astype(np.int64).T.tolist()),
            _datetimes(np.where(is_closed, ended_at, as_of + remaining[:, 1])),
            _datetimes(deadline),
            [snapshot.deadline_source for snapshot in snapshots],
            risk.clip(0, 1).round(4).tolist(),
            repeat(model.card.version),
            _began_midway(model, states),
            repeat(baseline),
            [each.trigger == "closed" and each.state.ended_at is None for each in snapshots],
        )
    )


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


def _began_midway(model: Model, states: Sequence[Case]) -> list[bool]:
    first_steps = np.array([state.first_step for state in states], dtype=np.uint64)
    return (model.lookup.starts_cases[model.encoder.vocabulary.places(first_steps)] == 0).tolist()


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
    return [
        list(options) if options[-1].probability else [each for each in options if each.probability]
        for options in zip(*columns, strict=True)
    ]
