"""The watermark: the time up to which timers may fire. Events that are waiting hold it back.

Once a second the worker reads the time: the wall's, or the latest event's. The topic's next end
offsets say how long each partition was by then. When a partition has been read that far, its
watermark is that time. That includes what waits behind an open transaction. Timers go by
the earliest watermark of all the partitions.

Synced cases go by the time of the last export. Its notice follows its events, but on one partition
only, so it is read and paired with end offsets in the same way.
"""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from forecase.events.event import Event
from forecase.events.synced import Export, newest_export
from forecase.stream.kafka.topics import TopicOffsets
from forecase.stream.state.offsets import PartitionState, StoredOffsets
from forecase.times import LEAP


class Watermark:
    """The watermark of one task's partitions, on the task thread."""

    def __init__(self, by_events: bool, is_sorted: bool = False) -> None:
        self._by_events, self._is_sorted = by_events, is_sorted
        self._event_time: float | None = None
        self._previous: Event | None = None
        self._export: Export | None = None
        self._reading: dict[str, Any] = {}  # by the fields of `PartitionState`
        self._waiting: deque[tuple[dict[str, Any], TopicOffsets]] = deque()

    def observe(self, events: Sequence[Event]) -> None:
        """The event time moves only as far as two cases in a row have got: one may be misdated.

        In a replay that `is_sorted`, no earlier event can follow, so one case is enough.
        """
        self._hear_of(newest_export(events, time.time()))
        if not self._by_events:
            return
        never = time.time() + LEAP
        for event in events:
            previous, self._previous = event if self._is_sorted else self._previous, event
            if previous and (self._is_sorted or previous.case_id != event.case_id):
                reached = min(previous.time, event.time)
                if reached <= never and (self._event_time is None or reached > self._event_time):
                    self._event_time = reached

    def tick(self, topic: TopicOffsets, stored: StoredOffsets) -> None:
        """Pair the last reading of the time with these end offsets, and take a new one."""
        if self._reading and len(self._waiting) < 1_000:
            self._waiting.append((self._reading, topic))
        times = [self._event_time, *(each.event_time for each in stored.partitions.values())]
        self._event_time = max((each for each in times if each is not None), default=None)
        self._hear_of(stored.export)
        now = self._event_time if self._by_events else time.time()
        reading = {"watermark": now, "applied_export": self._export}
        self._reading = {name: each for name, each in reading.items() if each is not None}

    def advance(self, stored: StoredOffsets, offsets: dict[int, int]) -> dict[int, PartitionState]:
        """The partitions' states at these offsets."""

        def is_reached(topic: TopicOffsets) -> bool:
            return all(offset >= topic.high.get(key, 0) for key, offset in offsets.items())

        while len(self._waiting) > 1 and is_reached(self._waiting[1][1]):
            self._waiting.popleft()
        times: dict[str, Any] = {"event_time": self._event_time, "export": self._export or UNSET}
        if self._waiting and is_reached(self._waiting[0][1]):
            times |= self._waiting[0][0]
        return {key: replace(stored.of(key), offset=at, **times) for key, at in offsets.items()}

    def _hear_of(self, export: Export | None) -> None:
        self._export = max(filter(None, (self._export, export)), default=None)


def min_watermark(stored: StoredOffsets, partitions: Iterable[int]) -> float | None:
    times = [stored.of(partition).watermark for partition in partitions]
    return None if None in times else min(each for each in times if each is not None)
