"""What `forecase sync` adds to an export's events. The names are on the topic and in archives."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from forecase.events.event import Event

# Notices, which travel as activities but are no step of their case: it has left an export of open
# cases, so that it has ended in an unknown way, or it is in one again.
GONE, BACK = "forecase:gone", "forecase:back"
NOTICES = frozenset([GONE, BACK])

# An attribute that says whether an event is the last of its case in one run of `sync`.
SYNCED, MORE, LAST = "forecase:sync", "more", "last"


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
