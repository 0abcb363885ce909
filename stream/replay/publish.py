"""Publishes a log's events on the events topic, in time order."""

import time
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from forecase.events.event import Event, encode_event
from forecase.stream.kafka.producer import Producer, TopicBatch

BURST = 5_000
# No outbox stands behind a replay, so its producer waits out a broker's restart.
DELIVERY_SECONDS = 120


def publish_events(producer: Producer, events: Sequence[Event]) -> None:
    """Records are stamped with the present, or retention would delete an old log at once."""
    keys = [event.case_id for event in events]
    producer.send([TopicBatch("events", keys, list(map(encode_event, events)))])


def bursts(events: Iterable[Event], speed: float | None) -> Iterator[list[Event]]:
    """Group the events that are due together, and wait in between. No speed means no waiting."""
    began, first = time.monotonic(), None
    burst: list[Event] = []
    for event in events:
        first = event.time if first is None else first
        due = began + (event.time - first) / speed if speed else began
        if burst and (len(burst) == BURST or (speed and due > time.monotonic())):
            yield burst
            burst = []
        if not burst:
            time.sleep(max(due - time.monotonic(), 0))
        burst.append(event)
    if burst:
        yield burst


def shifted(events: Iterable[Event], seconds: float) -> Iterator[Event]:
    for event in events:
        deadline = None if event.deadline is None else event.deadline + seconds
        yield replace(event, time=event.time + seconds, deadline=deadline)
