"""Counterfactual cases: a case as it would stand had some things about it been usual.

Each is an ordinary state, so it goes through the same encoder and forecaster as the real one.
"""

import math

import numpy as np

from forecase.compiled import Bytes, Record, Records, compiled, inlined, record_type
from forecase.models.case.hashing import resource_key, text_key
from forecase.models.case.layout import CASE, FOR_MODEL, RECENT_EVENTS
from forecase.models.case.packing import pack, unpack
from forecase.models.case.prefix import find_attribute, remove
from forecase.models.case.table import CaseTable
from forecase.models.distribution import Floats, Integers
from forecase.models.features.attributes import USUAL
from forecase.models.sla.business_calendar import after, between
from forecase.models.sla.clock import BY_SLA
from forecase.models.sla.status import Readings
from forecase.models.sla.targets import Phase, SlaTable, phase_at

# No model knows it, and each has learned to take such a resource for an average one.
_ANY_RESOURCE, _ANY_VALUE = resource_key(USUAL), text_key(USUAL)
# Wait 0 is all the time before the first recent event, wait N leads to event N, and the last one
# is the present silence.
_WAITS = RECENT_EVENTS + 1

# A case's waits, as one target's clock counted them.
HISTORY = record_type(
    ("start", "i8"),  # of its packed state
    ("target", "i8"),
    ("is_agreed", "?"),  # so its calendar and its pauses count
    ("is_late", "?"),
    ("as_of", "f8"),
    ("used", "f8"),
    ("allowed", "f8"),
    ("waits", "i8"),
    ("times", "f8", (_WAITS + 1,)),  # around the waits
    ("runs", "i1", (_WAITS,)),
)
# One way in which a case differs from a usual one, and what would make it usual.
DEVIATION = record_type(
    ("history", "i8"),
    ("kind", "i8"),
    ("cuts", "f8", (_WAITS,)),  # seconds to take out of each wait
    ("first_dropped", "i8"),  # a range of places among the recent events
    ("last_dropped", "i8"),
    ("attribute", "i8"),
    ("hides_assignee", "?"),
    ("more_allowed", "f8"),
    # For its text: the steps that it is about, and its own amount beside the usual one.
    ("step", "i8"),
    ("next_step", "i8"),
    ("amount", "f8"),
    ("usual", "f8"),
)
# A history, and the range of its deviations that are made usual, but for one that may be `kept`.
CHANGE = record_type(("history", "i8"), ("first", "i8"), ("last", "i8"), ("kept", "i8"))


def histories_of(states: CaseTable, as_of: Floats, targets: Integers, clocks: Readings) -> Records:
    """Their waits are left to `read_waits`."""
    histories, own = np.zeros(len(states), HISTORY), (np.arange(len(states)), targets)
    histories["start"], histories["target"], histories["as_of"] = states.starts, targets, as_of
    histories["is_agreed"] = clocks.source[own] == BY_SLA
    for name in ("is_late", "used", "allowed"):
        histories[name] = getattr(clocks, name)[own]
    return histories


@inlined
def read_waits(case: Record, past: Record) -> None:
    past.waits, past.times[0] = case.recent_count + 1, case.start
    for at in range(case.recent_count):
        past.times[at + 1] = case.recent[at].time
    past.times[past.waits] = past.as_of
    for wait in range(past.waits):
        past.runs[wait] = not past.is_agreed
    for milestone in case.milestones[: case.milestones_count * past.is_agreed]:
        for wait in range(
            max(milestone.position - case.position + case.recent_count, 1), past.waits
        ):
            past.runs[wait] = phase_at(milestone.phases, past.target) == Phase.RUNNING


@inlined
def counted(sla: SlaTable, past: Record, wait: int, seconds: float) -> float:
    """How much the clock counted of a wait's last seconds."""
    target, times = sla.targets[past.target], past.times
    hours = sla.hours[target.first_span : target.last_span * past.is_agreed]
    if wait:
        return between(hours, times[wait + 1] - seconds, times[wait + 1]) * past.runs[wait]
    # Those events are no longer known, so the time that they used is spread evenly.
    later = 0.0
    for at in range(1, past.waits):
        later += between(hours, times[at], times[at + 1]) * past.runs[at]
    return max(past.used - later, 0) * seconds / max(times[1] - times[0], 1e-9)


