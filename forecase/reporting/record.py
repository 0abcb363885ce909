"""The record: the share met, how the alerts and risks turned out, and where cases waited."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import chain
from typing import Self

import msgspec
import numpy as np

from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.sla.targets import Sla
from forecase.reporting.columns import Column, Labels, label_column
from forecase.reporting.query import Query
from forecase.reporting.record_counts import COUNT, RISK_COUNTERS, Counts, RecordCell

_RESULTS = ("met", "missed", "cancelled", "unknown")
_decode_cells = msgspec.json.Decoder(list[RecordCell]).decode


class Results(msgspec.Struct):
    """How many of a target's clocks stopped with each result."""

    met: int
    missed: int
    cancelled: int
    unknown: int  # first seen midway
    share_met: float | None  # of those met or missed


class Warnings(msgspec.Struct):
    """How the `at_risk` alerts of watched cases turned out."""

    missed: int
    caught: int  # missed, and warned of
    met: int
    false_alarms: int  # met, though warned of, which includes those that the warning saved
    mean_notice_seconds: int | None  # of those caught


class RiskBin(msgspec.Struct):
    """The risks in one tenth of the range, and the share of them that were of misses."""

    tenth: int
    predictions: int
    mean_risk: float
    share_missed: float


class TargetRecord(Results):
    """One target's record. Weeks go by their Mondays."""

    by_month: dict[str, Results]
    by_week: dict[str, Results]
    by_label: dict[str, dict[str, Results]]
    by_priority: dict[str, Results]  # "" is for those with no time of their own
    alerts: Warnings
    calibration: list[RiskBin]
    brier: float | None


class Wait(msgspec.Struct):
    """The moves from one activity to another, and the working time between the two."""

    source: str  # "" for a case's start
    target: str
    count: int
    seconds: int


class Record(msgspec.Struct):
    """What has happened, under some filters."""

    targets: dict[str, TargetRecord]
    moves: list[Wait]


