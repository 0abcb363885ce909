"""The events that a case's state still knows of, from which its SLA clocks can be run again.

Those are the recent ones, and the milestones: older events that started, paused or stopped a clock.
A position is an event's place in its case by time, from 1.
"""

import struct
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from forecase.models.case.state import RECENT, RECENT_EVENTS, TOTAL, Case

MILESTONE = struct.Struct("<dQII")  # an `Entry`, and the packed phases after it
MAX_MILESTONES = 32
MAX_SENT_VALUES = 24

# Names under which an event's own fields are noted in `Case.sent`, beside attributes.
END, DEADLINE = "\0end", "\0deadline"


class Entry(NamedTuple):
    """One event of a case's timeline."""

    time: float
    step: int
    position: int


def known_events(case: Case) -> list[Entry]:
    first = case.position - len(case.recent) // RECENT.size + 1
    older = (Entry(*each[:3]) for each in MILESTONE.iter_unpack(case.milestones))
    recent = enumerate(RECENT.iter_unpack(case.recent), first)
    return [
        *(each for each in older if each.position < first),
        *(Entry(time, step, position) for position, (time, step, _) in recent),
    ]


def with_totals(case: Case, events: list[Entry]) -> list[Entry]:
    """Add the first event, and each step's latest one, whose position can only be estimated."""
    events = list(events)
    if events[0].position > 1:
        events.insert(0, Entry(case.start, case.first_step, 1))
    for step, _, time in TOTAL.iter_unpack(case.totals):
        if not any(each[:2] == (time, step) for each in events):
            at = bisect_left(events, time, lo=1, key=lambda each: each.time)
            events.insert(at, Entry(time, step, events[at - 1].position + 1))
    return events


def insert_late(case: Case, events: list[Entry], time: float, step: int) -> int:
    """Put a late event among the known ones, renumber those after it, and return its position."""
    at = bisect_right(events, time, key=lambda each: each.time)
    position = events[at - 1].position + 1 if at else 1
    later = (each._replace(position=each.position + 1) for each in events[at:])
    events[at:] = [Entry(time, step, position), *later]
    case.sent = case.sent and {
        key: tuple(each + (each >= position) for each in positions)
        for key, positions in case.sent.items()
    }
    return position


def note_value(case: Case, name: str, value: str, position: int) -> None:
    """Remember that an event carried a value, since a clock that stops keeps the one it had."""
    key, sent = f"{name}={value}", dict(case.sent or ())
    first, *others = sorted({*sent.get(key, ()), position})
    sent[key] = (first, *others[-RECENT_EVENTS - 1 :])
    if len(sent) > MAX_SENT_VALUES:
        del sent[min(sent, key=lambda each: sent[each][-1])]
    case.sent = sent


def value_at(case: Case, name: str, position: int, otherwise: str = "") -> str:
    """As of an event: "" if none had come by then, or `otherwise` if none was ever noted."""
    prefix = f"{name}="
    noted = [
        (each, key.removeprefix(prefix))
        for key, positions in (case.sent or {}).items()
        if key.startswith(prefix)
        for each in positions
    ]
    by_then = (each for each in noted if each[0] <= position)
    return max(by_then, default=(0, "" if noted else otherwise))[1]


def flagged_as_end(case: Case) -> tuple[int, ...]:
    """The positions of the events that said `end: true`."""
    return (case.sent or {}).get(f"{END}=", ())
