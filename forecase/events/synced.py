"""What `forecase sync` adds to an export's events. The names are on the topic and in archives."""

from collections.abc import Sequence

from forecase.events.event import Event

# Notices, which travel as activities but are no step of their case: it has left an export of open
# cases, so that it has ended in an unknown way, or it is in one again.
GONE, BACK = "forecase:gone", "forecase:back"
NOTICES = frozenset([GONE, BACK])

# An attribute that says whether an event is the last of its case in one run of `sync`.
SYNCED, MORE, LAST = "forecase:sync", "more", "last"


def without_gone(events: Sequence[Event]) -> list[Event]:
    """For learning: no notices, and no case whose end is unknown. Events come in time order."""
    last = {event.case_id: event.activity for event in events}
    return [each for each in events if each.activity not in NOTICES and last[each.case_id] != GONE]