def made_usual(
    sla: SlaTable, states: CaseTable, histories: Records, deviations: Records, changes: Records
) -> tuple[CaseTable, Floats, Floats]:
    """For each change: the state, the time of its check, and its deadline, or NaN if passed."""
    packed = np.empty(len(changes) * CASE.itemsize, np.uint8)
    bounds = np.zeros(len(changes) + 1, int)
    as_of, deadlines = np.empty((2, len(changes)))
    room = np.empty(1, CASE), np.empty(_WAITS + 1)
    given = states.packed, histories, deviations, changes
    _make_usual(sla, *given, *room, packed, bounds, as_of, deadlines)
    states.texts.add(USUAL)
    return CaseTable(packed, bounds[:-1], states.texts), as_of, deadlines


@compiled
def _make_usual(
    sla: SlaTable,
    states: Bytes,
    histories: Records,
    deviations: Records,
    changes: Records,
    room: Records,
    cuts: Floats,
    packed: Bytes,
    bounds: Integers,
    as_of: Floats,
    deadlines: Floats,
) -> None:
    for row, change in enumerate(changes):
        past, case = histories[change.history], room[0]
        unpack(states, past.start, room, 0)
        left, dropped = past.allowed - past.used, (0, 0)
        for wait in range(past.waits):
            cuts[wait] = 0
        for at in range(change.first, change.last):
            if at != change.kept:
                each = deviations[at]
                for wait in range(past.waits):
                    cuts[wait] += each.cuts[wait]
                left += each.more_allowed
                dropped = (each.first_dropped, each.last_dropped) if each.last_dropped else dropped
                _hide(case, each)
        for wait in range(past.waits):
            left += counted(sla, past, wait, cuts[wait]) if cuts[wait] else 0.0
        as_of[row], target = past.as_of - cuts[past.waits - 1], sla.targets[past.target]
        hours = sla.hours[target.first_span : target.last_span * past.is_agreed]
        deadlines[row] = after(hours, as_of[row], left, False) if left >= 0 else math.nan
        _shorten(case, past, cuts)
        for at in range(dropped[1] - 1, dropped[0] - 1, -1):
            _drop(case, at)
        bounds[row + 1] = pack(room, 0, FOR_MODEL, packed, bounds[row])


@inlined
def _hide(case: Record, deviation: Record) -> None:
    if deviation.attribute:
        case.attributes[find_attribute(case, deviation.attribute)].value = _ANY_VALUE
    if deviation.hides_assignee:
        assignee = case.recent[case.recent_count - 1].resource
        for event in case.recent[: case.recent_count]:
            if event.resource == assignee:
                event.resource = _ANY_RESOURCE


@inlined
def _shorten(case: Record, past: Record, cuts: Floats) -> None:
    """The last event keeps its time, and so its hour and weekday. Earlier ones move up."""
    old, shifts, last = past.times, cuts, past.waits - 1
    shifts[last] = 0
    for at in range(last - 1, -1, -1):
        shifts[at] += shifts[at + 1]
    case.start += shifts[0]
    for at in range(last):
        case.recent[at].time += shifts[at + 1]
    for total in case.totals[: case.totals_count]:
        at = last
        while at and old[at] > total.time:
            at -= 1
        is_between = at < last and total.time > old[at]
        share = (total.time - old[at]) / (old[at + 1] - old[at]) if is_between else 0.0
        total.time += shifts[at] + share * (shifts[min(at + 1, last)] - shifts[at])


@inlined
def _drop(case: Record, place: int) -> None:
    for at in range(case.totals_count):
        total = case.totals[at]
        if total.step == case.recent[place].step:
            total.count -= 1
            if not total.count:
                case.totals_count = remove(case.totals, case.totals_count, at)
            break
    case.recent_count = remove(case.recent, case.recent_count, place)
    case.position -= 1
