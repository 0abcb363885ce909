"""Reads a topic with kafka-python, outside any consumer group."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from forecase.stream.errors import TIMEOUT_SECONDS, OutageError, reaching
from forecase.stream.health import Health
from forecase.stream.kafka.admin import connect
from forecase.stream.kafka.config import fetch_wait_ms
from forecase.stream.kafka.source import MAX_FETCH_BYTES, RECORDS_AT_A_TIME, Record
from forecase.stream.kafka.topics import TopicOffsets, Topics

NEW_PARTITIONS_SECONDS = 5


class Reader:
    """A consumer of one topic, for one thread. `open_reader` makes it."""

    def __init__(self, consumer: KafkaConsumer, topics: Topics, kind: str) -> None:
        self._consumer, self._topics, self._kind = consumer, topics, kind
        self._assigned: dict[int, TopicPartition] = {}

    def include(self, offsets: dict[int, int]) -> None:
        """Also read those of these partitions that are new."""
        if offsets.keys() - self._assigned.keys():
            starts, name = offsets | self.positions(), self._topics.options.topic(self._kind)
            self._assigned = {key: TopicPartition(name, key) for key in starts}
            self._consumer.assign(list(self._assigned.values()))
            for key, offset in starts.items():
                self._consumer.seek(self._assigned[key], offset)

    def poll(self, milliseconds: int = 200, most: int = 10_000) -> list[Record]:
        records: list[Record] = []
        size = 0
        while len(records) < most and size < MAX_FETCH_BYTES:
            room = min(RECORDS_AT_A_TIME, most - len(records))
            with _reaching(self._topics):
                fetched = self._consumer.poll(0 if records else milliseconds, room)
            if not fetched:
                break
            for some in fetched.values():
                records += some
                size += sum([len(each.value or b"") + len(each.key or b"") for each in some])
        return records

    def positions(self) -> dict[int, int]:
        with _reaching(self._topics):
            position, wait = self._consumer.position, TIMEOUT_SECONDS * 1_000
            return {key: position(each, wait) or 0 for key, each in self._assigned.items()}

    def read_to(self, target: TopicOffsets, most: int = 10_000) -> Iterator[list[Record]]:
        """A poll at a time, some empty, up to the target's end or until the topic is replaced."""
        self.include(target.first)
        while any(at < target.end.get(key, 0) for key, at in self.positions().items()):
            yield (records := self.poll(most=most))
            # Asking also raises if Kafka has gone.
            if not records and self._topics.offsets(self._kind).id != target.id:
                return


@contextmanager
def open_reader(
    topics: Topics, kind: str, offsets: dict[int, int], may_jump: bool = True
) -> Iterator[Reader]:
    """Starts at the given offsets. One that is gone is an error, unless it `may_jump`."""
    with _reaching(topics):
        consumer = connect(
            KafkaConsumer,
            topics.options,
            enable_auto_commit=False,
            auto_offset_reset="earliest" if may_jump else "none",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            fetch_max_wait_ms=fetch_wait_ms(topics.options),
            metrics_enabled=False,
        )
    with closing(consumer):
        reader = Reader(consumer, topics, kind)
        reader.include(offsets)
        yield reader


def read_to_end(
    topics: Topics, kind: str, offsets: dict[int, int] | None = None, batch: int = 10_000
) -> Iterator[list[Record]]:
    """All that the topic holds now, a poll at a time."""
    topic = topics.offsets(kind)
    if (starts := topic.first | (offsets or {})) != topic.end:
        with open_reader(topics, kind, starts) as reader:
            yield from filter(None, reader.read_to(topic, batch))


def follow(topics: Topics, kind: str, only_new: bool = False) -> Iterator[list[Record]]:
    """A poll at a time, for ever, through outages and added partitions. Some polls are empty."""
    topic, health = topics.offsets(kind), Health()
    with open_reader(topics, kind, topic.end if only_new else topic.first) as reader:
        while True:
            with health.retrying(OutageError):
                until = time.monotonic() + NEW_PARTITIONS_SECONDS
                while time.monotonic() < until:
                    yield reader.poll()
                reader.include(topics.offsets(kind).first)
                health.recovered()


def _reaching(topics: Topics) -> AbstractContextManager[None]:
    return reaching("Kafka", topics.options.kafka, KafkaError, OSError)
