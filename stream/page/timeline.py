"""A case's events as its page shows them, each with what it did to the SLA clocks."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Literal

import msgspec

from forecase.compiled import Record
from forecase.events.event import to_datetime
from forecase.models.case.hashing import text_key
from forecase.models.case.state import Case
from forecase.models.case.table import CaseTable
from forecase.models.case.timeline import DEADLINE, known_events, note_at
from forecase.models.monitor.monitor import Monitor
from forecase.models.sla.milestones import is_folded
from forecase.models.sla.targets import Phase, Target, phase_at
from forecase.stream.state.store import Store

EffectKind = Literal["started", "paused", "resumed", "stopped", "reopened", "cancelled", "changed"]


class Effect(msgspec.Struct):
    """What an event did to one target's clock."""

    target: str
    kind: EffectKind
    change: str | None = None  # such as "priority from low to high"


class PastEvent(msgspec.Struct):
    """One event in a case's history on the page."""

    position: int
    timestamp: datetime
    activity: str | None  # None if the name is no longer known
    lifecycle: str | None
    effects: list[Effect]


def timeline(
    store: Store, monitor: Monitor, case: Case, targets: Collection[str]
) -> tuple[list[PastEvent], list[PastEvent]]:
    """The older events that moved one of these targets' clocks, and the recent events."""
    (record,), vocabulary = CaseTable.of([case]).unpack(), monitor.model.encoder.vocabulary
    known, recent = known_events(record).tolist(), int(record.recent_count)
    stored = store.names([str(step) for _, step, *_ in known])
    effects = defaultdict[int, list[Effect]](list)
    for index, target in enumerate(monitor.sla.targets):
        if target.name in targets:
            for position, effect in _effects(case, record, index, target):
                effects[position].append(effect)

    def name(step: int, text: str | None) -> tuple[str | None, str | None]:
        if step == case.step:
            return case.activity, case.lifecycle or None
        if text is None:  # the table of names is capped
            return vocabulary.names[vocabulary.place(step)], None
        activity, lifecycle = msgspec.json.decode(text, type=tuple[str, str])
        return activity, lifecycle or None

    events = [
        PastEvent(position, to_datetime(time), *name(step, text), effects[position])
        for (time, step, position, *_), text in zip(known, stored, strict=True)
    ]
    return [each for each in events[:-recent] if each.effects], events[-recent:]


def _effects(
    case: Case, record: Record, index: int, target: Target
) -> Iterator[tuple[int, Effect]]:
    milestones = case.list("milestones").tolist()
    first_recent = case.position - int(record.recent_count) + 1
    phases = {position: phase_at(packed, index) for _, _, position, _, packed in milestones}
    # Where older milestones are gone, it is not known what the first one changed.
    before = phases.pop(milestones[0][2]) if is_folded(record) else Phase.WAITING
    for position in sorted({*phases, *range(first_recent, case.position + 1)}):
        if position >= first_recent and Phase.WAITING < before < Phase.STOPPED:
            for change in _changes(case, record, target, position, has_deadline=not index):
                yield position, Effect(target.name, "changed", change)
        if (phase := phases.get(position, before)) != before:
            yield position, Effect(target.name, _kind(before, phase))
        before = phase


def _kind(before: int, after: int) -> EffectKind:
    if after >= Phase.STOPPED:
        return "stopped" if after == Phase.STOPPED else "cancelled"
    if before >= Phase.STOPPED:
        return "reopened"
    if after == Phase.PAUSED:
        return "paused"
    return "resumed" if before == Phase.PAUSED else "started"


def _changes(
    case: Case, record: Record, target: Target, position: int, has_deadline: bool
) -> Iterator[str]:
    """Of what decides the time allowed."""

    def values(name: int) -> tuple[int, ...]:
        places = (note_at(record, name, each) for each in (position - 1, position))
        return tuple(record.notes[at].value if at >= 0 else 0 for at in places)

    for name in target.attributes:
        old, new = map(case.text, values(text_key(name)))
        if old != new:
            yield f"{name} from {old} to {new}" if old else f"{name} to {new}"
    if has_deadline and len(set(values(DEADLINE))) > 1:
        yield "a new deadline was sent"
