"""The moves (directly-follows pairs) that an event adds to its case, for the process map."""

from bisect import bisect_right

from forecase.events.event import Event
from forecase.models.case.hashing import step_key
from forecase.models.case.state import RECENT, Case

START = 0  # in place of the step before a case's first

# The step and time that it leaves, the step and time that it reaches, the case's attributes while
# it waited, and 1, or -1 to take back a move that a delayed event has split.
Move = tuple[int, float, int, float, dict[str, str] | None, int]


def delayed_moves(case: Case, event: Event) -> list[Move]:
    """For an event that belongs before the case's last one, and has not been added yet."""
    if case.ended_at is not None and event.time >= case.ended_at:
        return []
    known, own = list(RECENT.iter_unpack(case.recent)), step_key(event.activity, event.lifecycle)
    at = bisect_right(known, event.time, key=lambda each: each[0])
    if not at and len(known) < case.position:
        return []  # its neighbours are no longer kept
    reached, later, _ = known[at]
    left, earlier, _ = known[at - 1] if at else (reached, START, 0)
    return [
        (earlier, left, later, reached, case.attributes, -1),
        (earlier, min(left, event.time), own, event.time, case.attributes, 1),
        (own, event.time, later, reached, case.attributes, 1),
    ]
