"""Brings a stored case under the present rules, and flags the clocks that its state cannot tell."""

import math
from bisect import bisect_left
from collections import Counter

import numpy as np

from forecase.compiled import Record, Records
from forecase.models.case.layout import MILESTONE, RECENT_EVENTS
from forecase.models.case.timeline import known_events
from forecase.models.sla.clock import (
    FORMAT_1,
    LACKS_ATTRIBUTE,
    LACKS_EVENTS,
    reset_clocks,
    start_standings,
    update_clocks,
)
from forecase.models.sla.milestones import is_folded, replay_milestones
from forecase.models.sla.targets import Phase, Sla, phase_at

_NEW_TARGET = 1  # as an `activities_key`, which no target has


def adopt_rules(sla: Sla, case: Record) -> bool:
    """Returns whether its status may have changed, which a mere change of format does not do.

    A clock that has stopped keeps its result, unless the new rules stop it at another event.
    """
    stored = case.clocks[: case.clocks_count].copy()
    standings = case.standings[: case.standings_count].copy()
    reset_clocks(sla.table, case)
    start_standings(sla.table, case)
    case.lead, clocks = 0, case.clocks[: case.clocks_count]
    clocks["activities_key"], clocks["attributes_key"] = _NEW_TARGET, 0
    places = {each.key: index for index, each in enumerate(sla.targets)}
    for clock, standing in zip(stored, standings, strict=True):
        if (index := places.get(clock.target)) is not None:
            clocks[index], case.standings[index] = clock, standing

    before, unsure, was_folded = clocks[0].copy(), [False] * len(clocks), is_folded(case)
    activities = [(each.key, each.activities_key) for each in sla.targets]
    if has_new_activities := stored[["target", "activities_key"]].tolist() != activities:
        events = _with_totals(case)
        case.milestones_count = case.carried_count = 0
        replay_milestones(sla.table, case, events)
        unsure = _concerned_by_lost_events(sla, case, Counter(events["step"].tolist()))

    for clock, target, is_unsure in zip(clocks, sla.targets, unsure, strict=True):
        if clock.activities_key != FORMAT_1:
            has_changed = clock.activities_key != target.activities_key
            if (has_changed and is_unsure) or (has_new_activities and was_folded):
                clock.lacks |= LACKS_EVENTS
            if clock.attributes_key != target.attributes_key:
                clock.lacks |= LACKS_ATTRIBUTE
        clock.activities_key, clock.attributes_key = target.activities_key, target.attributes_key
    update_clocks(sla.table, case, math.inf, True)

    if before["activities_key"] != FORMAT_1:
        return True
    if case.position > RECENT_EVENTS:
        # It kept the sum of its pauses, of which the older ones cannot be found again.
        unseen = before["paused"] - clocks[0].paused
        case.carried[0], case.carried_count = (-unseen, unseen), 1
        clocks[0].phase = Phase.WAITING  # or a clock that has stopped would keep its figures
        update_clocks(sla.table, case, math.inf, True)
    has_moved = abs(np.nan_to_num(clocks[0].deadline) - np.nan_to_num(before["deadline"])) > 1e-3
    return bool(len(clocks) > 1 or has_moved or clocks[0].phase != Phase.RUNNING)


def _with_totals(case: Record) -> Records:
    """The known events, the first, and each step's latest, whose position can only be estimated."""
    events = known_events(case).tolist()
    if events[0][2] > 1:
        events.insert(0, (case.start, case.first_step, 1, False, 0))
    for step, _, time in case.totals[: case.totals_count].tolist():
        if not any(each[:2] == (time, step) for each in events):
            at = bisect_left(events, time, lo=1, key=lambda each: each[0])
            events.insert(at, (time, step, events[at - 1][2] + 1, False, 0))
    return np.array(events, MILESTONE)


def _concerned_by_lost_events(sla: Sla, case: Record, known: Counter[int]) -> list[bool]:
    """For each target, whether an event that the state no longer has might have moved its clock."""
    counted = Counter({step: n for step, n, _ in case.totals[: case.totals_count].tolist()})
    if counted.total() < case.position:
        return [True] * len(sla.targets)
    lost = counted - known
    old_phases = [
        int(each.phases)
        for each in case.milestones[: case.milestones_count]
        if lost and each.position <= case.position - RECENT_EVENTS
    ]
    return [
        any(step in names for step in lost for names in (sla.ends, *target.roles))
        # Any event ends a pause.
        or any(phase_at(phases, index) == Phase.PAUSED for phases in old_phases)
        for index, target in enumerate(sla.targets)
    ]
