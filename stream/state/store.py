"""The state store's interface, which Redis and memory implement."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol
from zlib import crc32

from forecase.events.event import EARLIEST, to_datetime
from forecase.reporting.record_counts import month_of

SHARDS = 256
# Synced cases' timers go by the last export's time, so they have as many shards again.
ALL_SHARDS = range(2 * SHARDS)
HASHED_SHARDS = 32  # a stored format
MAX_NAMES = 10_000
MAX_RECORD_CELLS = 30_000
# Such cases expire unseen, so the tally counts them in a field for the day on which they will.
UNWATCHED = "unwatched until "

# A stored case is a format byte, a version that every write draws anew, and MessagePack.
STATE_FORMAT = 2
VERSION_BYTES = 8
VERSION = slice(1, 1 + VERSION_BYTES)
ABSENT = bytes(VERSION_BYTES)


class MetadataConflictError(Exception):
    """A write was refused, as the store's metadata is not what it expected."""


class CaseConflictError(Exception):
    """A write was refused, as one of its cases has changed since it was read."""


def unwatched_until(seconds_from_now: float) -> str:
    """The tally's field, which sorts by date."""
    return f"{UNWATCHED}{to_datetime(time.time() + seconds_from_now):%Y-%m-%d}"


def oldest_months(cells: Iterable[str]) -> list[str]:
    """The cells to drop from the record."""
    newest_first = sorted(cells, reverse=True)
    if len(newest_first) <= MAX_RECORD_CELLS:
        return []
    last = month_of(newest_first[MAX_RECORD_CELLS])
    return [each for each in newest_first if month_of(each) <= last]


def shard_of(case_id: str, partition: int, is_synced: bool) -> int:
    """A case's timer lies with its events, so that it has one writer. A seed has none yet."""
    shard = partition % SHARDS if partition >= 0 else crc32(case_id.encode()) % HASHED_SHARDS
    return shard + SHARDS * is_synced


@dataclass
class Changes:
    """One compare-and-set write to the store. An empty string stands for an absent field."""

    expected_metadata: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)

    # These six run in step. A case with no timer `due` is not open, and expires.
    case_ids: list[str] = field(default_factory=list)
    expected_versions: list[bytes] = field(default_factory=list)
    states: list[bytes] = field(default_factory=list)
    shards: list[int] = field(default_factory=list)  # -1 for a case that neither is nor was open
    due: list[float | None] = field(default_factory=list)
    summaries: list[bytes] = field(default_factory=list)  # empty for a case that is not open
    keep_seconds: float = 0.0
    is_deletion: bool = False  # so the cases with no timer go at once
    moved_from: dict[str, int] = field(default_factory=dict)  # the shards that timers leave

    tally: dict[str, int] = field(default_factory=dict)
    record: dict[str, dict[str, int]] = field(default_factory=dict)  # what each counter gains
    names: dict[str, str] = field(default_factory=dict)
    outbox_key: str = ""
    outbox: bytes = b""


class Store(Protocol):
    """The state store. Any thread may call it."""

    def write(self, changes: Changes) -> None:
        """Make all of the changes or none. One that fails midway is completed before the next."""

    def metadata(self) -> dict[str, str]:
        """The format, the stored offsets, and how far seeds and erasures were applied."""

    def states(self, case_ids: Sequence[str]) -> list[bytes | None]: ...

    def case_ids(self) -> Iterator[list[str]]:
        """Of all cases, open or not, in batches. One may come twice."""

    def outbox(self) -> dict[str, bytes]: ...

    def clear_outbox(self, *keys: str) -> None: ...

    def due(self, shards: Iterable[int], before: float, limit: int) -> list[str]:
        """Up to `limit` cases whose timer fell due before then."""

    def expedite_timers(self) -> None:
        """Make every open case due. Its next write sets its timer right again."""

    def summaries(self) -> dict[str, bytes]:
        """Of the open cases. One that stays open meanwhile is there, and once."""

    def record(self) -> dict[str, dict[str, int]]:
        """Each cell's counters."""

    def trim_record(self) -> None:
        """Drop the oldest months, until at most `MAX_RECORD_CELLS` are left."""

    def tally(self) -> dict[str, int]:
        """How many open cases there are in each cell."""

    def unwatched(self) -> int:
        """How many cases that have not ended are kept with no timer."""

    def names(self, keys: Sequence[str]) -> list[str | None]: ...

    def check(self) -> None:
        """Raise `ForecaseError` if the store cannot be trusted with state."""

    def delete(self) -> None: ...


def due_cases(
    store: Store, shards: Sequence[int], now: float, exported_until: float, limit: int
) -> list[str]:
    """Up to `limit` of those in these shards below `SHARDS`, and in their synced counterparts."""
    due = store.due(shards, now, limit)
    if exported_until > EARLIEST and len(due) < limit:
        due += store.due([each + SHARDS for each in shards], exported_until, limit - len(due))
    return due


def has_synced_cases(store: Store) -> bool:
    """Whether any open case waits for exports."""
    return bool(store.due(ALL_SHARDS[SHARDS:], math.inf, 1))
