"""Each target's SLA clock, as a fixed-width record in the case's state.

A record changes only when its clock starts, pauses or stops, or when the time allowed changes.
For every other event, `status.py` reads the records of a whole batch as one array.
"""

import math

import numpy as np

from forecase.compiled import Record, Records, compiled, inlined
from forecase.models.case.layout import CLOCK
from forecase.models.case.prefix import find_attribute
from forecase.models.case.timeline import DEADLINE, note_at
from forecase.models.sla.business_calendar import after, between
from forecase.models.sla.milestones import is_folded
from forecase.models.sla.targets import Phase, SlaTable, phase_at

# Where the deadline comes from. With none, `default` gets a typical one, and others do not apply.
NO_DEADLINE, BY_SLA, SENT = range(3)
# Why a clock cannot be trusted after a change of rules, until its case is seeded.
LACKS_EVENTS, LACKS_ATTRIBUTE = 1, 2
# The `activities_key` of a case from state format 1, which kept no clocks.
FORMAT_1 = 0
# In place of an event's position: the values that the case has now.
_NOW = 0

NEW_CLOCK = np.zeros(1, CLOCK)
NEW_CLOCK[["allowed", "deadline", "expires"]] = math.nan, math.nan, math.inf


@inlined
def reset_clocks(sla: SlaTable, case: Record) -> None:
    case.rules_key, case.clocks_count = sla.key, len(sla.targets)
    for index, target in enumerate(sla.targets):
        case.clocks[index] = NEW_CLOCK[0]
        _set_keys(case.clocks[index], target)


@inlined
def start_standings(sla: SlaTable, case: Record) -> None:
    case.standings_count = len(sla.targets)
    for index, target in enumerate(sla.targets):
        own = case.standings[index]
        own.status = own.level = own.alerted = own.risk = 0
        own.target, own.notice = target.key, math.nan


@compiled
def update_clocks(sla: SlaTable, case: Record, frozen_until: float, by_past_values: bool) -> None:
    """Work the records out from the milestones.

    A clock that had stopped by `frozen_until` keeps its result. Any other that has stopped is
    judged by the values that the case had then, which are its present ones unless `by_past_values`.
    """
    case.needs_seeding = False
    for index in range(len(sla.targets)):
        clock = case.clocks[index]
        _update_clock(sla, case, index, frozen_until, by_past_values)
        case.needs_seeding |= clock.lacks != 0 and clock.source != SENT


@inlined
def _update_clock(
    sla: SlaTable, case: Record, index: int, frozen_until: float, by_past_values: bool
) -> None:
    target, clock = sla.targets[index], case.clocks[index]
    changes, phase, since, position = 0, 0, 0.0, _NOW
    for milestone in case.milestones[: case.milestones_count]:
        new = phase_at(milestone.phases, index)
        if new != phase:
            changes, phase, since, position = changes + 1, new, milestone.time, milestone.position
    if phase >= Phase.STOPPED:
        is_same_stop = since == clock.since or (changes == 1 and is_folded(case))
        if phase == clock.phase and is_same_stop and clock.since <= frozen_until:
            return
    conditions = sla.conditions[target.first_condition : target.last_condition]
    lacks = clock.lacks & ~(LACKS_ATTRIBUTE * _has_attributes(case, target, conditions))
    case.clocks[index] = NEW_CLOCK[0]
    _set_keys(clock, target)
    clock.lacks, clock.phase, clock.since = lacks, phase, since
    if not changes:
        return

    position = position if by_past_values and phase >= Phase.STOPPED else _NOW
    clock.applies = _applies(case, conditions, position)
    if clock.applies:
        clock.allowed, value = target.allowed, _match_at(case, target.by, position)
        for named in sla.allowances[target.first_allowance : target.last_allowance]:
            if named.match == value:
                clock.allowed = named.allowed
    _measure(sla.hours[target.first_span : target.last_span], case, index)
    sent = _sent_deadline_at(case, position)
    if not index and not math.isnan(sent):
        clock.source, clock.allowed, clock.deadline, clock.expires = SENT, math.nan, sent, sent


@inlined
def _measure(hours: Records, case: Record, index: int) -> None:
    """Add up the time that the clock has run and been paused, and find when its time is up."""
    clock, phase, since = case.clocks[index], 0, 0.0
    if index < case.carried_count:
        clock.used, clock.paused = case.carried[index].used, case.carried[index].paused
    start, left = math.nan, 0.0  # once it has run out: when it last ran from, and what was left
    for milestone in case.milestones[: case.milestones_count]:
        following = phase_at(milestone.phases, index)
        if following == phase:
            continue
        if phase == Phase.RUNNING:
            before, clock.used = clock.used, clock.used + between(hours, since, milestone.time)
            if math.isnan(start) and clock.used > clock.allowed:
                start, left = since, clock.allowed - before
        elif phase == Phase.PAUSED:
            clock.paused += between(hours, since, milestone.time)
        since, phase = milestone.time, following
    if math.isnan(clock.allowed):
        return
    has_run_out = not math.isnan(start)
    if not has_run_out:
        start, left = since, clock.allowed - clock.used
    clock.source, clock.deadline = BY_SLA, after(hours, start, left, False)
    if has_run_out or phase == Phase.RUNNING or left < 0:
        clock.expires = after(hours, start, left, True)


@inlined
def _set_keys(clock: Record, target: Record) -> None:
    clock.target, clock.activities_key = target.key, target.activities_key
    clock.attributes_key = target.attributes_key


@inlined
def _has_attributes(case: Record, target: Record, conditions: Records) -> bool:
    for each in conditions:
        if find_attribute(case, each.name) < 0:
            return False
    return not target.by or find_attribute(case, target.by) >= 0


@inlined
def _applies(case: Record, conditions: Records, position: int) -> bool:
    """Each attribute must have one of the values that are named for it."""
    for each in conditions:
        value, is_named = _match_at(case, each.name, position), False
        for other in conditions:
            is_named |= other.name == each.name and other.match == value
        if not is_named:
            return False
    return True


@inlined
def _match_at(case: Record, name: int, position: int) -> int:
    """How rules compare an attribute as of an event. One that was never noted has not changed."""
    at = find_attribute(case, name)
    if at < 0:
        return 0
    if position == _NOW or note_at(case, name, case.position) < 0:
        return int(case.attributes[at].match)
    at = note_at(case, name, position)
    return int(case.notes[at].match) if at >= 0 else 0


@inlined
def _sent_deadline_at(case: Record, position: int) -> float:
    if position == _NOW or note_at(case, DEADLINE, case.position) < 0:
        return case.sent_deadline
    at = note_at(case, DEADLINE, position)
    return np.int64(case.notes[at].value).view(np.float64) if at >= 0 else math.nan
