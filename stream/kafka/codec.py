"""Decodes records of the events topic. The worker, the archive and the doctor all come this way."""

from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, chain, compress
from typing import cast

import msgspec
import numpy as np

from forecase.config.settings import KafkaOptions
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event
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
        self.rejections: list[tuple[Record, str]] = []  # each with its reason
        self.skipped: Counter[str] = Counter()
        self.records, self.received = _merged(partitions)  # one of each for each event
        last = {each.partition: each for each in self.records}
        self.last_read = {key: record_id(each) for key, each in last.items()}
        decoded = decoder.decode_all([each.value for each in self.records])
        self.events = cast(list[Event], decoded)
        if set(map(type, decoded)) - {Event}:
            for record, each in zip(self.records, decoded, strict=True):
                if each is None:
                    self.skipped["filtered" if record.value else "tombstone"] += 1
                elif isinstance(each, str):
                    self.rejections.append((record, each))
            self._keep([isinstance(each, Event) for each in decoded])

    def skip(self, case_ids: Collection[str], reason: str) -> None:
        """Leave out these cases' events."""
        if case_ids:
            is_kept = [event.case_id not in case_ids for event in self.events]
            self.skipped[reason] += is_kept.count(False)
            self._keep(is_kept)

    def dead_letters(self, options: KafkaOptions) -> TopicBatch:
        """The rejections, as messages for the rejected topic."""
        return dead_letters(options.topic("events"), self.rejections)

    def _keep(self, is_kept: list[bool]) -> None:
        self.events = list(compress(self.events, is_kept))
        self.records = list(compress(self.records, is_kept))
        self.received = list(compress(self.received, is_kept))


def _merged(partitions: Sequence[Sequence[Record]]) -> tuple[list[Record], list[float]]:
    """With their times. A case's events may lie in several, so they go by the order of sending."""
    records = list(chain(*partitions))
    times = np.array([each.timestamp for each in records]) / 1_000
    for at in np.flatnonzero((times < EPOCH_FROM) | (times >= EPOCH_TO)).tolist():
        times[at] = record_seconds(records[at])
    if len(partitions) <= 1:
        return records, times.tolist()
    # Each partition keeps its own order.
    parts = np.split(times, list(accumulate(map(len, partitions[:-1]))))
    order = np.concatenate(list(map(np.maximum.accumulate, parts))).argsort(kind="stable")
    return list(map(records.__getitem__, order.tolist())), times[order].tolist()


def dead_letters(topic: str, rejections: Sequence[tuple[Record, str]]) -> TopicBatch:
    """For records of this topic, each with its reason."""
    values = []
    for record, reason in rejections:
        value, place = record.value or b"", (record.partition, record.offset)
        kept = b64encode(value[:MAX_REJECTED_BYTES]).decode()
        is_cut = len(value) > MAX_REJECTED_BYTES
        values.append(msgspec.json.encode(Rejection(reason, topic, *place, kept, is_cut)))
    return TopicBatch("rejected", [""] * len(values), values)
