"""What a worker asks of its consumer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


class Record(Protocol):
    partition: int
    offset: int
    timestamp: int  # milliseconds
    key: bytes | None
    value: bytes | None


@dataclass(frozen=True)
class Fetch:
    """All the records from `starts` up to `ends`, by partition. Offsets between may have gaps."""

    records: Mapping[int, Sequence[Record]] = field(default_factory=dict)
    starts: dict[int, int] = field(default_factory=dict)
    ends: dict[int, int] = field(default_factory=dict)
    error: Exception | None = None
    is_full: bool = False  # so more are likely to be waiting


class Assignment(NamedTuple):
    generation: int
    partitions: frozenset[int]


class Source(Protocol):
    @property
    def assignment(self) -> Assignment | None:
        """None while the group is rebalancing."""

    def seek(self, offsets: dict[int, int], paused: Collection[int]) -> None: ...

    def commit(self, offsets: dict[int, tuple[int, str]]) -> bool:
        """Commit offsets with a note each. Returns whether Kafka took them."""