@dataclass(frozen=True)
class RecordTable:
    """A row for each cell, and an entry for each of its counters."""

    period: Column[str]
    subject: Column[tuple[str, str]]  # the kind, and the target or activity
    priority: Column[str]
    labels: Column[Labels]
    rows: Integers  # each entry's
    counter: Column[str]
    counts: Floats

    @classmethod
    def of(cls, record: Counts) -> Self:
        cells = _decode_cells(f"[{','.join(record)}]")
        return cls(
            Column.of([each.period for each in cells]),
            Column.of([each[1:3] for each in cells]),
            Column.of([each.priority for each in cells]),
            Column.of([each.labels for each in cells]),
            np.arange(len(cells)).repeat(np.fromiter(map(len, record.values()), np.int64)),
            Column.of(chain.from_iterable(record.values())),
            np.fromiter(chain.from_iterable(each.values() for each in record.values()), float),
        )

    def __len__(self) -> int:
        return len(self.period.codes)

    def where(self, passes: Flags) -> Self:
        if passes.all():
            return self
        entries = passes[self.rows]
        return type(self)(
            self.period.take(passes),
            self.subject.take(passes),
            self.priority.take(passes),
            self.labels.take(passes),
            (passes.cumsum() - 1)[self.rows[entries]],
            self.counter.take(entries),
            self.counts[entries],
        )

    def choices(self, label_names: Sequence[str]) -> dict[str, list[str]]:
        columns = {f"label.{name}": label_column(self.labels, name) for name in label_names}
        columns["month"] = self.period.map(lambda each: each[:7])
        return {name: sorted(column.present) for name, column in columns.items()}

    def summary(self, query: Query, sla: Sla, label_names: Sequence[str]) -> Record:
        """A target that is no longer in the rules is still there while it has results."""
        rows = self.labels.where(query.fits_labels)
        rows &= self.period.where(lambda each: query["from"] <= each[:7] <= (query["to"] or "~"))
        found = self.subject.take(rows).present
        names = [*sla.names, *sorted(name for kind, name in found if kind == "results")]
        return Record(
            {
                name: self._target(rows, name, label_names)
                for name in dict.fromkeys(names)
                if query.fits("target", name)
            },
            self._moves(rows & self.subject.where(lambda each: each[0] == "moves")),
        )

    def _target(self, rows: Flags, name: str, label_names: Sequence[str]) -> TargetRecord:
        own = rows & self.subject.where(lambda each: each == ("results", name))
        results = self._matrix(own, _RESULTS)

        def by(column: Column[str], order: Callable[[str, Results], object]) -> dict[str, Results]:
            sums = {key: _results(each) for key, each in column.take(own).sums(results).items()}
            return dict(sorted(sums.items(), key=lambda item: order(*item)))  # type: ignore[arg-type,return-value]

        counters = ["watched_missed", "warned_missed", "watched_met", "warned_met", "notice"]
        missed, caught, met, false, notice = map(int, self._matrix(own, counters).sum(axis=0))
        scored = rows & self.subject.where(lambda each: each == ("risks", name))
        *risks, error = self._matrix(scored, [*chain(*RISK_COUNTERS), "squared_error"]).sum(axis=0)
        bins = [
            RiskBin(tenth, int(count), round(total / count / 100, 4), round(late / count, 4))
            for tenth, (count, total, late) in enumerate(np.reshape(risks, (-1, 3)).tolist())
            if count
        ]
        predictions = sum(each.predictions for each in bins)
        return TargetRecord(
            **msgspec.structs.asdict(_results(results.sum(axis=0))),
            by_month=by(self.period.map(lambda each: each[:7]), lambda key, _: key),
            by_week=by(self.period.map(_monday), lambda key, _: key),
            by_label={
                each: by(label_column(self.labels, each), lambda key, own: (-own.missed, key))
                for each in label_names
            },
            by_priority=by(self.priority, lambda key, _: (not key, key)),
            alerts=Warnings(missed, caught, met, false, notice // caught if caught else None),
            calibration=bins,
            brier=round(float(error) / predictions / 10_000, 4) if predictions else None,
        )

    def _matrix(self, rows: Flags, counters: Sequence[str]) -> Floats:
        """[the chosen rows, counters]."""
        places = {name: at for at, name in enumerate(counters)}
        column = np.array([places.get(each, -1) for each in self.counter.values], np.int64)
        entries = np.flatnonzero(rows[self.rows])
        matrix = np.zeros((rows.sum(), len(counters) + 1))
        at = (rows.cumsum() - 1)[self.rows[entries]], column[self.counter.codes[entries]]
        matrix[at] = self.counts[entries]
        return matrix[:, :-1]

    def _moves(self, rows: Flags) -> list[Wait]:
        entries, size = rows[self.rows], len(self.counter.values)
        pairs = self.subject.codes[self.rows[entries]] * size + self.counter.codes[entries]
        distinct, places = np.unique(pairs, return_inverse=True)
        sums: defaultdict[tuple[str, str], Counter[bool]] = defaultdict(Counter)
        for pair, total in zip(distinct, np.bincount(places, self.counts[entries]), strict=True):
            source, counter = self.subject.values[pair // size][1], self.counter.values[pair % size]
            sums[source, counter[1:]][counter[0] == COUNT] = int(total)
        waits = [Wait(*pair, own[True], own[False]) for pair, own in sums.items() if own[True] > 0]
        return sorted(waits, key=lambda each: (-each.seconds, each.source, each.target))


def _results(counts: Iterable[float]) -> Results:
    met, missed, cancelled, unknown = map(int, counts)
    share = round(met / (met + missed), 4) if met + missed else None
    return Results(met, missed, cancelled, unknown, share)


def _monday(period: str) -> str:
    day = date.fromisoformat(period)
    return (day - timedelta(day.weekday())).isoformat()
