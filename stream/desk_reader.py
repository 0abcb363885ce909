"""Reads the desk from the state store, for the page and the gauges."""

import time
from collections.abc import Callable, Sequence, Sized
from datetime import datetime
from threading import Lock
from typing import Generic, NamedTuple, Self, TypeVar

from forecase.events.event import to_datetime
from forecase.models.case.state import Cases
from forecase.models.case.table import CaseTable
from forecase.models.monitor.monitor import Monitor
from forecase.reporting.desk import CHUNK
from forecase.reporting.open_cases import OpenCases, outdated, summarise
from forecase.reporting.record import RecordTable
from forecase.stream.checkpoint.watermark import min_watermark
from forecase.stream.state.late_export import describe_late_export
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.store import Store, has_synced_cases
from forecase.stream.state.transaction import CaseTransaction
from forecase.times import MINUTE

# A table with this many rows is shared by all readers for a while: a second for each so many.
LARGE, ROWS_A_SECOND = 5_000, 40_000

T = TypeVar("T", bound=Sized)


class WorkerProgress(NamedTuple):
    """How far the workers have got."""

    now: float | None  # the watermark
    by_events: bool
    is_rebuilding: bool
    seconds_behind: float
    exported: datetime | None  # as of when the synced cases stand, if any are open
    late_export: str | None

    @classmethod
    def read(cls, store: Store, monitor: Monitor) -> Self:
        stored = StoredOffsets.read(store)
        now = min_watermark(stored, stored.partitions) if stored.partitions else None
        behind = 0.0 if monitor.by_events or now is None else time.time() - now
        export = stored.export
        return cls(
            *(now, monitor.by_events, bool(stored.rebuild), behind * (behind > 2 * MINUTE)),
            to_datetime(export.time) if export and has_synced_cases(store) else None,
            describe_late_export(store, stored),
        )


class DeskReader:
    """A `DeskSource` for any thread."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open_cases, self._record = _Cached[OpenCases](), _Cached[RecordTable]()

    def open_cases(self, monitor: Monitor) -> OpenCases:
        return self._open_cases.get(monitor.sla.key, lambda: self._read_open_cases(monitor))

    def record(self) -> RecordTable:
        return self._record.get(0, lambda: RecordTable.of(self._store.record()))

    def cases(self, case_ids: Sequence[str]) -> Cases:
        return CaseTransaction.begin(self._store, case_ids).cases

    def _read_open_cases(self, monitor: Monitor) -> OpenCases:
        summaries = self._store.summaries()
        # After a change of rules, until the workers have written each case again.
        stale = outdated(monitor.sla, summaries)
        for case_id in stale:
            del summaries[case_id]
        for start in range(0, len(stale), CHUNK):
            found = self.cases(stale[start : start + CHUNK]).items()
            cases = {case_id: case for case_id, case in found if case.due is not None}
            monitor.apply_rules(cases.values())
            summaries.update(
                zip(cases, summarise(monitor, CaseTable.of(cases.values())), strict=True)
            )
        return OpenCases.of(monitor, summaries)


class _Cached(Generic[T]):
    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: tuple[int, float, T] | None = None

    def get(self, key: int, read: Callable[[], T]) -> T:
        with self._lock:
            if self._kept and self._kept[0] == key and time.monotonic() < self._kept[1]:
                return self._kept[2]
            expires = len(table := read()) / ROWS_A_SECOND + time.monotonic()
            self._kept = (key, expires, table) if len(table) >= LARGE else None
            return table
