"""The store in a dictionary, for runs with no server. It keeps everything until the run ends."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from threading import RLock

from forecase.reporting.record_counts import add_counts
from forecase.stream.state.store import (
    ABSENT,
    UNWATCHED,
    VERSION,
    CaseConflictError,
    Changes,
    MetadataConflictError,
    oldest_months,
)


class MemoryStore:
    """A `Store` for any thread."""

    def __init__(self) -> None:
        self._lock = RLock()  # the page reads from other threads
        self._metadata: dict[str, str] = {}
        self._states: dict[str, bytes] = {}
        self._open: dict[str, tuple[int, float, bytes]] = {}  # shard, due and summary
        self._record: dict[str, dict[str, int]] = {}
        self._tally: Counter[str] = Counter()
        self._names: dict[str, str] = {}
        self._outbox: dict[str, bytes] = {}

    def write(self, changes: Changes) -> None:
        with self._lock:
            if any(
                self._metadata.get(key, "") != each
                for key, each in changes.expected_metadata.items()
            ):
                raise MetadataConflictError
            versions = [
                state[VERSION] if state else ABSENT for state in self.states(changes.case_ids)
            ]
            if versions != changes.expected_versions:
                raise CaseConflictError
            self._metadata = {
                key: each for key, each in (self._metadata | changes.metadata).items() if each
            }
            self._states.update(zip(changes.case_ids, changes.states, strict=True))
            for case_id, shard, due, summary in zip(
                changes.case_ids, changes.shards, changes.due, changes.summaries, strict=True
            ):
                self._open.pop(case_id, None)  # so that those longest unchecked come first
                if due is not None:
                    self._open[case_id] = shard, due, summary
                elif changes.is_deletion:
                    del self._states[case_id]
            self._tally.update(changes.tally)
            add_counts(self._record, changes.record)
            self._names |= changes.names
            if changes.outbox_key:
                self._outbox[changes.outbox_key] = changes.outbox

    def metadata(self) -> dict[str, str]:
        return dict(self._metadata)

    def states(self, case_ids: Sequence[str]) -> list[bytes | None]:
        return [self._states.get(each) for each in case_ids]

    def case_ids(self) -> Iterator[list[str]]:
        with self._lock:
            return iter([list(self._states)])

    def outbox(self) -> dict[str, bytes]:
        return dict(self._outbox)

    def clear_outbox(self, *keys: str) -> None:
        for key in keys:
            self._outbox.pop(key, None)

    def due(self, shards: Iterable[int], before: float, limit: int) -> list[str]:
        wanted = set(shards)
        with self._lock:
            found = (
                key
                for key, (shard, due, _) in self._open.items()
                if due < before and shard in wanted
            )
            return list(islice(found, limit))

    def expedite_timers(self) -> None:
        with self._lock:
            self._open = {key: (shard, 0.0, own) for key, (shard, _, own) in self._open.items()}

    def summaries(self) -> dict[str, bytes]:
        with self._lock:
            return {key: summary for key, (_, _, summary) in self._open.items()}

    def record(self) -> dict[str, dict[str, int]]:
        with self._lock:
            return dict(self._record)

    def trim_record(self) -> None:
        with self._lock:
            for cell in oldest_months(self._record):
                del self._record[cell]

    def tally(self) -> dict[str, int]:
        with self._lock:
            found = self._tally.items()
            return {cell: n for cell, n in found if n and not cell.startswith(UNWATCHED)}

    def unwatched(self) -> int:
        with self._lock:
            return sum(n for key, n in self._tally.items() if key.startswith(UNWATCHED))

    def names(self, keys: Sequence[str]) -> list[str | None]:
        return [self._names.get(each) for each in keys]

    def check(self) -> None:
        """Nothing evicts from a dictionary."""

    def delete(self) -> None:
        """It goes with the process."""
