"""What a worker asks of the place that keeps its cases. Redis is one; memory is the other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol
from zlib import crc32

SHARDS = 32
MAX_NAMES = 10_000

# A stored case is a format byte, a stamp that every commit draws anew, and the case in MessagePack.
STATE_FORMAT = 1
STAMP_BYTES = 8
STAMP = slice(1, 1 + STAMP_BYTES)
ABSENT = bytes(STAMP_BYTES)


class LedgerChangedError(Exception):
    """A commit was refused: another worker took over, or the store lost what it had."""


class CaseChangedError(Exception):
    """A commit was refused: someone else changed one of its cases since it was read."""


def shard_of(case_id: str) -> int:
    """The schedule is split, so that workers can share the silence checks."""
    return crc32(case_id.encode()) % SHARDS


@dataclass
class Commit:
    """Changes made all together or not at all. An empty string stands for an absent field."""

    expected_ledger: dict[str, str] = field(default_factory=dict)
    ledger: dict[str, str] = field(default_factory=dict)

    # These six run in step. A case with no check `due` is not open, and expires.
    case_ids: list[str] = field(default_factory=list)
    expected_stamps: list[bytes] = field(default_factory=list)
    states: list[bytes] = field(default_factory=list)
    shards: list[int] = field(default_factory=list)  # -1 for a case that neither is nor was open
    due: list[float | None] = field(default_factory=list)
    risk: list[float] = field(default_factory=list)
    keep_seconds: float = 0.0

    tally: dict[str, int] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    outbox_key: str = ""
    outbox: bytes = b""


class Store(Protocol):
    def commit(self, commit: Commit) -> None: ...

    def ledger(self) -> dict[str, str]: ...

    def states(self, case_ids: Sequence[str]) -> list[bytes | None]: ...

    def outbox(self) -> dict[str, bytes]: ...

    def clear_outbox(self, key: str) -> None: ...

    def due(self, shards: Iterable[int], before: float, limit: int) -> list[str]:
        """Up to `limit` cases whose check fell due before then."""

    def by_risk(self, skip: int, count: int) -> list[str]:
        """Open cases, the riskiest first."""

    def tally(self) -> dict[str, int]:
        """How many open cases there are in each cell."""

    def names(self, keys: Sequence[str]) -> list[str | None]: ...

    def check(self) -> None:
        """Raise `ForecaseError` if the store cannot be trusted with state."""

    def delete(self) -> None: ...
