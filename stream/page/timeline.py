"""A case's events as its page shows them, each with what it did to the SLA clocks."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Literal

import msgspec

from forecase.events.event import to_datetime
from forecase.models.case.state import RECENT, Case
from forecase.models.case.timeline import DEADLINE, MILESTONE, known_events, value_at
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
    known, vocabulary = known_events(case), monitor.model.encoder.vocabulary
    stored, recent = (
        store.names([str(each.step) for each in known]),
        len(case.recent) // RECENT.size,
    )
    effects = defaultdict[int, list[Effect]](list)
    for index, target in enumerate(monitor.sla.targets):
        if target.name in targets:
            for position, effect in _effects(case, index, target, case.position - recent + 1):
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
        for (time, step, position), text in zip(known, stored, strict=True)
    ]
    return [each for each in events[:-recent] if each.effects], events[-recent:]


def _effects(
    case: Case, index: int, target: Target, first_recent: int
) -> Iterator[tuple[int, Effect]]:
    milestones = list(MILESTONE.iter_unpack(case.milestones))
    phases = {position: phase_at(packed, index) for _, _, position, packed in milestones}
    # Where older milestones are gone, it is not known what the first one changed.
    before = phases.pop(milestones[0][2]) if is_folded(case) else Phase.WAITING
    for position in sorted({*phases, *range(first_recent, case.position + 1)}):
        if position >= first_recent and Phase.WAITING < before < Phase.STOPPED:
            for change in _changes(case, target, position, has_deadline=not index):
                yield position, Effect(target.name, "changed", change)
        if (phase := phases.get(position, before)) != before:
            yield position, Effect(target.name, _kind(before, phase))
        before = phase


def _kind(before: Phase, after: Phase) -> EffectKind:
    if after >= Phase.STOPPED:
        return "stopped" if after == Phase.STOPPED else "cancelled"
    if before >= Phase.STOPPED:
        return "reopened"
    if after == Phase.PAUSED:
        return "paused"
    return "resumed" if before == Phase.PAUSED else "started"


def _changes(case: Case, target: Target, position: int, has_deadline: bool) -> Iterator[str]:
    """Of what decides the time allowed."""
    for name in (*target.attributes, *[DEADLINE] * has_deadline):
        old, new = value_at(case, name, position - 1), value_at(case, name, position)
        if old != new and name == DEADLINE:
            yield "a new deadline was sent"
        elif old != new:
            yield f"{name} from {old} to {new}" if old else f"{name} to {new}"
