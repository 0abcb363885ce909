"""The consumer's interface, as a worker uses it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol
from zlib import crc32

# Compression hides a fetch's size, so records are unpacked a few at a time, up to this many bytes.
MAX_FETCH_BYTES = 8 * 2**20
RECORDS_AT_A_TIME = 32


class Record(Protocol):
    """A Kafka record, from any client."""

    partition: int
    offset: int
    timestamp: int  # milliseconds
    value: bytes | None


RecordId = tuple[int, int]


def record_id(record: Record) -> RecordId:
    """Its timestamp and its value's checksum, which a mirror keeps."""
    return record.timestamp, crc32(record.value or b"")


@dataclass(frozen=True)
class Fetch:
    """All the records from `starts` up to `ends`, by partition. Offsets between may have gaps."""

    records: Mapping[int, Sequence[Record]] = field(default_factory=dict)
    starts: dict[int, int] = field(default_factory=dict)
    ends: dict[int, int] = field(default_factory=dict)
    error: Exception | None = None
    is_full: bool = False  # so more are likely to be waiting


class Assignment(NamedTuple):
    """The partitions that the consumer group gave to this worker."""

    generation: int
    partitions: frozenset[int]


class Source(Protocol):
    """A member of the consumer group. Any thread but the consumer's own may call it."""

    @property
    def assignment(self) -> Assignment | None:
        """None while the group is rebalancing."""

    def seek(self, offsets: dict[int, int], paused: Collection[int]) -> None: ...

    def commit_offsets(self, offsets: dict[int, tuple[int, str]]) -> bool:
        """Commit offsets with metadata for each. Returns whether Kafka took them."""
