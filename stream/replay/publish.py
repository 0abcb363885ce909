"""Publishes a log's events on the events topic, in time order."""

import time
from collections.abc import Iterable, Iterator
from typing import Self

from kafka import KafkaProducer
from kafka.errors import KafkaError
from msgspec.structs import replace

from forecase.config.settings import KafkaOptions
from forecase.events.event import MAX_MESSAGE_BYTES, Event, encode_event
from forecase.stream.errors import reaching
from forecase.stream.kafka.config import kafka_python_client

BURST = 5_000


class Publisher:
    """Records are stamped with the present, or retention would delete an old log at once."""

    def __init__(self, options: KafkaOptions) -> None:
        self._where, self._topic = options.kafka, options.topic("events")
        with reaching("Kafka", self._where, KafkaError, OSError):
            self._producer = KafkaProducer(
                **kafka_python_client(options),
                batch_size=MAX_MESSAGE_BYTES,
                linger_ms=1_000,  # each burst ends in a flush, which does not wait for this
                metrics_enabled=False,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._producer.close(timeout=1)

    def publish(self, events: Iterable[Event]) -> None:
        """Returns once Kafka has confirmed them all."""
        with reaching("Kafka", self._where, KafkaError, OSError):
            send, topic = self._producer.send, self._topic
            sent = [send(topic, encode_event(event), event.case_id.encode()) for event in events]
            self._producer.flush()
            for each in sent:
                if each.failed():
                    raise each.exception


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
