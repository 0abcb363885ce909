"""A desk as one person may see it. Every view starts here, so limits are applied here alone."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Protocol

from forecase.events.event import to_datetime
from forecase.models.case.state import Case, Cases
from forecase.models.monitor.monitor import Monitor
from forecase.reporting.columns import Labels
from forecase.reporting.open_cases import OpenCases
from forecase.reporting.outlook import Forecasts, Outlook, Prospect
from forecase.reporting.query import Query
from forecase.reporting.record import Record, RecordTable
from forecase.reporting.rows import Row, rows_of
from forecase.reporting.work_list import WorkList

# Few enough that neither Redis nor the interpreter keeps the worker waiting.
CHUNK = 1_000


class DeskSource(Protocol):
    """Where the cases are: in a worker's store, or in memory after a log was run."""

    def open_cases(self, monitor: Monitor) -> OpenCases: ...

    def record(self) -> RecordTable: ...

    def cases(self, case_ids: Sequence[str]) -> Cases:
        """Those that are known."""


@dataclass(frozen=True)
class Desk:
    """Its methods block. `visible` has the values that may be seen of each label that it names."""

    monitor: Monitor
    source: DeskSource
    now: float | None  # None until a worker has told the time
    ticket_url: str | None = None
    visible: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @property
    def as_of(self) -> datetime | None:
        return None if self.now is None else to_datetime(self.now)

    @cached_property
    def open_cases(self) -> OpenCases:
        cases = self.source.open_cases(self.monitor)
        cases = cases.where(cases.labels.where(self._may_see))
        latest = cases.records["last_event"].max() if len(cases) else time.time()
        return replace(cases, now=latest if self.now is None else self.now)

    def cases(self, case_ids: Sequence[str]) -> Cases:
        found, labels = self.source.cases(case_ids).items(), self.monitor.labels
        return {key: case for key, case in found if self._may_see(tuple(labels(case).items()))}

    def work_list(self, query: Query) -> WorkList:
        return WorkList(self.open_cases, query)

    def rows(self, ranked: Sequence[tuple[str, int]]) -> Iterator[list[Row]]:
        """A chunk at a time, and without the cases that have closed since they were ranked."""
        for start in range(0, len(ranked), CHUNK):
            targets = dict(ranked[start : start + CHUNK])
            found = self.cases(list(targets)).items()
            still_open: dict[str, Case] = {key: case for key, case in found if case.due is not None}
            if still_open:
                yield rows_of(self.monitor, still_open, self.now, targets, self.ticket_url)

    def page(self, listed: WorkList, start: int = 0, size: int | None = None) -> list[Row]:
        ranked = listed.ranked(start, None if size is None else start + size)
        return [row for rows in self.rows(ranked) for row in rows]

    def listing(self, query: Query, is_paged: bool = True) -> dict[str, object]:
        """The work list as its JSON has it."""
        listed = self.work_list(query)
        size = query.size if is_paged else len(listed)
        return {
            "as_of": self.as_of,
            "totals": listed.totals(),
            "matching": len(listed),
            "page": query.page,
            "size": size,
            "cases": self.page(listed, query.skip, size),
        }

    def outlook(self, query: Query) -> Outlook:
        cases = self.open_cases
        assigned = cases.assignee.where(lambda each: query.fits("assignee", each))
        cases = cases.where(assigned & cases.labels.where(query.fits_labels))
        return Forecasts(self.monitor.model, cases, query["target"]).outlook()

    def prospect(self, listed: WorkList, query: Query) -> Prospect:
        """The outlook in short, for the cases that a list's totals count."""
        return Forecasts(self.monitor.model, listed.counted(), query["target"]).total()

    def record(self, query: Query) -> Record:
        return self._record.summary(query, self.monitor.sla, self.monitor.rules.label)

    @cached_property
    def _record(self) -> RecordTable:
        table = self.source.record()
        return table.where(table.labels.where(self._may_see))

    def record_choices(self) -> dict[str, list[str]]:
        """The months that the record has, and each label's values."""
        return self._record.choices(self.monitor.rules.label)

    def _may_see(self, labels: Labels) -> bool:
        own = dict(labels)
        return all(own.get(name) in values for name, values in self.visible.items())
