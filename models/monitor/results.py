"""Notes each target's result in its case, with the risks and the warning that came before it.

The record is a sum over these notes. A note depends on its own case's past alone, and is replaced
or removed when a case is reopened or corrected, so that no result is counted twice.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from forecase.compiled import Bytes, Record, Records, compiled, record_type
from forecase.events.messages import Alert
from forecase.models.case.hashing import fingerprint
from forecase.models.case.layout import MAX_RISKS
from forecase.models.case.state import Case, Result
from forecase.models.case.table import CaseRecords
from forecase.models.distribution import Floats
from forecase.models.monitor.snapshot import EVENT, Snapshots
from forecase.models.monitor.standings import Standings
from forecase.models.sla.clock import NO_DEADLINE
from forecase.models.sla.status import ABSENT, AT_RISK, CANCELLED, MISSED, STATUSES, Readings
from forecase.models.sla.targets import Phase, Sla, comparable

# What one snapshot means for one target, and then what its case had noted by then.
_ENTRY = record_type(
    ("case", "i8"),
    ("is_scored", "?"),
    ("is_result", "?"),
    ("percent", "u1"),
    ("notice", "f8"),  # NaN if it gives no warning
    ("risks", "i8"),
)
_STATUSES = [*STATUSES, "unknown"]


class ResultKeeper:
    """Keeps the `risks`, warnings and `results` of cases up to date."""

    def __init__(self, sla: Sla, label_names: Sequence[str]) -> None:
        self._sla, self._label_names = sla, label_names
        named = [[each.rpartition("=")[0] for each in t.rules.allowed_by] for t in sla.targets]
        self._priorities = [{comparable(each): each for each in own} for own in named]

    def update(
        self,
        snapshots: Snapshots,
        clocks: Readings,
        risk: Floats,
        standings: Standings,
        batch: CaseRecords,
    ) -> None:
        taken, entries = snapshots.rows[:, None], np.empty(risk.shape, _ENTRY)
        is_agreed, is_open = clocks.applies & (clocks.source != NO_DEADLINE), clocks.is_open
        may_differ = standings.is_changed | taken["is_late"]
        is_warning = standings.is_news & (standings.alerted == AT_RISK)
        entries["case"], entries["percent"] = taken["case"], np.rint(risk * 100)
        entries["is_scored"] = (taken["trigger"] == EVENT) & is_agreed & is_open & ~clocks.is_late
        entries["is_result"] = is_result = may_differ & is_agreed & ~is_open
        entries["notice"] = np.where(is_warning, np.rint(clocks.deadline - taken["as_of"]), np.nan)
        percents = np.empty((is_result.sum(), MAX_RISKS), np.uint8)
        _note_risks(batch.records, entries, percents)

        chosen = np.nonzero(may_differ)
        results = self._results(snapshots, clocks, standings, entries, percents)
        own = (each.tolist() for each in (entries["case"][chosen], chosen[1], is_result[chosen]))
        for row, index, is_over in zip(*own, strict=True):
            case = batch.cases[row]
            if is_over:
                _note(case, next(results))
            elif case.results:
                name = self._sla.names[index]
                case.results = tuple(each for each in case.results if each.target != name)

    def _results(
        self,
        snapshots: Snapshots,
        clocks: Readings,
        standings: Standings,
        entries: Records,
        percents: Bytes,
    ) -> Iterator[Result]:
        rows, targets = own = np.nonzero(entries["is_result"])
        then, status, sla = snapshots.states[rows], standings.status[own], self._sla
        status[(status == ABSENT) & (clocks.phase[own] == Phase.CANCELLED)] = CANCELLED
        # Its start was not seen, but what was seen took too long.
        status[(status == ABSENT) & clocks.is_late[own] & ~then.head["needs_seeding"]] = MISSED
        clock = then.clocks(len(sla.targets))[np.arange(len(rows)), targets]
        is_inferred = clock["phase"] < Phase.STOPPED
        values = [then.attribute(each.rules.by or "") for each in sla.targets]
        indices, noted = targets.tolist(), entries[own]
        yield from map(
            Result,
            [sla.names[index] for index in indices],
            [_STATUSES[each] for each in status.tolist()],
            np.where(is_inferred, then.head["time"], clock["since"]).tolist(),
            *np.rint([clocks.allowed[own], clocks.used[own]]).astype(np.int64).tolist(),
            then.labels(self._label_names),
            [self._priority(index, values[index][at]) for at, index in enumerate(indices)],
            then.head["live"].tolist(),
            [None if math.isnan(each) else int(each) for each in noted["notice"].tolist()],
            [
                each[:count]
                for each, count in zip(map(bytes, percents), noted["risks"].tolist(), strict=True)
            ],
        )

    def _priority(self, index: int, value: str) -> str:
        return value and self._priorities[index].get(comparable(value), "")


@compiled
def _note_risks(cases: Records, entries: Records, percents: Bytes) -> None:
    """Each entry that is a result gets its target's first warning, and a row of `percents`."""
    results = 0
    for row in range(entries.shape[0]):
        for index in range(entries.shape[1]):
            entry = entries[row, index]
            case = cases[entry.case]
            standing, key = case.standings[index], case.standings[index].target & 0xFFFF
            if entry.is_scored and case.risks_count < MAX_RISKS:
                risk, case.risks_count = case.risks[case.risks_count], case.risks_count + 1
                risk.target, risk.percent = key, entry.percent
            if math.isnan(standing.notice):
                standing.notice = entry.notice
            if entry.is_result:
                entry.notice, entry.risks = standing.notice, 0
                for risk in case.risks[: case.risks_count]:
                    if risk.target == key:
                        percents[results, entry.risks] = risk.percent
                        entry.risks += 1
                results += 1


def _note(case: Case, result: Result) -> None:
    others = []
    for old in case.results:
        if old.target != result.target:
            others.append(old)
        elif old.stopped == result.stopped:  # a delayed event: the case has since moved on
            result = replace(result, labels=old.labels, priority=old.priority)
    case.results = (*others, result)


def notice_of(alert: Alert) -> int:
    """The seconds from an alert to its target's deadline."""
    deadline = alert.targets[alert.target].deadline if alert.target in alert.targets else None
    notice = (deadline or alert.deadline) - alert.as_of
    return round(notice.total_seconds())


def restore_alerts(
    case: Case, record: Record, levels: Mapping[int, int], warnings: Mapping[int, int]
) -> None:
    """After a rebuild, which raises none: each target's last level and first notice, by its key."""
    for standing in record.standings[: record.standings_count]:
        standing.notice = warnings.get(standing.target, math.nan)
        if standing.target in levels:
            standing.level = standing.alerted = levels[standing.target]
    case.results = tuple(
        replace(each, notice=warnings.get(fingerprint(each.target))) for each in case.results
    )
