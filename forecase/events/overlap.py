"""Deduplicates events where an export overlaps the topic, the archive or another export."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from forecase.events.event import Event

MAX_TIES = 64


class Known(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """How far an export covers one case, so that the same events are not applied twice.

    An export has a case's events before `until`, and of those at that time the `ties`.
    """

    until: float
    ties: tuple[str, ...]

    @classmethod
    def from_events(cls, events: Sequence[Event]) -> "Known":
        """From one case's events, in time order."""
        until = events[-1].time
        return cls(until, tuple(each.activity for each in events[-MAX_TIES:] if each.time == until))

    def less(self, event: Event) -> "Known | None":
        """What is left to expect, if the export has this event. None if the event is new."""
        if event.time < self.until:
            return self
        # Exports often drop the fraction of a second that the live event has.
        if self.until in (event.time, event.time // 1) and event.activity in self.ties:
            at = self.ties.index(event.activity)
            return Known(self.until, self.ties[:at] + self.ties[at + 1 :])
        return None


def by_case(events: Iterable[Event]) -> dict[str, list[Event]]:
    cases = defaultdict(list)
    for event in events:
        cases[event.case_id].append(event)
    return cases


def join_logs(logs: Iterable[list[Event]]) -> list[Event]:
    """One log in time order. Of two that overlap, the one that ends sooner is the export."""
    joined, *later = sorted(logs, key=lambda events: events[-1].time) or [[]]
    for log in later:
        known = {key: Known.from_events(events) for key, events in by_case(joined).items()}
        new_events = []
        for event in log:
            if event.case_id in known and (left := known[event.case_id].less(event)):
                known[event.case_id] = left
            else:
                new_events.append(event)
        joined = list(heapq.merge(joined, new_events, key=lambda event: event.time))
    return joined
