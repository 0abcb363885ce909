"""What results and moves add to the record, which is a table of cells with counters in each.

A cell has a period, a kind, a target or activity, a priority as the rules name it, and labels. It
has no case id and no other attribute. Counters are whole numbers, so their sums are exact in any
order.
"""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta, tzinfo
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec
import numpy as np

from forecase.events.event import end_of_day, start_of_day, to_datetime
from forecase.models.case.moves import Moves
from forecase.models.case.state import Result
from forecase.models.distribution import Floats, Integers
from forecase.models.features.vocabulary import FIRST_KNOWN
from forecase.reporting.columns import Labels, distinct_rows
from forecase.reporting.open_cases import OTHER
from forecase.times import MINUTE

if TYPE_CHECKING:
    from forecase.models.monitor.monitor import Monitor

BINS = 10
# In a cell of risks, for each tenth: how many there were, their sum, and how many were of misses.
RISK_COUNTERS = [[f"{what}{tenth}" for what in ("n", "sum", "missed")] for tenth in range(BINS)]
# In a cell of moves, these come before the name of the activity that is reached.
COUNT, SECONDS = "n", "s"

Counts = Mapping[str, Mapping[str, int]]

# Every zone's days begin on a quarter of an hour.
_QUARTER = 15 * MINUTE
_encode = msgspec.json.Encoder().encode


class RecordCell(NamedTuple):
    """Stored as JSON, so the cells sort by their periods."""

    period: str  # its first day. Results have one for each part of a week that is in one month
    kind: Literal["results", "risks", "moves"]
    name: str  # the target, or the activity that the moves leave, which is "" for a case's start
    priority: str
    labels: Labels


def month_of(cell: str) -> str:
    return cell[2:9]


def count_record(
    monitor: "Monitor",
    added: Iterable[Result],
    withdrawn: Iterable[Result] = (),
    moves: Sequence[Moves] = (),
) -> dict[str, dict[str, int]]:
    """The changes to the counters, by cell."""
    cells: defaultdict[tuple[object, ...], defaultdict[str, int]]
    cells, zone = defaultdict(lambda: defaultdict(int)), monitor.sla.targets[0].calendar.zone
    for sign, results in ((1, added), (-1, withdrawn)):
        for result in results:
            month, period = _periods(result.stopped // _QUARTER, zone)
            labels, status = tuple(result.labels.items()), result.status
            counts = cells[period, "results", result.target, result.priority, labels]
            counts[status] += sign
            if status not in ("met", "missed"):
                continue
            counts[f"watched_{status}"] += sign * result.was_watched
            if result.notice is not None:
                counts[f"warned_{status}"] += sign
                counts["notice"] += sign * result.notice * (status == "missed")
            counts, is_missed = cells[month, "risks", result.target, "", labels], status == "missed"
            for percent in result.risks:
                count, total, missed = RISK_COUNTERS[min(percent // 10, BINS - 1)]
                counts[count] += sign
                counts[total] += sign * percent
                counts[missed] += sign * is_missed
                counts["squared_error"] += sign * (percent - 100 * is_missed) ** 2

    for cell, target, number, seconds in (e for own in moves for e in _sum_moves(monitor, own)):
        cells[cell][COUNT + target] += number
        cells[cell][SECONDS + target] += seconds
    changed = ((key, {k: n for k, n in counts.items() if n}) for key, counts in cells.items())
    return {_encode(key).decode(): counts for key, counts in changed if counts}


def _sum_moves(
    monitor: "Monitor", moves: Moves
) -> Iterator[tuple[tuple[object, ...], str, int, int]]:
    """For each cell and activity that is reached: how many moves, and their working seconds."""
    if not len(records := moves.records):
        return
    vocabulary, calendar = monitor.model.encoder.vocabulary, monitor.sla.targets[0].calendar
    names = ["", OTHER, *map(str, vocabulary.names[FIRST_KNOWN:])]
    months = _months(records["reached"], calendar.zone)
    steps = (vocabulary.places(records[each]) for each in ("source", "target"))
    keys, codes = distinct_rows([months, *steps, *moves.labels.T])
    waited = np.rint(calendar.between_many(records["left"], records["reached"]))
    sums = (np.bincount(codes, each * records["sign"]).astype(np.int64) for each in (1, waited))
    for number, seconds, month, source, target, *own in zip(
        *(each.tolist() for each in (*sums, *keys)), strict=True
    ):
        named = tuple(zip(monitor.rules.label, map(moves.texts.get, own), strict=True))
        yield (
            (_first_day(month).isoformat(), "moves", names[source], "", named),
            names[target],
            number,
            seconds,
        )


def _months(times: Floats, zone: tzinfo) -> Integers:
    """In the zone, as months since 1970. That is UTC's month, or the one before or after."""
    in_utc = np.floor(times).astype("M8[s]").astype("M8[M]").astype(np.int64)
    distinct, places = np.unique(in_utc, return_inverse=True)
    begins, ends = np.array([_bounds(each, zone) for each in distinct.tolist()])[places].T
    return in_utc - (times < begins) + (times >= ends)


@lru_cache(maxsize=1_024)
def _bounds(month: int, zone: tzinfo) -> tuple[float, float]:
    first = _first_day(month)
    last = first.replace(day=monthrange(first.year, first.month)[1])
    return start_of_day(first, zone), end_of_day(last, zone)


def _first_day(month: int) -> date:
    return date(1970 + month // 12, month % 12 + 1, 1)


@lru_cache(maxsize=4_096)
def _periods(quarter: float, zone: tzinfo) -> tuple[str, str]:
    """The first day of the month, and that of the week's part in it."""
    day = to_datetime(quarter * _QUARTER).astimezone(zone).date()
    month = day.replace(day=1)
    return month.isoformat(), max(month, day - timedelta(day.weekday())).isoformat()


def add_counts(record: dict[str, dict[str, int]], changes: Counts) -> None:
    """As a commit does in Redis. A cell is replaced, so whoever has read it may keep it."""
    for cell, counts in changes.items():
        old = record.pop(cell, {})
        summed = old | {name: old.get(name, 0) + change for name, change in counts.items()}
        if kept := {name: count for name, count in summed.items() if count}:
            record[cell] = kept
