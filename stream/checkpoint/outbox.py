"""The transactional outbox: messages are stored with the state, and published from there."""

import math

import msgspec

from forecase.compression import compress, decompress
from forecase.events.messages import Rejection
from forecase.models.monitor.monitor import BatchResult
from forecase.stream.kafka.producer import SMALL_BATCH_BYTES, Producer, TooLargeError, TopicBatch
from forecase.stream.state.offsets import CommittedOffset
from forecase.stream.state.store import Store

# Of a rejected value in base64, where the topic refuses the whole. It fits any allowed limit.
SHORTENED_CHARACTERS = 40_000

_encode = msgspec.json.Encoder().encode


class OutboxEntry(msgspec.Struct, array_like=True):
    """One checkpoint's messages, and the offsets to commit once they are published."""

    offsets: dict[int, CommittedOffset]
    messages: list[TopicBatch]

    def encode(self) -> bytes:
        return compress(msgspec.msgpack.encode(self))

    def was_published(self, committed: dict[int, CommittedOffset]) -> bool:
        return any(
            (known := committed.get(partition))
            and known.topic_id == own.topic_id
            and known.sequence >= own.sequence
            for partition, own in self.offsets.items()
        )


def read_outbox(store: Store) -> list[tuple[str, OutboxEntry]]:
    """Keys and entries, each owner's in the order of their writing."""
    decode = msgspec.msgpack.Decoder(OutboxEntry).decode
    entries = [(key, decode(decompress(each))) for key, each in store.outbox().items()]
    return sorted(entries, key=lambda item: [each.sequence for each in item[1].offsets.values()])


def encode_result(result: BatchResult) -> list[TopicBatch]:
    keys = [each for part in result.parts for each in part.snapshots.case_id_of_each()]
    values = [each for part in result.parts for each in part.messages]
    return [TopicBatch("predictions", keys, values), encode_alerts(result)]


def encode_alerts(result: BatchResult) -> TopicBatch:
    alerts = result.alert_messages
    return TopicBatch("alerts", [each.case_id for each in alerts], [each.value for each in alerts])


def publish(producer: Producer, messages: list[TopicBatch]) -> None:
    """Send them all. A dead letter that its topic refuses as too large is shortened."""
    dead_letters, refused_bytes = [], math.inf
    for value in (value for each in messages if each.kind == "rejected" for value in each.values):
        if SMALL_BATCH_BYTES < len(value) < refused_bytes:
            try:
                producer.send([TopicBatch("rejected", [""], [value])])
                continue
            except TooLargeError:
                refused_bytes = len(value)
        dead_letters.append(_shortened(value) if len(value) > SMALL_BATCH_BYTES else value)
    others = [each for each in messages if each.kind != "rejected"]
    producer.send([*others, TopicBatch("rejected", [""] * len(dead_letters), dead_letters)])


def _shortened(value: bytes) -> bytes:
    rejection = msgspec.json.decode(value, type=Rejection)
    rejection.value_base64, rejection.truncated = (
        rejection.value_base64[:SHORTENED_CHARACTERS],
        True,
    )
    return _encode(rejection)
