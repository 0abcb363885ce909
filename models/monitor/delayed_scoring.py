"""Live accuracy with delayed labels: keeps predictions, and scores them when outcomes arrive."""

import math
from typing import NamedTuple

import numpy as np

from forecase.compiled import Bytes, Record, Records, compiled, inlined, record_type
from forecase.models.case.hashing import Steps
from forecase.models.case.packing import head_at
from forecase.models.case.table import CaseRecords
from forecase.models.distribution import END, Floats, Integers
from forecase.models.features.vocabulary import KeyIndex, place_of
from forecase.models.model import Model
from forecase.models.monitor.predictions import Predictions
from forecase.models.monitor.snapshot import CLOSED, SILENCE

_TASKS = "next_activity", "next_time", "remaining_time"
_NEXT_ACTIVITY, _NEXT_TIME, _REMAINING_TIME = range(3)
_SUM = record_type(
    ("version", "i8"), ("task", "i8"), ("scored", "i8"), ("own", "f8"), ("usual", "f8")
)


class Errors(NamedTuple):
    """Sums over scored predictions, for a model and for the lookup table on the same ones."""

    scored: int = 0
    model: float = 0.0
    lookup: float = 0.0


# By model version, and by task.
LiveErrors = dict[tuple[str, str], Errors]


class _Usual(NamedTuple):
    """The lookup table's predictions after each step."""

    steps: KeyIndex
    keys: Steps
    next_step: Integers
    gap: Floats
    remaining: Floats


class DelayedScorer:
    """Scores a model's live predictions, and the lookup table's, as their outcomes arrive."""

    def __init__(self, model: Model) -> None:
        self._version, vocabulary = model.card.version, model.encoder.vocabulary
        table, median = model.lookup.forecast(np.arange(vocabulary.size)), np.array([0.5])
        gap, remaining = (
            table.quantiles(e, median).flatten() for e in (table.gap, table.remaining)
        )
        keys, likeliest = np.array(vocabulary.keys, np.uint64), table.next_steps.argmax(axis=1)
        self._usual = _Usual(vocabulary.index, keys, likeliest, gap, remaining)

    def update(self, predictions: Predictions, batch: CaseRecords, errors: LiveErrors) -> None:
        """Score the predictions whose outcomes these snapshots bring, and keep the new ones."""
        snapshots, sums = predictions.snapshots, np.zeros(3 * len(predictions.rows), _SUM)
        given = snapshots.rows, snapshots.states.packed, predictions.rows, batch.records
        _score_all(self._usual, batch.texts.add(self._version), *given, sums)
        for version, task, scored, own, usual in sums[: np.count_nonzero(sums["scored"])].tolist():
            old = errors.get(key := (batch.texts[version], _TASKS[task]), Errors())
            errors[key] = Errors(old.scored + scored, old.model + own, old.lookup + usual)


@compiled
def _score_all(
    usual: _Usual,
    version: int,
    snapshots: Records,
    packed: Bytes,
    predictions: Records,
    cases: Records,
    sums: Records,
) -> None:
    for row, snapshot in enumerate(snapshots):
        case, then, made = cases[snapshot.case], head_at(packed, snapshot.start), predictions[row]
        if snapshot.trigger == SILENCE or snapshot.is_late or then.is_gone:
            continue
        is_closed, last = snapshot.trigger == CLOSED, case.last_pending[0]
        happened = snapshot.ended_at if is_closed else then.time
        if case.last_pending_count:
            made_at, took = place_of(usual.steps, last.step), max(happened - last.time, 0)
            came, said = END if is_closed else snapshot.step, place_of(usual.steps, last.next_step)
            _add(
                sums,
                last,
                _NEXT_ACTIVITY,
                1.0 * (said != came),
                1.0 * (usual.next_step[made_at] != came),
            )
            _add(sums, last, _NEXT_TIME, last.gap - took, usual.gap[made_at] - took)
        if is_closed and case.sampled_pending_count:
            sampled, case.sampled_pending_count = case.sampled_pending[0], 0
            made_at, took = place_of(usual.steps, sampled.step), max(happened - sampled.time, 0)
            _add(
                sums,
                sampled,
                _REMAINING_TIME,
                sampled.remaining - took,
                usual.remaining[made_at] - took,
            )

        case.last_pending_count = math.isnan(snapshot.ended_at) and not made.baseline
        last.model, last.step, last.time = version, then.step, snapshot.as_of
        last.next_step = usual.keys[made.next_steps[0]]
        last.gap, last.remaining = made.gap[1], made.remaining[1]
        # One remaining time a case is scored. Its id gives each an equal chance to be that one.
        if case.last_pending_count and made.id[:4].view(np.uint32)[0] % made.position == 0:
            case.sampled_pending[0], case.sampled_pending_count = last, 1


@inlined
def _add(sums: Records, pending: Record, task: int, own: float, usual: float) -> None:
    for each in sums:
        if not each.scored or (each.version == pending.model and each.task == task):
            each.version, each.task, each.scored = pending.model, task, each.scored + 1
            each.own, each.usual = each.own + abs(own), each.usual + abs(usual)
            return
