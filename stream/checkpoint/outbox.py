"""The transactional outbox: messages are stored with the state, and published from there."""

from collections.abc import Sequence

import msgspec

from forecase.events.messages import Prediction
from forecase.models.monitor.monitor import BatchResult
from forecase.stream.kafka.producer import TopicBatch
from forecase.stream.state.offsets import CommittedOffset
from forecase.stream.state.store import Store

_encode = msgspec.json.Encoder().encode


class OutboxEntry(msgspec.Struct, array_like=True):
    """One checkpoint's messages, and the offsets to commit once they are published."""

    offsets: dict[int, CommittedOffset]
    messages: list[TopicBatch]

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
    entries = [(key, decode(each)) for key, each in store.outbox().items()]
    return sorted(entries, key=lambda item: [each.sequence for each in item[1].offsets.values()])


def encode_result(result: BatchResult) -> list[TopicBatch]:
    topics: dict[str, Sequence[Prediction]] = {
        "predictions": result.predictions,
        "alerts": result.alerts,
    }
    return [
        TopicBatch(kind, [each.case_id for each in messages], list(map(_encode, messages)))
        for kind, messages in topics.items()
    ]
