"""Live accuracy with delayed labels: keeps predictions, and scores them when outcomes arrive."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecase.events.messages import Prediction
from forecase.models.case.state import PENDING_DTYPE, Case
from forecase.models.distribution import END, Floats
from forecase.models.model import Model
from forecase.models.monitor.snapshot import CaseSnapshot


class Errors(NamedTuple):
    """Sums over scored predictions, for a model and for the lookup table on the same ones."""

    scored: int = 0
    model: float = 0.0
    lookup: float = 0.0


# By model version, and by next_activity, next_time or remaining_time.
LiveErrors = dict[tuple[str, str], Errors]
# Packed pending predictions, each by the index of the snapshot that has its outcome.
Resolved = dict[int, bytes]


class DelayedScorer:
    """Scores a model's live predictions, and the lookup table's, as their outcomes arrive."""

    def __init__(self, model: Model) -> None:
        self._version = model.card.version.encode()
        self._vocabulary = vocabulary = model.encoder.vocabulary
        self._keys = dict(zip(vocabulary.names, vocabulary.keys, strict=True))
        table, median = model.lookup.forecast(np.arange(vocabulary.size)), np.array([0.5])
        self._usual_step = table.next_steps.argmax(axis=1)
        self._usual_gap = table.quantiles(table.gap, median)[:, 0]
        self._usual_remaining = table.quantiles(table.remaining, median)[:, 0]

    def update(
        self,
        snapshots: Sequence[CaseSnapshot],
        predictions: Sequence[Prediction],
        cases: Mapping[str, Case],
    ) -> LiveErrors:
        """Score the predictions whose outcomes these snapshots bring, and keep the new ones."""
        counts = [not (e.trigger == "silence" or e.is_late or e.state.is_gone) for e in snapshots]
        snapshots, predictions = (
            list(compress(snapshots, counts)),
            list(compress(predictions, counts)),
        )
        moves: Resolved = {}
        ends: Resolved = {}
        made = zip(
            snapshots,
            predictions,
            self._pack(snapshots, predictions),
            _sample(predictions),
            strict=True,
        )
        for place, (snapshot, prediction, packed, is_sampled) in enumerate(made):
            case = cases[snapshot.case_id]
            if case.last_pending:
                moves[place] = case.last_pending
            case.last_pending = (
                packed if snapshot.ended_at is None and not prediction.baseline else b""
            )
            if is_sampled and case.last_pending:
                case.sampled_pending = packed
            elif snapshot.trigger == "closed" and case.sampled_pending:
                ends[place], case.sampled_pending = case.sampled_pending, b""
        return self._score_moves(moves, snapshots) | self._score_ends(ends, snapshots)

    def _pack(
        self, snapshots: Sequence[CaseSnapshot], predictions: Sequence[Prediction]
    ) -> list[bytes]:
        pending, keys = np.empty(len(snapshots), PENDING_DTYPE), self._keys
        pending["model"] = self._version
        pending["step"] = [each.state.step for each in snapshots]
        pending["time"] = [each.as_of for each in snapshots]
        pending["next_step"] = [keys[each.next_activities[0].activity] for each in predictions]
        pending["gap"] = [each.next_event_seconds.p50 for each in predictions]
        pending["remaining"] = [each.remaining_seconds.p50 for each in predictions]
        return pending.view(f"V{PENDING_DTYPE.itemsize}").tolist()

    def _score_moves(self, resolved: Resolved, snapshots: Sequence[CaseSnapshot]) -> LiveErrors:
        if not resolved:
            return {}
        pending, outcomes, took = _unpack(resolved, snapshots)
        came = np.array([END if each.trigger == "closed" else each.step for each in outcomes])
        made_at = self._vocabulary.places(pending["step"])
        steps = np.array([self._vocabulary.places(pending["next_step"]), self._usual_step[made_at]])
        gaps = np.array([pending["gap"], self._usual_gap[made_at]])
        return _sums(pending, next_activity=(steps != came) * 1.0, next_time=np.abs(gaps - took))

    def _score_ends(self, resolved: Resolved, snapshots: Sequence[CaseSnapshot]) -> LiveErrors:
        if not resolved:
            return {}
        pending, _, took = _unpack(resolved, snapshots)
        usual = self._usual_remaining[self._vocabulary.places(pending["step"])]
        return _sums(pending, remaining_time=np.abs([pending["remaining"], usual] - took))


def _sample(predictions: Sequence[Prediction]) -> list[bool]:
    """One remaining time a case is scored. Its id gives each an equal chance to be that one."""
    ids = bytes.fromhex("".join([each.id for each in predictions]))
    random = np.frombuffer(ids, "<u4")[::4]
    return (random % np.array([each.position for each in predictions]) == 0).tolist()


def _unpack(
    resolved: Resolved, snapshots: Sequence[CaseSnapshot]
) -> tuple[NDArray[Any], list[CaseSnapshot], Floats]:
    """The pending predictions, the snapshots with their outcomes, and the seconds between."""
    pending = np.frombuffer(b"".join(resolved.values()), PENDING_DTYPE)
    outcomes = [snapshots[place] for place in resolved]
    times = [each.ended_at if each.trigger == "closed" else each.state.time for each in outcomes]
    return pending, outcomes, (np.array(times) - pending["time"]).clip(min=0)


def _sums(pending: NDArray[Any], **by_task: Floats) -> LiveErrors:
    """From each task's [2, predictions] errors, of the model and of the table."""
    versions = pending["model"]
    owners = {each: versions == each for each in set(versions.tolist())}
    return {
        (version.decode(), task): Errors(int(own.sum()), *errors[:, own].sum(axis=1).tolist())
        for version, own in owners.items()
        for task, errors in by_task.items()
    }
