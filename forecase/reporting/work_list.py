"""The work list: the open cases that pass some filters, in order, and their totals."""

from functools import cached_property

import numpy as np

from forecase.events.messages import OpenStatus
from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.sla.status import AT_RISK, FINE, OVERDUE, PAUSED, STATUSES
from forecase.reporting.columns import Column, label_column
from forecase.reporting.open_cases import OpenCases
from forecase.reporting.query import OPEN_STATUSES, Query
from forecase.times import HOUR, parse_duration

# Time left counts as if it were this much longer, so that a last minute does not outweigh any risk.
LEEWAY = HOUR
_STATUS_ORDER = np.argsort([OVERDUE, AT_RISK, FINE, PAUSED])


def urgency_order(cases: OpenCases) -> Floats:
    """[cases, targets], the lowest first. Its whole part is the group, and the rest is the place.

    The groups are: clocks that run and can still be met, paused ones, made-up deadlines, overdue
    targets with the latest first, and no open target.
    """
    left = cases.time_left.clip(min=0) * ~cases.is_on_hold  # time does not press on a paused clock
    urgency = cases.risk / np.sqrt(1 + left / LEEWAY)
    group = np.where(cases.is_agreed, cases.is_on_hold, 2)
    late_for = (cases.now - cases.deadline).clip(min=0) / HOUR
    order = np.where(cases.can_be_met, group + (1 - urgency) / 2, 4 - 1 / (1 + late_for))
    return np.where(cases.is_open, order, 5)


class WorkList:
    """Each case is listed once, and placed by the most urgent target that passes the filters.

    It is shown with the one that needs attention most, if that passes them too. But where a target
    that is at risk has brought it to the top, it is shown with that one.
    """

    def __init__(self, cases: OpenCases, query: Query) -> None:
        self._query = query
        self.cases = cases = cases.where(cases.with_part_of_id(query["q"])) if query["q"] else cases
        targets = cases.is_open
        self._status: Integers = cases.records["status"]
        if query["target"]:
            index = cases.sla.names.index(query["target"])
            targets = targets & (np.arange(targets.shape[1]) == index)
            self._status = cases.status[:, index]
        if query["due_within"]:
            soon = cases.deadline <= cases.now + parse_duration(query["due_within"])
            targets = targets & soon & cases.can_be_met & ~cases.is_on_hold
            if not query["target"]:
                warned = (targets & (cases.status == AT_RISK)).any(axis=1)
                self._status = np.where(warned, AT_RISK, FINE)
        self._targets = targets
        self.columns: dict[str, Column[str]] = {"activity": cases.activity}
        self.columns["assignee"] = cases.assignee
        for name, _ in next(iter(cases.labels.values), ()):
            self.columns[f"label.{name}"] = label_column(cases.labels, name)

    def __len__(self) -> int:
        return int(self._passes().sum())

    def counted(self) -> OpenCases:
        return self.cases.where(self._passes("status"))

    def totals(self) -> dict[str, int]:
        """By status, under every other filter."""
        counts = np.bincount(self._status[self._passes("status")], minlength=len(OPEN_STATUSES))
        return {"open": int(counts.sum())} | dict(zip(OPEN_STATUSES, counts.tolist(), strict=True))

    def breakdown(self, name: str) -> dict[str, dict[OpenStatus, int]]:
        """Each value's statuses under the other filters, those in most trouble first."""
        if name not in self.columns:
            return {}
        rows = self._passes(name, "status")
        column, kinds = self.columns[name], len(OPEN_STATUSES)
        cells = np.bincount(
            (column.codes * kinds + self._status)[rows], None, len(column.values) * kinds
        )
        found = [
            (-own[AT_RISK] - own[OVERDUE], -sum(own), value, own)
            for value, own in zip(column.values, cells.reshape(-1, kinds).tolist(), strict=True)
            if any(own)
        ]
        return {
            value: dict(zip(OPEN_STATUSES, own, strict=True)) for *_, value, own in sorted(found)
        }

    def ranked(self, start: int = 0, stop: int | None = None) -> list[tuple[str, int]]:
        """A stretch of the list: each case's id and its target's index. Ids break ties."""
        rows = np.flatnonzero(self._passes())
        keys, targets = self._keys(rows)
        if stop is not None and stop < len(rows):
            near = keys <= np.partition(keys, stop)[stop]
            rows, keys, targets = rows[near], keys[near], targets[near]
        ids = self.cases.ids[rows].tolist()
        backwards = self._query.sort == "case" and self._query.is_reversed
        by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__, reverse=backwards), np.int64)
        order = by_id[keys[by_id].argsort(kind="stable")][start:stop]
        return [(ids[at], targets.item(at)) for at in order.tolist()]

    @cached_property
    def _filters(self) -> dict[str, Flags]:
        query = self._query
        filters = {
            name: column.where(lambda value: query.fits(name, value))  # noqa: B023
            for name, column in self.columns.items()
            if query[name]
        }
        filters["label"] = self.cases.labels.where(Query({"label": query["label"]}).fits_labels)
        if query["status"]:
            filters["status"] = self._status == STATUSES.index(query["status"])
        if query["target"] or query["due_within"]:
            filters["target"] = self._targets.sum(axis=1) > 0
        return filters

    def _passes(self, *ignored: str) -> Flags:
        return np.all([each for name, each in self._filters.items() if name not in ignored], axis=0)

    def _keys(self, rows: Integers) -> tuple[Floats, Integers]:
        cases, sort, targets = self.cases, self._query.sort, self._targets
        orders = np.where(targets, urgency_order(cases), 5)[rows]
        lead, placing = cases.records["lead"][rows], orders.argmin(axis=1)
        shows_lead = targets[rows, lead]
        if sort == "urgency" and not self._query["status"]:
            shows_lead &= cases.status[rows, placing] != AT_RISK
        chosen = np.where(shows_lead, lead, placing)
        own, urgency = (rows, chosen), orders.min(axis=1)
        is_open, sign = cases.is_open[own], -1 if self._query.is_reversed else 1
        ranks = None
        if sort == "urgency":
            keys = urgency
        elif sort == "case":
            keys = np.zeros(len(rows))
        elif sort == "risk":
            keys = -cases.risk[own] * is_open
        elif sort == "deadline":
            keys = np.where(is_open, cases.deadline[own], sign * np.inf)
        elif sort in ("started", "last_event"):
            keys = cases.records[sort][rows]
        elif sort == "status":
            ranks = _STATUS_ORDER[np.where(is_open, cases.status[own], FINE)]
        elif sort == "target":
            ranks = _alphabetical(Column(cases.sla.names, chosen))
        else:
            ranks = _alphabetical(self.columns.get(sort, cases.activity).take(rows))
        # Within one value of a column, the most urgent still come first.
        return (sign * keys if ranks is None else sign * ranks + urgency / 10), chosen


def _alphabetical(column: Column[str]) -> Integers:
    """Each row's rank, with empty values last."""
    keys = [(not each, each.casefold(), each) for each in column.values]
    return np.argsort(np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64))[
        column.codes
    ]
