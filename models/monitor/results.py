"""Notes each target's result in its case, with the risks and the warning that came before it.

The record is a sum over these notes. A note depends on its own case's past alone, and is replaced
or removed when a case is reopened or corrected, so that no result is counted twice.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from forecase.compiled import Bytes, Record, Records, compiled, inlined, record_type
from forecase.events.messages import Alert
from forecase.models.case.hashing import fingerprint
from forecase.models.case.layout import MAX_RISKS
from forecase.models.case.packing import clock_at, head_at
from forecase.models.case.state import Case, Result
from forecase.models.case.table import CaseRecords
from forecase.models.monitor.snapshot import EVENT, Snapshots
from forecase.models.sla.clock import NO_DEADLINE
from forecase.models.sla.status import ABSENT, AT_RISK, CANCELLED, MISSED, STATUSES, Readings
from forecase.models.sla.targets import Phase, Sla, comparable

# A snapshot and target at which a result is reached or may be undone, and what was noted by then.
_CHANGE = record_type(
    ("row", "i8"),
    ("target", "i8"),
    ("is_result", "?"),
    ("status", "i8"),
    ("stopped", "f8"),
    ("allowed", "i8"),
    ("used", "i8"),
    ("was_watched", "?"),
    ("notice", "f8"),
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
        standings: Records,
        batch: CaseRecords,
        has_risks: bool,
    ) -> None:
        changes = np.empty(standings.size, _CHANGE)
        percents = np.empty((standings.size, MAX_RISKS), np.uint8)
        given = snapshots.rows, snapshots.states.packed, clocks.rows, standings, has_risks
        changes = changes[: _note_risks(batch.records, *given, changes, percents)]
        if not len(changes):
            return
        then, sla = snapshots.states[changes["row"]], self._sla
        labels = then.labels(self._label_names)
        values = [then.attribute(each.rules.by) if each.rules.by else None for each in sla.targets]
        cases = map(batch.cases.__getitem__, snapshots.rows["case"][changes["row"]].tolist())
        for at, (case, change) in enumerate(zip(cases, changes.tolist(), strict=True)):
            _, index, is_result, status, stopped, allowed, used, was_watched, notice, risks = change
            name, own = sla.names[index], values[index]
            if is_result:
                priority = self._priorities[index].get(comparable(own[at]), "") if own else ""
                outcome = name, _STATUSES[status], stopped, allowed, used, labels[at], priority
                notice, noted = None if math.isnan(notice) else round(notice), percents[at, :risks]
                _note(case, Result(*outcome, was_watched, notice, noted.tobytes()))
            elif case.results:
                case.results = tuple(each for each in case.results if each.target != name)


@compiled
def _note_risks(
    cases: Records,
    snapshots: Records,
    packed: Bytes,
    readings: Records,
    standings: Records,
    has_risks: bool,
    changes: Records,
    percents: Bytes,
) -> int:
    """And each target's first warning. Returns how many changes there are, each with `percents`."""
    count = 0
    for row, snapshot in enumerate(snapshots):
        case, then = cases[snapshot.case], head_at(packed, snapshot.start)
        for index, own in enumerate(standings[row]):
            clock, kept = readings[row, index], case.standings[index]
            key, is_agreed = kept.target & 0xFFFF, clock.applies and clock.source != NO_DEADLINE
            is_scored = (
                snapshot.trigger == EVENT and is_agreed and clock.is_open and not clock.is_late
            )
            if is_scored and has_risks and case.risks_count < MAX_RISKS:
                risk, case.risks_count = case.risks[case.risks_count], case.risks_count + 1
                risk.target, risk.percent = key, round(own.risk * 100)
            if own.is_news and own.alerted == AT_RISK and math.isnan(kept.notice):
                kept.notice = clock.deadline - snapshot.as_of
            if not (own.is_changed or snapshot.is_late):
                continue
            change, stored = changes[count], clock_at(packed, snapshot.start, index)
            change.row = row
            change.target = index
            change.is_result = is_agreed and not clock.is_open
            change.status, change.risks = _result_status(own.status, clock, then), 0
            # A clock that has not stopped belongs to a case whose end was inferred.
            change.stopped = stored.since if stored.phase >= Phase.STOPPED else then.time
            change.allowed, change.used = round(clock.allowed), round(clock.used)
            change.was_watched, change.notice = then.live, kept.notice
            for risk in case.risks[: case.risks_count]:
                if risk.target == key:
                    percents[count, change.risks] = risk.percent
                    change.risks += 1
            count += 1
    return count


@inlined
def _result_status(status: int, clock: Record, case: Record) -> int:
    if status == ABSENT and clock.phase == Phase.CANCELLED:
        return CANCELLED
    if status == ABSENT and clock.is_late and not case.needs_seeding:
        return MISSED  # its start was not seen, but what was seen took too long
    return status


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
