"""Reads a topic with kafka-python, outside any consumer group."""

import time
from collections.abc import Iterator
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from forecase.stream.errors import OutageError, reaching
from forecase.stream.health import Health
from forecase.stream.kafka.config import TIMEOUT_SECONDS, kafka_python_client
from forecase.stream.kafka.source import Record
from forecase.stream.kafka.topics import Topics

RESURVEY_SECONDS = 5


class Reader:
    """Starts at the given offsets. One that is gone is an error, unless it `may_jump`."""

    def __init__(
        self, topics: Topics, kind: str, offsets: dict[int, int], may_jump: bool = True
    ) -> None:
        self._where, self._name = topics.options.kafka, topics.options.topic(kind)
        self._partitions: set[int] = set()
        with reaching("Kafka", self._where, KafkaError, OSError):
            self._consumer = KafkaConsumer(
                **kafka_python_client(topics.options),
                enable_auto_commit=False,
                auto_offset_reset="earliest" if may_jump else "none",
                isolation_level="read_committed",
                allow_auto_create_topics=False,
                fetch_max_wait_ms=100,
                metrics_enabled=False,
            )
        self.include(offsets)

    def include(self, offsets: dict[int, int]) -> None:
        """Also read those of these partitions that are new."""
        if added := offsets.keys() - self._partitions:
            starts = self.positions() | {partition: offsets[partition] for partition in added}
            self._partitions |= added
            self._consumer.assign([TopicPartition(self._name, each) for each in starts])
            for partition, offset in starts.items():
                self._consumer.seek(TopicPartition(self._name, partition), offset)

    def poll(self, milliseconds: int = 200, most: int = 10_000) -> list[Record]:
        with reaching("Kafka", self._where, KafkaError, OSError):
            fetched = self._consumer.poll(milliseconds, most)
        return [record for records in fetched.values() for record in records]

    def positions(self) -> dict[int, int]:
        with reaching("Kafka", self._where, KafkaError, OSError):
            return {
                each: self._consumer.position(
                    TopicPartition(self._name, each), TIMEOUT_SECONDS * 1_000
                )
                or 0
                for each in self._partitions
            }

    def close(self) -> None:
        self._consumer.close()


def read_to_end(
    topics: Topics, kind: str, offsets: dict[int, int] | None = None, batch: int = 10_000
) -> Iterator[list[Record]]:
    """All that the topic holds now, a poll at a time."""
    survey = topics.survey(kind)
    starts = survey.first | (offsets or {})
    if starts == survey.end:
        return
    with closing(Reader(topics, kind, starts)) as reader:
        while any(at < survey.end.get(each, 0) for each, at in reader.positions().items()):
            if records := reader.poll(most=batch):
                yield records
            elif topics.survey(kind).id != survey.id:  # also raises if Kafka has gone
                return


def follow(topics: Topics, kind: str, only_new: bool = False) -> Iterator[list[Record]]:
    """A poll at a time, for ever, through outages and added partitions. Some polls are empty."""
    survey, health = topics.survey(kind), Health()
    with closing(Reader(topics, kind, survey.end if only_new else survey.first)) as reader:
        while True:
            try:
                until = time.monotonic() + RESURVEY_SECONDS
                while time.monotonic() < until:
                    yield reader.poll()
                reader.include(topics.survey(kind).first)
                health.recovered()
            except OutageError as error:
                health.failed(error)
                time.sleep(1)
