"""Backfills cases from an export, merged with whatever the stream has already told of them."""

import math
from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from forecase.compiled import Record
from forecase.events.event import Event
from forecase.events.overlap import Known
from forecase.models.case.moves import Moves
from forecase.models.case.prefix import find_attribute, set_attribute
from forecase.models.case.state import Case, Cases
from forecase.models.case.table import CaseRecords
from forecase.models.case.timeline import known_events, last_carrier, note_value
from forecase.models.case.update import CaseUpdater, without_repeats
from forecase.models.sla.clock import update_clocks
from forecase.models.sla.milestones import replay_milestones
from forecase.models.sla.targets import SlaTable

Exports = Mapping[str, Sequence[Event]]


def merge_exports(
    updater: CaseUpdater, exports: Exports, cases: Cases
) -> tuple[list[str], list[Moves]]:
    """Add the events that the cases lack, and note which are known. Returns those that changed."""
    before = {key: copy(cases.setdefault(key, Case())) for key in exports}
    missing = {key: _find_missing(cases[key], exported) for key, exported in exports.items()}
    events = (each for own in missing.values() for each in own)
    moves = updater.apply_all(events, cases)
    # These exports have events and attributes that the states have dropped, or never kept.
    from_start = {
        key: without_repeats(exports[key])
        for key, case in before.items()
        if case.position and exports[key][0].time <= case.start
    }
    if from_start:
        _rerun_clocks(updater, from_start, before, cases)
    return [key for key in exports if missing[key] or _differ(before[key], cases[key])], moves


def _find_missing(case: Case, exported: Sequence[Event]) -> Sequence[Event]:
    """The case has every event between its start and its last time, and some ties at either."""
    known = Known.from_events(exported)
    if not case.position:
        case.known = known
        return exported
    seen = [_as_exported(each, exported) for each in case.list("recent")["time"].tolist()]
    if case.known is None or case.known.until < known.until:
        case.known = Known(known.until, known.ties[seen.count(known.until) :])

    def unseen_ties(time: float) -> int:
        can_tell = case.position == len(seen) or seen[0] < time
        return max(sum(each.time == time for each in exported) - seen.count(time), 0) * can_tell

    start = _as_exported(case.start, exported)
    before = sum(each.time < start for each in exported)
    after = sum(each.time > seen[-1] for each in exported) + unseen_ties(seen[-1])
    if start < seen[-1]:
        before += unseen_ties(start)
    return [*exported[:before], *exported[len(exported) - after :]]


def _as_exported(time: float, exported: Sequence[Event]) -> float:
    """Exports often drop the fractions of a second that live events have."""
    return time // 1 if all(each.time.is_integer() for each in exported) else time


def _differ(one: Case, other: Case) -> bool:
    return (
        one.known != other.known or one.list("clocks").tobytes() != other.list("clocks").tobytes()
    )


def _rerun_clocks(updater: CaseUpdater, exports: Exports, before: Cases, cases: Cases) -> None:
    """From exports with the cases' first events, and the later ones that their states had."""
    alone: Cases = {}
    updater.apply_all((each for own in exports.values() for each in own), alone)
    batch = CaseRecords([own[key] for key in exports for own in (cases, alone, before)])
    for (key, exported), (case, whole, old) in zip(
        exports.items(), batch.records.reshape(-1, 3), strict=True
    ):
        later, start = known_events(old), _as_exported(before[key].start, exported)
        later["position"] += sum(each.time < start for each in exported)
        _take_over(updater.sla.table, case, whole, later[later["position"] > whole.position])
    batch.save()


def _take_over(sla: SlaTable, case: Record, whole: Record, later: np.ndarray) -> None:
    """Give the case what `whole`, a state of the export alone, knows of its earlier events."""
    streamed = []
    for note in case.notes[: case.notes_count]:
        position = note.last + 1
        while (position := last_carrier(note, position - 1)) > whole.position:
            streamed.append((int(position), int(note.name), int(note.value), int(note.match)))
    for name in ("notes", "milestones", "carried", "clocks"):
        case[name], case[f"{name}_count"] = whole[name], whole[f"{name}_count"]
    for position, *noted in sorted(streamed):
        note_value(case, *noted, position)  # type: ignore[call-arg]
    for each in whole.attributes[: whole.attributes_count]:
        if find_attribute(case, each.name) < 0:
            set_attribute(case, each)
    events = np.concatenate([known_events(whole), later]).view(later.dtype)
    ends = events["position"][events["is_end"]]
    positions = case.position - case.recent_count + 1 + np.arange(case.recent_count)
    case.recent["is_end"][: case.recent_count] = np.isin(positions, ends)
    replay_milestones(sla, case, events)
    update_clocks(sla, case, math.inf, True)
