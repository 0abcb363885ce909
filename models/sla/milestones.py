"""Runs a case's events through its targets' phases, and keeps those events that changed one."""

from forecase.models.case.state import Case
from forecase.models.case.timeline import MAX_MILESTONES, MILESTONE, Entry, flagged_as_end
from forecase.models.sla.targets import CASE, Phase, Sla, phase_at


def add_milestone(sla: Sla, case: Case, event: tuple[float, int, int], phases: int) -> None:
    """`event` is an `Entry`, and `phases` are the ones that it leads to."""
    case.ended_at = event[0] if phase_at(phases, CASE) == Phase.STOPPED else None
    case.milestones, case.phases = case.milestones + MILESTONE.pack(*event, phases), phases
    if len(case.milestones) > MAX_MILESTONES * MILESTONE.size:
        _fold_oldest(sla, case)


def is_folded(case: Case) -> bool:
    """Whether its oldest milestones are gone, and only their durations are `carried`."""
    return bool(case.milestones) and MILESTONE.unpack_from(case.milestones)[2] > 1


def replay_milestones(sla: Sla, case: Case, events: list[Entry]) -> None:
    """Find them anew among these events, from the first milestone on if the case is folded."""
    if is_folded(case):
        time, step, _, case.phases = MILESTONE.unpack_from(case.milestones)
        at = [each[:2] for each in events].index((time, step))
        case.milestones, events = MILESTONE.pack(*events[at], case.phases), events[at + 1 :]
    else:
        case.milestones, case.phases = b"", 0
    ends = flagged_as_end(case)
    for event in events:
        phases = sla.next_phases(case.phases, event.step, event.position in ends)
        if phases != case.phases:
            add_milestone(sla, case, event, phases)


def _fold_oldest(sla: Sla, case: Case) -> None:
    start, _, _, phases = MILESTONE.unpack_from(case.milestones)
    case.milestones, carried = case.milestones[MILESTONE.size :], dict(case.carried or ())
    end = MILESTONE.unpack_from(case.milestones)[0]
    for index, target in enumerate(sla.targets):
        seconds, phase = target.calendar.between(start, end), phase_at(phases, index)
        used, paused = carried.get(target.key, (0.0, 0.0))
        carried[target.key] = (
            used + seconds * (phase == Phase.RUNNING),
            paused + seconds * (phase == Phase.PAUSED),
        )
    case.carried = carried
