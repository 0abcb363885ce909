"""Finds the open cases that a query asks for, reading as few of them as it can. It blocks."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

from forecase.models.case.state import Case
from forecase.models.monitor.monitor import Monitor
from forecase.stream.checkpoint.watermark import min_watermark
from forecase.stream.page.query import Query
from forecase.stream.page.rows import Row, rows_of
from forecase.stream.page.totals import Totals
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.store import Store
from forecase.stream.state.transaction import read_case
from forecase.times import MINUTE

# Few enough that neither Redis nor the interpreter keeps the worker waiting.
CHUNK = 1_000
EVERY_CASE = 2**31

Found = tuple[str, Case]


class WorkerProgress(NamedTuple):
    """How far the workers have got."""

    now: float | None  # the watermark
    by_events: bool
    is_rebuilding: bool
    seconds_behind: float

    @classmethod
    def read(cls, store: Store, monitor: Monitor) -> Self:
        stored = StoredOffsets.read(store)
        now = min_watermark(stored, stored.partitions) if stored.partitions else None
        behind = 0.0 if monitor.by_events or now is None else time.time() - now
        return cls(now, monitor.by_events, bool(stored.rebuild), behind * (behind > 2 * MINUTE))


class Listing:
    """The open cases that pass a query's filters, read on one of the page's threads."""

    def __init__(
        self, store: Store, monitor: Monitor, query: Query, progress: WorkerProgress, totals: Totals
    ) -> None:
        self._store, self._monitor, self._query = store, monitor, query
        self.progress, self.totals = progress, totals
        self._cells = self.totals.cells(query)

    @classmethod
    def read(cls, store: Store, monitor: Monitor, query: Query) -> Self:
        progress = WorkerProgress.read(store, monitor)
        return cls(store, monitor, query, progress, Totals(store.tally(), monitor.rules.label))

    def page(self) -> tuple[list[Row], int]:
        """The rows of the page that was asked for, and how many there are on all pages."""
        query, total = self._query, sum(self._cells.values())
        start, stop = query.skip, query.skip + query.size
        if start >= total and not query.q:
            return [], total
        if not query.narrows_cells and not query.q:
            return self._rows(self._read(self._store.by_risk(start, query.size))), total
        ids = self._ids()
        if not query.narrows_cells:
            return self._rows(self._read(ids[start:stop])), len(ids)
        if query.q:
            # The tally knows nothing of ids, so only reading the matches can count them.
            ids = [case_id for case_id, _ in self._read(ids)]
            return self._rows(self._read(ids[start:stop])), len(ids)
        return self._rows(islice(self._read(ids), start, min(stop, total))), total

    def all_rows(self) -> Iterator[list[Row]]:
        found = self._read(self._ids())
        while rows := self._rows(islice(found, CHUNK)):
            yield rows

    def _ids(self) -> list[str]:
        """In one call: between two, ranks would shift, and a case be missed or listed twice."""
        ids, part = self._store.by_risk(0, EVERY_CASE), self._query.q.casefold()
        return [each for each in ids if part in each.casefold()] if part else ids

    def _read(self, ids: Sequence[str]) -> Iterator[Found]:
        """Those of the cases that are still open, and pass the filters."""
        narrows, cells = self._query.narrows_cells, self._cells
        for start in range(0, len(ids), CHUNK):
            chunk = ids[start : start + CHUNK]
            for case_id, state in zip(chunk, self._store.states(chunk), strict=True):
                case = read_case(state) if state else None
                if case and case.due is not None and (not narrows or case.counted_as in cells):
                    yield case_id, case

    def _rows(self, found: Iterable[Found]) -> list[Row]:
        return rows_of(self._monitor, dict(found), self.progress.now)
