"""A case's prefix: its last events, capped totals and attributes, whatever the case's length."""

import math

import numpy as np

from forecase.compiled import Record, Records, compiled, inlined
from forecase.config.targets import MAX_ATTRIBUTES
from forecase.models.case.layout import MAX_TOTALS, RECENT_EVENTS
from forecase.models.distribution import Integers


@inlined
def is_repeat(case: Record, event: Record) -> bool:
    for known in case.event_ids[: case.event_ids_count]:  # noqa: SIM110  (Numba has no `any`)
        if known == event.id and known:
            return True
    return False


@inlined
def add_event(case: Record, event: Record) -> None:
    """Put an event in its place. Ties keep their order of arrival."""
    if event.time < case.start or not case.position:
        case.start, case.first_step = event.time, event.step
    is_last = event.time >= case.time or not case.position
    if is_last:
        case.time, case.step = event.time, event.step
        case.activity, case.lifecycle = event.activity, event.lifecycle
        case.resource = event.resource
    _add_to_recent(case, event)
    case.position, case.is_gone = case.position + 1, False
    _count(case, event.step, event.time)
    if event.id or case.event_ids_count:
        if case.event_ids_count == RECENT_EVENTS:
            case.event_ids_count = remove(case.event_ids, RECENT_EVENTS, 0)
        case.event_ids[case.event_ids_count] = event.id
        case.event_ids_count += 1
    is_newest = is_last or math.isnan(case.sent_deadline) or event.time >= case.sent_deadline_at
    if is_newest and not math.isnan(event.deadline):
        case.sent_deadline, case.sent_deadline_at = event.deadline, event.time


@inlined
def find_attribute(case: Record, name: int) -> int:
    """Its place among the case's attributes, or -1."""
    for at in range(case.attributes_count):
        if case.attributes[at].name == name:
            return at
    return -1


@inlined
def set_attribute(case: Record, given: Record) -> bool:
    """Returns whether its value is a new one."""
    at = find_attribute(case, given.name)
    if at < 0:
        if case.attributes_count == MAX_ATTRIBUTES:  # some were kept under earlier rules
            case.attributes_count = remove(case.attributes, MAX_ATTRIBUTES, 0)
        at, case.attributes_count = case.attributes_count, case.attributes_count + 1
    elif case.attributes[at].value == given.value:
        return False
    own = case.attributes[at]
    own.name, own.value, own.match = given.name, given.value, given.match
    return True


@inlined
def remove(items: Records, count: int, place: int) -> int:
    """Take one item out of a list of so many. Returns how many are left."""
    for at in range(place, count - 1):
        items[at] = items[at + 1]
    return count - 1


@compiled
def extend(records: Records, events: Records) -> None:
    """Add events to prefixes, and to nothing else of their cases."""
    for event in events:
        add_event(records[event.case], event)


@compiled
def keep_last_events(records: Records, counts: Integers) -> None:
    """Leave each the prefix that it would have, had only so many of its last events been seen."""
    for row in range(len(records)):
        case = records[row]
        while case.recent_count > counts[row]:
            case.recent_count = remove(case.recent, case.recent_count, 0)
        case.position, case.totals_count = case.recent_count, 0
        case.start, case.first_step = case.recent[0].time, case.recent[0].step
        for each in case.recent[: case.recent_count]:
            _count(case, each.step, each.time)


@inlined
def _add_to_recent(case: Record, event: Record) -> None:
    recent = case.recent
    if case.recent_count == RECENT_EVENTS:
        if event.time < recent[0].time:
            return
        case.recent_count = remove(recent, RECENT_EVENTS, 0)
    at = int(case.recent_count)
    while at and recent[at - 1].time > event.time:
        recent[at] = recent[at - 1]
        at -= 1
    own = recent[at]
    own.time, own.step, own.is_end = event.time, event.step, event.is_end
    own.resource = event.resource_key
    case.recent_count += 1


@inlined
def _count(case: Record, step: np.uint64, time: float) -> None:
    """Update the step's count and latest time. Only a case's first distinct steps have one."""
    for total in case.totals[: case.totals_count]:
        if total.step == step:
            total.count, total.time = min(total.count + 1, 0xFFFF), max(total.time, time)
            return
    if case.totals_count < MAX_TOTALS:
        total = case.totals[case.totals_count]
        total.step, total.count, total.time = step, 1, time
        case.totals_count += 1
