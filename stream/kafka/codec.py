"""Decodes records of the events topic. The worker, the archive and the doctor all come this way."""

import heapq
from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress

import msgspec

from forecase.config.settings import KafkaOptions
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, UnusableMessageError
from forecase.events.messages import Rejection
from forecase.stream.kafka.producer import TopicBatch
from forecase.stream.kafka.source import Record, record_id
from forecase.times import EPOCH_FROM, EPOCH_TO, UNITS_PER_SECOND, epoch_unit

# In base64 this still fits a broker's default limit of 1 MB a message.
MAX_REJECTED_BYTES = 700_000


def record_seconds(record: Record) -> float:
    """Kafka's timestamps are in milliseconds, but some producers give another unit."""
    seconds = record.timestamp / 1_000
    if EPOCH_FROM <= seconds < EPOCH_TO:
        return seconds
    return record.timestamp / UNITS_PER_SECOND[epoch_unit(record.timestamp) or "epoch-ms"]


class DecodedBatch:
    """Records sorted into events, skipped messages and rejections."""

    def __init__(self, decoder: EventDecoder, *partitions: Sequence[Record]) -> None:
        self.events: list[Event] = []
        self.records: list[Record] = []  # one for each event
        self.rejections: list[tuple[Record, str]] = []  # each with its reason
        self.skipped: Counter[str] = Counter()
        last = {}
        # A case's events may lie in several partitions. This keeps them near the order of sending.
        for record in heapq.merge(*partitions, key=record_seconds):
            last[record.partition] = record
            try:
                if (event := decoder.decode(record.value)) is None:
                    self.skipped["filtered" if record.value else "tombstone"] += 1
                else:
                    self.events.append(event)
                    self.records.append(record)
            except UnusableMessageError as error:
                self.rejections.append((record, str(error)))
        self.last_read = {key: record_id(record) for key, record in last.items()}
        self.received = list(map(record_seconds, self.records))

    def skip(self, case_ids: Collection[str], reason: str) -> None:
        """Leave out these cases' events."""
        if case_ids:
            is_kept = [event.case_id not in case_ids for event in self.events]
            self.skipped[reason] += is_kept.count(False)
            self.events, self.records = (
                list(compress(self.events, is_kept)),
                list(compress(self.records, is_kept)),
            )
            self.received = list(compress(self.received, is_kept))

    def dead_letters(self, options: KafkaOptions) -> TopicBatch:
        """The rejections, as messages for the rejected topic."""
        return dead_letters(options.topic("events"), self.rejections)


def dead_letters(topic: str, rejections: Sequence[tuple[Record, str]]) -> TopicBatch:
    """For records of this topic, each with its reason."""
    values = []
    for record, reason in rejections:
        value, place = record.value or b"", (record.partition, record.offset)
        kept = b64encode(value[:MAX_REJECTED_BYTES]).decode()
        is_cut = len(value) > MAX_REJECTED_BYTES
        values.append(msgspec.json.encode(Rejection(reason, topic, *place, kept, is_cut)))
    return TopicBatch("rejected", [""] * len(values), values)
