"""Live accuracy with delayed labels: keeps predictions, and scores them when outcomes arrive."""

from typing import NamedTuple

import numpy as np

from forecase.compiled import Records, compiled
from forecase.models.case.layout import PENDING
from forecase.models.case.table import CaseRecords, Texts
from forecase.models.distribution import END, Flags, Floats, Integers
from forecase.models.model import Model
from forecase.models.monitor.predictions import Predictions
from forecase.models.monitor.snapshot import CLOSED, SILENCE


class Errors(NamedTuple):
    """Sums over scored predictions, for a model and for the lookup table on the same ones."""

    scored: int = 0
    model: float = 0.0
    lookup: float = 0.0


# By model version, and by next_activity, next_time or remaining_time.
LiveErrors = dict[tuple[str, str], Errors]


class DelayedScorer:
    """Scores a model's live predictions, and the lookup table's, as their outcomes arrive."""

    def __init__(self, model: Model) -> None:
        self._version, self._vocabulary = model.card.version, model.encoder.vocabulary
        self._keys = np.array(self._vocabulary.keys, np.uint64)
        table, median = model.lookup.forecast(np.arange(self._vocabulary.size)), np.array([0.5])
        self._usual_step = table.next_steps.argmax(axis=1)
        self._usual_gap = table.quantiles(table.gap, median)[:, 0]
        self._usual_remaining = table.quantiles(table.remaining, median)[:, 0]

    def update(self, predictions: Predictions, batch: CaseRecords, errors: LiveErrors) -> None:
        """Score the predictions whose outcomes these snapshots bring, and keep the new ones."""
        rows, taken, head = (
            predictions.rows,
            predictions.snapshots.rows,
            predictions.snapshots.states.head,
        )
        made = np.empty(len(rows), PENDING)
        goes_on = np.isnan(taken["ended_at"]) & ~rows["baseline"]
        made["model"] = batch.texts.add(self._version) * goes_on
        made["step"], made["time"] = head["step"], rows["as_of"]
        made["next_step"] = self._keys[rows["next_steps"][:, 0]]
        made["gap"], made["remaining"] = rows["gap"][:, 1], rows["remaining"][:, 1]
        # One remaining time a case is scored. Its id gives each an equal chance to be that one.
        is_sampled = rows["id"][:, :4].view("<u4")[:, 0] % rows["position"] == 0
        counted = np.flatnonzero(~((rows["trigger"] == SILENCE) | taken["is_late"] | rows["gone"]))
        moves, ends = np.zeros((2, len(rows)), PENDING)
        _exchange(batch.records, taken, counted, made, is_sampled, moves, ends)

        is_closed, places = rows["trigger"] == CLOSED, self._vocabulary.places
        happened = np.where(is_closed, taken["ended_at"], head["time"])
        if len(own := np.flatnonzero(moves["model"])):
            pending, came = moves.take(own), np.where(is_closed, END, taken["step"])[own]
            made_at, took = places(pending["step"]), (happened[own] - pending["time"]).clip(min=0)
            steps = np.array([places(pending["next_step"]), self._usual_step[made_at]])
            gaps = np.abs([pending["gap"], self._usual_gap[made_at]] - took)
            _add(errors, pending, batch.texts, next_activity=(steps != came) * 1.0, next_time=gaps)
        if len(own := np.flatnonzero(ends["model"])):
            pending = ends.take(own)
            usual = self._usual_remaining[places(pending["step"])]
            took = (happened[own] - pending["time"]).clip(min=0)
            wrong_by = np.abs([pending["remaining"], usual] - took)
            _add(errors, pending, batch.texts, remaining_time=wrong_by)


@compiled
def _exchange(
    cases: Records,
    snapshots: Records,
    counted: Integers,
    made: Records,
    is_sampled: Flags,
    moves: Records,
    ends: Records,
) -> None:
    """Give each snapshot the pending predictions that it answers. One with no model is none."""
    for row in counted:
        case = cases[snapshots[row].case]
        if case.last_pending_count:
            moves[row] = case.last_pending[0]
        case.last_pending[0], case.last_pending_count = made[row], made[row].model != 0
        if is_sampled[row] and case.last_pending_count:
            case.sampled_pending[0], case.sampled_pending_count = made[row], 1
        elif snapshots[row].trigger == CLOSED and case.sampled_pending_count:
            ends[row], case.sampled_pending_count = case.sampled_pending[0], 0


def _add(errors: LiveErrors, pending: Records, texts: Texts, **by_task: Floats) -> None:
    """From each task's [2, predictions] errors, of the model and of the table."""
    for version in set(pending["model"].tolist()):
        own = pending["model"] == version
        for task, each in by_task.items():
            scored, model, lookup = errors.get((texts[version], task), Errors())
            ours, theirs = each[:, own].sum(axis=1).tolist()
            errors[texts[version], task] = Errors(
                scored + int(own.sum()), model + ours, lookup + theirs
            )
