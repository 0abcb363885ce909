"""How far each partition has got, as the store has it and as Kafka's committed offsets have it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec


class PartitionState(msgspec.Struct, frozen=True):
    """One partition in the store. Only its owner writes it, and each write raises the serial."""

    owner: str = ""
    serial: int = 0
    offset: int = 0
    floor: int = 0  # where a first start began, if it skipped what the topic held
    # No event that was sent before this time is still waiting here.
    settled: float | None = None
    # The latest event time that the owner has seen, for the events' clock.
    log_time: float | None = None


class CommittedOffset(msgspec.Struct, frozen=True):
    """What has been announced for a partition. Kept in Kafka, it outlives a loss of the store."""

    topic_id: str
    serial: int
    offset: int
    floor: int
    checked_until: float | None = None


@dataclass
class StoredOffsets:
    topic_id: str = ""
    progress: dict[int, PartitionState] = field(default_factory=dict)
    # While the store is being rebuilt: the marks that it has to reach again.
    rebuild: dict[int, CommittedOffset] = field(default_factory=dict)

    @classmethod
    def read(cls, fields: dict[str, str]) -> "StoredOffsets":
        return cls(
            fields.get("topic", ""),
            {
                int(name): msgspec.json.decode(text, type=PartitionState)
                for name, text in fields.items()
                if name.isdecimal()
            },
            msgspec.json.decode(fields.get("rebuild", "{}"), type=dict[int, CommittedOffset]),
        )

    def fields(self, partitions: Iterable[int]) -> dict[str, str]:
        """The shared fields and those of some partitions, empty where there is nothing."""
        return {"topic": self.topic_id, "rebuild": as_text(self.rebuild)} | {
            str(partition): as_text(self.progress.get(partition)) for partition in partitions
        }

    def of(self, partition: int) -> PartitionState:
        return self.progress.get(partition) or PartitionState()

    def has_lost(self, marks: dict[int, CommittedOffset]) -> bool:
        return any(self.of(partition).serial < mark.serial for partition, mark in marks.items())

    @property
    def has_replayed(self) -> bool:
        """Whether every partition is back at the mark that the rebuild set for it."""
        offsets_reached = all(
            self.of(key).offset >= mark.offset for key, mark in self.rebuild.items()
        )
        return offsets_reached and not self.has_lost(self.rebuild)


def as_text(value: object) -> str:
    return msgspec.json.encode(value).decode() if value else ""


def read_marks(committed: dict[int, tuple[int, str]]) -> dict[int, CommittedOffset]:
    """Offsets that something else committed, such as a reset by hand, have no mark."""
    return {
        partition: msgspec.json.decode(note, type=CommittedOffset)
        for partition, (_, note) in committed.items()
        if note.startswith('{"topic_id"')
    }


def newest_marks(topic_id: str, *sources: dict[int, CommittedOffset]) -> dict[int, CommittedOffset]:
    marks = [item for source in sources for item in source.items() if item[1].topic_id == topic_id]
    return dict(sorted(marks, key=lambda item: item[1].serial))
