"""Each target's SLA clock, as a fixed-width record in the case's state.

A record changes only when its clock starts, pauses or stops, or when the time allowed changes.
For every other event, `status.py` reads the records of a whole batch as one array.
"""

import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecase.models.case.state import Case
from forecase.models.case.timeline import DEADLINE, MILESTONE, value_at
from forecase.models.sla.milestones import is_folded
from forecase.models.sla.targets import Phase, Sla, Target, phase_at

# Where the deadline comes from. With none, `default` gets a typical one, and others do not apply.
NO_DEADLINE, BY_SLA, SENT = range(3)
# Why a clock cannot be trusted after a change of rules, until its case is seeded.
LACKS_EVENTS, LACKS_ATTRIBUTE = 1, 2
# The `activities_key` of a case from state format 1, which kept no clocks.
FORMAT_1 = 0


class Clock(NamedTuple):
    """Durations are working seconds up to `since`, when the phase began."""

    target: int = 0
    activities_key: int = 0
    attributes_key: int = 0
    phase: int = Phase.WAITING
    source: int = NO_DEADLINE
    lacks: int = 0
    since: float = 0.0
    used: float = 0.0
    paused: float = 0.0
    allowed: float = math.nan
    deadline: float = math.nan  # if the clock runs from `since` on
    # The last time at which it is not yet late: after a deadline at closing time, the next opening.
    expires: float = math.inf


CLOCK = struct.Struct("<IIIBBBdddddd")
CLOCK_DTYPE = np.dtype(
    [(name, f"<{code}") for name, code in zip(Clock._fields, CLOCK.format[1:], strict=True)]
)
ClockArray = NDArray[Any]
_SOURCE, _LACKS = map(Clock._fields.index, ("source", "lacks"))


def clock_array(cases: Sequence[Case], targets: int) -> ClockArray:
    """[cases, targets] records."""
    packed = b"".join([case.clocks for case in cases])
    return np.frombuffer(packed, CLOCK_DTYPE).reshape(len(cases), targets)


def clocks_of(case: Case) -> list[Clock]:
    return list(map(Clock._make, CLOCK.iter_unpack(case.clocks)))


def new_clock(target: Target) -> Clock:
    return Clock(target.key, target.activities_key, target.attributes_key)


def update_clocks(
    sla: Sla, case: Case, clocks: Iterable[Clock], frozen_until: float, by_past_values: bool
) -> None:
    """Work the records out from the milestones. `clocks` are the ones that the case had.

    A clock that had stopped by `frozen_until` keeps its result. Any other that has stopped is
    judged by the values that the case had then, which are its present ones unless `by_past_values`.
    """
    milestones = list(MILESTONE.iter_unpack(case.milestones))
    records: list[tuple[float, ...]] = []
    for index, (target, old) in enumerate(zip(sla.targets, clocks, strict=True)):
        changes, phase, position = [], Phase.WAITING, 0
        for time, _, at, phases in milestones:
            if (new := phase_at(phases, index)) != phase:
                changes.append((time, new))
                phase, position = new, at
        attributes, sent = case.attributes or {}, None if index else case.sent_deadline
        lacks = old.lacks
        if lacks and all(name in attributes for name in target.attributes):
            lacks &= ~LACKS_ATTRIBUTE
        if not changes:
            records.append(Clock(*old[:3], lacks=lacks))
            continue
        since = changes[-1][0]
        if phase >= Phase.STOPPED:
            is_same_stop = since == old.since or (len(changes) == 1 and is_folded(case))
            if phase == old.phase and is_same_stop and old.since <= frozen_until:
                records.append(old)
                continue
            if by_past_values:
                attributes, sent = _terms_at(case, position, sent)
        carried = case.carried.get(target.key, (0.0, 0.0)) if case.carried else (0.0, 0.0)
        source, *times = _measure(target, changes, target.allowed(attributes), sent, *carried)
        records.append((*old[:3], phase, source, lacks, since, *times))
    case.clocks = b"".join([CLOCK.pack(*each) for each in records])
    case.needs_seeding = any(each[_LACKS] and each[_SOURCE] != SENT for each in records)


def _terms_at(case: Case, position: int, sent: float | None) -> tuple[dict[str, str], float | None]:
    """The attributes and the sent deadline as they were at an event."""
    now = case.attributes or {}
    then = {name: value_at(case, name, position, value) for name, value in now.items()}
    deadline = "" if sent is None else value_at(case, DEADLINE, position, repr(sent))
    return then, float(deadline) if deadline else None


def _measure(
    target: Target,
    changes: Sequence[tuple[float, Phase]],
    allowed: float,
    sent: float | None,
    used: float,
    paused: float,
) -> tuple[int, float, float, float, float, float]:
    """The source, and a record's fields from `used` on."""
    calendar, (since, phase) = target.calendar, changes[0]
    ran_out = None  # when the clock last ran from, and what was left then
    for time, following in changes[1:]:
        if phase == Phase.RUNNING:
            before, used = used, used + calendar.between(since, time)
            if ran_out is None and used > allowed:
                ran_out = since, allowed - before
        elif phase == Phase.PAUSED:
            paused += calendar.between(since, time)
        since, phase = time, following
    if sent is not None:
        return SENT, used, paused, math.nan, sent, sent
    if math.isnan(allowed):
        return NO_DEADLINE, used, paused, allowed, math.nan, math.inf
    start, left = ran_out or (since, allowed - used)
    can_expire = ran_out or phase == Phase.RUNNING or left < 0
    expires = calendar.after(start, left, latest=True) if can_expire else math.inf
    return BY_SLA, used, paused, allowed, calendar.after(start, left), expires
