"""What `forecase sync` adds to an export's events. The names are on the topic and in archives."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from forecase.events.event import LATEST, Event
from forecase.times import CLOCK_SKEW

# Notices, which travel as activities but are no step of a case. A case has left an export of open
# cases, so that it has ended in an unknown way; it is in one again; a whole export has been sent.
GONE, BACK, EXPORTED = "forecase:gone", "forecase:back", "forecase:exported"
NOTICES = frozenset([GONE, BACK, EXPORTED])

# An attribute that says whether an event is the last of its case in one run of `sync`.
SYNCED, MORE, LAST = "forecase:sync", "more", "last"


class Export(NamedTuple):
    """An export whose events are all on the topic."""

    time: float  # it shows all that had happened by then
    next_due: float  # by the wall clock

    def notice(self) -> Event:
        return Event(EXPORTED, EXPORTED, self.time, deadline=self.next_due)


def newest_export(events: Iterable[Event], now: float) -> Export | None:
    """By the notices among these events. One from the future would outlast all that follow it."""
    notices = [each for each in events if each.activity == EXPORTED]
    exports = (Export(each.time, each.deadline or LATEST) for each in notices)
    return max((each for each in exports if each.time <= now + CLOCK_SKEW), default=None)


def without_notices(events: Sequence[Event]) -> list[Event]:
    """For learning. A case that has gone says on its last event until when it was seen open.

    Events come in time order.
    """
    gone = {each.case_id: each for each in events if each.activity in NOTICES}
    kept = [each for each in events if each.activity not in NOTICES]
    last = {each.case_id: at for at, each in enumerate(kept) if each.case_id in gone}
    for case_id, at in last.items():
        event, notice = kept[at], gone[case_id]
        if notice.activity == GONE and notice.time >= event.time:
            kept[at] = replace(event, attributes=(event.attributes or {}) | {GONE: notice.time})
    return kept


def last_seen_open(event: Event) -> float:
    """After `without_notices`: infinite, but for the last event of a case that has gone."""
    return event.attributes.get(GONE, math.inf) if event.attributes else math.inf
