"""Brings a stored case under the present rules, and flags the clocks that its state cannot tell."""

import math
from collections import Counter

import numpy as np

from forecase.models.case.state import RECENT_EVENTS, STANDING, TOTAL, Case
from forecase.models.case.timeline import MILESTONE, known_events, with_totals
from forecase.models.sla.clock import (
    FORMAT_1,
    LACKS_ATTRIBUTE,
    LACKS_EVENTS,
    Clock,
    clocks_of,
    update_clocks,
)
from forecase.models.sla.milestones import is_folded, replay_milestones
from forecase.models.sla.targets import Phase, Sla, phase_at

_NEW_TARGET = 1  # as an `activities_key`, which no target has


def adopt_rules(sla: Sla, case: Case) -> bool:
    """Returns whether its status may have changed, which a mere change of format does not do.

    A clock that has stopped keeps its result, unless the new rules stop it at another event.
    """
    stored = {each.target: each for each in clocks_of(case)}
    clocks = [stored.get(each.key, Clock(each.key, _NEW_TARGET)) for each in sla.targets]
    standings = {each[0]: each for each in STANDING.iter_unpack(case.standings)}
    case.rules_key, case.lead = sla.key, 0
    case.standings = b"".join(
        STANDING.pack(*standings.get(each.key, (each.key, 0, 0, 0, 0))) for each in sla.targets
    )
    is_format_1 = clocks[0].activities_key == FORMAT_1
    paused_before, unsure = clocks[0].paused, [False] * len(clocks)
    was_folded = is_folded(case)
    activities = [(each.key, each.activities_key) for each in sla.targets]
    if has_new_activities := [each[:2] for each in stored.values()] != activities:
        events = with_totals(case, known_events(case))
        case.milestones, case.carried = b"", None
        replay_milestones(sla, case, events)
        unsure = _concerned_by_lost_events(sla, case, Counter(each.step for each in events))

    for index, (clock, target) in enumerate(zip(clocks, sla.targets, strict=True)):
        lacks = clock.lacks
        if clock.activities_key != FORMAT_1:
            has_changed = clock.activities_key != target.activities_key
            if (has_changed and unsure[index]) or (has_new_activities and was_folded):
                lacks |= LACKS_EVENTS
            if clock.attributes_key != target.attributes_key:
                lacks |= LACKS_ATTRIBUTE
        clocks[index] = clock._replace(
            lacks=lacks, activities_key=target.activities_key, attributes_key=target.attributes_key
        )
    update_clocks(sla, case, clocks, frozen_until=math.inf, by_past_values=True)

    if not is_format_1:
        return True
    if case.position > RECENT_EVENTS:
        # It kept the sum of its pauses, of which the older ones cannot be found again.
        unseen = paused_before - clocks_of(case)[0].paused
        case.carried = {sla.targets[0].key: (-unseen, unseen)}
        update_clocks(sla, case, clocks, frozen_until=math.inf, by_past_values=True)
    own, *named = clocks_of(case)
    has_moved = abs(np.nan_to_num(own.deadline) - np.nan_to_num(clocks[0].deadline)) > 1e-3
    return bool(named or has_moved or own.phase != Phase.RUNNING)


def _concerned_by_lost_events(sla: Sla, case: Case, known: Counter[int]) -> list[bool]:
    """For each target, whether an event that the state no longer has might have moved its clock."""
    counted = Counter({step: count for step, count, _ in TOTAL.iter_unpack(case.totals)})
    if counted.total() < case.position:
        return [True] * len(sla.targets)
    lost = counted - known
    old_phases = [
        phases
        for _, _, position, phases in MILESTONE.iter_unpack(case.milestones)
        if lost and position <= case.position - RECENT_EVENTS
    ]
    return [
        any(step in names for step in lost for names in (sla.ends, *target.roles))
        # Any event ends a pause.
        or any(phase_at(phases, index) == Phase.PAUSED for phases in old_phases)
        for index, target in enumerate(sla.targets)
    ]
