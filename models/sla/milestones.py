"""Runs a case's events through its targets' phases, and keeps those events that changed one."""

import math

from forecase.compiled import Record, Records, compiled, inlined
from forecase.models.case.layout import MAX_MILESTONES
from forecase.models.case.prefix import remove
from forecase.models.sla.business_calendar import between
from forecase.models.sla.targets import CASE, Phase, SlaTable, next_phases, phase_at


@inlined
def pass_event(sla: SlaTable, case: Record, entry: Record) -> bool:
    """For the next entry of the timeline. Returns whether it is a milestone."""
    entry.phases = next_phases(sla, case.phases, entry.step, entry.is_end)
    if entry.phases == case.phases:
        return False
    case.phases = entry.phases
    case.ended_at = entry.time if phase_at(entry.phases, CASE) == Phase.STOPPED else math.nan
    if case.milestones_count == MAX_MILESTONES:
        _fold_oldest(sla, case)
    case.milestones[case.milestones_count] = entry
    case.milestones_count += 1
    return True


@inlined
def is_folded(case: Record) -> bool:
    """Whether its oldest milestones are gone, and only their durations are `carried`."""
    return case.milestones_count > 0 and case.milestones[0].position > 1


@compiled
def replay_milestones(sla: SlaTable, case: Record, entries: Records) -> None:
    """Find them anew among these entries, from the first milestone on if the case is folded."""
    at, oldest = 0, case.milestones[0]
    if is_folded(case):
        while entries[at].time != oldest.time or entries[at].step != oldest.step:
            at += 1
        oldest.position, at = entries[at].position, at + 1
        case.milestones_count, case.phases = 1, oldest.phases
    else:
        case.milestones_count = case.phases = 0
    for entry in entries[at:]:
        pass_event(sla, case, entry)


@inlined
def _fold_oldest(sla: SlaTable, case: Record) -> None:
    oldest, following = case.milestones[0], case.milestones[1]
    for index, target in enumerate(sla.targets):
        hours = sla.hours[target.first_span : target.last_span]
        seconds, phase = between(hours, oldest.time, following.time), phase_at(oldest.phases, index)
        carried = case.carried[index]
        if index >= case.carried_count:
            carried.used = carried.paused = 0.0
        carried.used += seconds * (phase == Phase.RUNNING)
        carried.paused += seconds * (phase == Phase.PAUSED)
    case.carried_count = len(sla.targets)
    case.milestones_count = remove(case.milestones, MAX_MILESTONES, 0)
