"""Sorts a fetch's records into events and rejections."""

import heapq
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import attrgetter

import msgspec

from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, UnusableMessageError
from forecase.events.messages import Prediction, Rejection
from forecase.models.monitor.monitor import BatchResult
from forecase.stream.kafka.producer import TopicBatch
from forecase.stream.kafka.source import Record

# In base64 this still fits a broker's default limit of 1 MB a message.
MAX_REJECTED_BYTES = 700_000

_encode = msgspec.json.Encoder().encode


class DecodedBatch:
    def __init__(
        self, topic: str, decoder: EventDecoder, partitions: Iterable[Sequence[Record]]
    ) -> None:
        self.events: list[Event] = []
        self.received: list[float] = []
        self.rejections: list[Rejection] = []
        self.skipped: Counter[str] = Counter()
        # A case's events may lie in several partitions. This keeps them near the order of sending.
        for record in heapq.merge(*partitions, key=attrgetter("timestamp")):
            try:
                if (event := decoder.decode(record.value)) is None:
                    self.skipped["filtered" if record.value else "tombstone"] += 1
                else:
                    self.events.append(event)
                    self.received.append(record.timestamp / 1_000)
            except UnusableMessageError as error:
                value = record.value or b""
                kept = b64encode(value[:MAX_REJECTED_BYTES]).decode()
                place = (topic, record.partition, record.offset)
                self.rejections.append(
                    Rejection(str(error), *place, kept, len(value) > MAX_REJECTED_BYTES)
                )

    def rejected(self) -> TopicBatch:
        return TopicBatch(
            "rejected", [""] * len(self.rejections), list(map(_encode, self.rejections))
        )


def parcels_of(outcome: BatchResult) -> list[TopicBatch]:
    messages: dict[str, Sequence[Prediction]] = {
        "predictions": outcome.predictions,
        "alerts": outcome.alerts,
    }
    return [
        TopicBatch(kind, [each.case_id for each in sent], list(map(_encode, sent)))
        for kind, sent in messages.items()
    ]
