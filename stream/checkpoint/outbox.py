"""Announces what was committed: steps 3 to 5 of the order in tenure.py."""

from collections.abc import Collection

import msgspec

from forecase.stream.checkpoint.executor import SerialExecutor
from forecase.stream.checkpoint.fencing import Claim
from forecase.stream.kafka.producer import Sender, TopicBatch
from forecase.stream.kafka.source import Source
from forecase.stream.state.offsets import CommittedOffset, as_text
from forecase.stream.state.store import Store


class Entry(msgspec.Struct, array_like=True):
    """One commit's messages, and the marks that say that they were sent."""

    marks: dict[int, CommittedOffset]
    parcels: list[TopicBatch]

    @property
    def serials(self) -> list[int]:
        """These put one owner's entries in order."""
        return [mark.serial for mark in self.marks.values()]

    def was_announced(self, marks: dict[int, CommittedOffset]) -> bool:
        return any(
            (known := marks.get(partition))
            and known.topic_id == mark.topic_id
            and known.serial >= mark.serial
            for partition, mark in self.marks.items()
        )


class Outbox:
    def __init__(
        self, store: Store, source: Source, sender: Sender, marking: SerialExecutor
    ) -> None:
        self._store, self._source, self._sender, self._marking = store, source, sender, marking
        # This worker's own, which stand in where Kafka did not take one.
        self.marks: dict[int, CommittedOffset] = {}
        self.is_marked = True  # whether Kafka took the last

    def announce(self, key: str, entry: Entry, must_mark: bool) -> None:
        """Returns once it is sent. Kafka lingers over a mark, so that is left to an errand."""

        def close() -> None:
            self.mark(entry.marks)
            if entry.parcels:
                self._store.clear_outbox(key)

        if entry.parcels:
            self._sender.send(entry.parcels)
        self.wait()
        if entry.parcels or must_mark:
            self._marking.start(close)

    def wait(self) -> None:
        self._marking.wait()

    def mark(self, marks: dict[int, CommittedOffset]) -> None:
        self.marks.update(marks)
        noted = {key: (mark.offset, as_text(mark)) for key, mark in marks.items()}
        self.is_marked = self._source.commit(noted)

    def send_leftovers(self, claim: Claim, partitions: Collection[int]) -> None:
        """Announce what the partitions' earlier owners did not."""
        count = len(claim.survey.end)
        entries = {
            key: msgspec.msgpack.decode(each, type=Entry)
            for key, each in self._store.outbox().items()
        }
        for key, entry in sorted(entries.items(), key=lambda item: item[1].serials):
            if any(partition % count in partitions for partition in entry.marks):
                if not entry.was_announced(claim.marks):
                    self._sender.send(entry.parcels)
                    self.mark(
                        {
                            partition: mark
                            for partition, mark in entry.marks.items()
                            if partition in partitions and mark.topic_id == claim.ledger.topic_id
                        }
                    )
                self._store.clear_outbox(key)
