"""Each partition's offsets, as the store has them and as they are committed to Kafka.

The structs' encoded names and their order are stored formats.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Self

import msgspec

from forecase.events.event import EARLIEST
from forecase.events.synced import Export
from forecase.stream.state.store import Store

ERASED_FIELD = "erased"


class PartitionState(msgspec.Struct, frozen=True):
    """One partition in the store. Only its owner writes it, and each write raises the sequence."""

    owner: str = ""  # the fencing token
    sequence: int = msgspec.field(name="serial", default=0)
    offset: int = 0
    floor: int = 0  # where a first start began, if it skipped what the topic held
    # No event that was sent before this time is still waiting here.
    watermark: float | None = msgspec.field(name="settled", default=None)
    # The latest that the owner has seen, for `--clock events`.
    event_time: float | None = msgspec.field(name="log_time", default=None)
    # By which to find the offset again in a mirror. Unset, it is left out, as older states have it.
    last_read: tuple[int, int] | msgspec.UnsetType = msgspec.UNSET
    rules: int | msgspec.UnsetType = msgspec.UNSET  # the key of its owner's
    export: Export | msgspec.UnsetType = msgspec.UNSET  # the newest that the owner has heard of
    # The newest of which no event is still waiting here.
    applied_export: Export | msgspec.UnsetType = msgspec.UNSET


class CommittedOffset(msgspec.Struct, frozen=True):
    """How far a partition's output is published. Kafka keeps it, so it outlives the store."""

    topic_id: str
    sequence: int = msgspec.field(name="serial")
    offset: int
    floor: int
    timers_until: float | None = msgspec.field(name="checked_until", default=None)
    exported_until: float | msgspec.UnsetType = msgspec.UNSET  # likewise, for synced cases


@dataclass
class StoredOffsets:
    """All partitions' states, from the store's metadata."""

    topic_id: str = ""
    partitions: dict[int, PartitionState] = field(default_factory=dict)
    # While the store is being rebuilt: the committed offsets that it has to reach again.
    rebuild: dict[int, CommittedOffset] = field(default_factory=dict)
    erased: str = ""  # the version of the list of erased cases that the store is clean of

    @classmethod
    def read(cls, store: Store) -> Self:
        return cls.from_metadata(store.metadata())

    @classmethod
    def from_metadata(cls, fields: dict[str, str]) -> Self:
        return cls(
            fields.get("topic", ""),
            {
                int(name): msgspec.json.decode(text, type=PartitionState)
                for name, text in fields.items()
                if name.isdecimal() and text
            },
            msgspec.json.decode(fields.get("rebuild") or "{}", type=dict[int, CommittedOffset]),
            fields.get(ERASED_FIELD, ""),
        )

    def to_metadata(self, partitions: Iterable[int]) -> dict[str, str]:
        """The shared fields and those of some partitions, empty where there is nothing."""
        shared = {
            "topic": self.topic_id,
            "rebuild": to_json(self.rebuild),
            ERASED_FIELD: self.erased,
        }
        return shared | {
            str(partition): to_json(self.partitions.get(partition)) for partition in partitions
        }

    def of(self, partition: int) -> PartitionState:
        return self.partitions.get(partition) or PartitionState()

    @property
    def rules(self) -> set[int]:
        """The keys of the workers' rules, of which there should be one."""
        return {each.rules for each in self.partitions.values() if each.rules is not msgspec.UNSET}

    @property
    def export(self) -> Export | None:
        """The newest that any worker has heard of."""
        heard = (each.export for each in self.partitions.values())
        return max((each for each in heard if each is not msgspec.UNSET), default=None)

    def exported_until(self, partitions: Iterable[int]) -> float:
        """The time of the newest export that all of these partitions have applied."""
        applied = (self.of(key).applied_export for key in partitions)
        times = (EARLIEST if each is msgspec.UNSET else each.time for each in applied)
        return min(times, default=EARLIEST)

    def is_behind(self, committed: dict[int, CommittedOffset]) -> bool:
        """If so, the store has lost commits."""
        return any(self.of(key).sequence < each.sequence for key, each in committed.items())

    @property
    def has_replayed(self) -> bool:
        """Whether every partition is back where the rebuild wants it."""
        is_reached = all(self.of(key).offset >= each.offset for key, each in self.rebuild.items())
        return is_reached and not self.is_behind(self.rebuild)


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode() if value else ""


def parse_committed(group: dict[int, tuple[int, str]]) -> dict[int, CommittedOffset]:
    """Offsets that something else committed, such as a reset by hand, are left out."""
    return {
        partition: msgspec.json.decode(metadata, type=CommittedOffset)
        for partition, (_, metadata) in group.items()
        if metadata.startswith('{"topic_id"')
    }


def timers_fired_until(committed: Collection[CommittedOffset]) -> tuple[float, float]:
    """For all other cases, and for synced ones. It is `EARLIEST` if none has fired."""
    return (
        max((each.timers_until or EARLIEST for each in committed), default=EARLIEST),
        max((each.exported_until or EARLIEST for each in committed), default=EARLIEST),
    )


def newest(topic_id: str, *sources: dict[int, CommittedOffset]) -> dict[int, CommittedOffset]:
    found = [item for source in sources for item in source.items() if item[1].topic_id == topic_id]
    return dict(sorted(found, key=lambda item: item[1].sequence))
