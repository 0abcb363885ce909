"""The time up to which silences may be judged. It is held back while events are waiting.

Once a second the worker reads the time: the wall's, or the latest event's. The next survey says how
long each partition was by then. When a partition has been read that far, it is settled up to that
time, and the clock is the earliest such time of all the partitions.
"""

import time
from collections import deque
from collections.abc import Iterable, Sequence

from msgspec.structs import replace as amend

from forecase.events.event import Event
from forecase.stream.kafka.topics import TopicOffsets
from forecase.stream.state.offsets import PartitionState, StoredOffsets
from forecase.times import DAY, LEAP

# An event this far ahead moves the events' clock only when another case's event bears it out.
UNCONFIRMED_JUMP = 30 * DAY


class Watermark:
    def __init__(self, by_events: bool) -> None:
        self._by_events = by_events
        self._log_time: float | None = None
        self._jump: Event | None = None
        self._reading: float | None = None
        self._waiting: deque[tuple[float, TopicOffsets]] = deque()

    def hear(self, events: Sequence[Event]) -> None:
        if not self._by_events:
            return
        never = time.time() + LEAP
        for event in events:
            if event.time > never:
                continue
            if self._is_jump(event) and self._jump and self._jump.case_id != event.case_id:
                self._log_time = min(event.time, self._jump.time)
                event = max(event, self._jump, key=lambda each: each.time)
            self._jump = event if self._is_jump(event) else None
            if self._jump is None and self._log_time is not None:
                self._log_time = max(self._log_time, event.time)

    def _is_jump(self, event: Event) -> bool:
        return self._log_time is None or event.time > self._log_time + UNCONFIRMED_JUMP

    def tick(self, survey: TopicOffsets, ledger: StoredOffsets) -> None:
        """Pair the last reading with this survey, and take a new one."""
        if self._reading is not None and len(self._waiting) < 1_000:
            self._waiting.append((self._reading, survey))
        heard = [self._log_time, *(each.log_time for each in ledger.progress.values())]
        self._log_time = max((each for each in heard if each is not None), default=None)
        self._reading = self._log_time if self._by_events else time.time()

    def stamp(self, ledger: StoredOffsets, offsets: dict[int, int]) -> dict[int, PartitionState]:
        """The partitions' entries at these offsets."""

        def is_reached(survey: TopicOffsets) -> bool:
            return all(offset >= survey.end.get(key, 0) for key, offset in offsets.items())

        while len(self._waiting) > 1 and is_reached(self._waiting[1][1]):
            self._waiting.popleft()
        changes = {"log_time": self._log_time}
        if self._waiting and is_reached(self._waiting[0][1]):
            changes["settled"] = self._waiting[0][0]
        return {
            key: amend(ledger.of(key), offset=offset, **changes) for key, offset in offsets.items()
        }


def settled_time(ledger: StoredOffsets, partitions: Iterable[int]) -> float | None:
    times = [ledger.of(partition).settled for partition in partitions]
    return None if None in times else min(each for each in times if each is not None)
