"""Notes each target's result in its case, with the risks and the warning that came before it.

The record is a sum over these notes. A note depends on its own case's past alone, and is replaced
or removed when a case is reopened or corrected, so that no result is counted twice.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from forecase.events.messages import Alert
from forecase.models.case.hashing import fingerprint
from forecase.models.case.state import Case, Result
from forecase.models.distribution import Floats
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.monitor.standings import Standings
from forecase.models.sla.clock import CLOCK, NO_DEADLINE, Clock
from forecase.models.sla.status import ABSENT, AT_RISK, CANCELLED, MISSED, STATUSES, Readings
from forecase.models.sla.targets import Phase, Sla, comparable

# Only a case's first risks are kept. Any other choice would depend on how long the case turns out.
MAX_RISKS = 64
# 16 bits of a target's key, and its risk in per cent.
RISK_DTYPE = np.dtype([("target", "<u2"), ("percent", "u1")])


class ResultKeeper:
    """Keeps the `risks`, `warnings` and `results` of cases up to date."""

    def __init__(self, sla: Sla, labels: Callable[[Case], dict[str, str]]) -> None:
        self._targets, self._labels = sla.targets, labels
        self._short_keys = np.array([each.key & 0xFFFF for each in sla.targets])
        named = [[each.rpartition("=")[0] for each in t.rules.allowed_by] for t in sla.targets]
        self._priorities = [{comparable(each): each for each in own} for own in named]

    def update(
        self,
        snapshots: Sequence[CaseSnapshot],
        clocks: Readings,
        risk: Floats,
        standings: Standings,
        cases: Mapping[str, Case],
    ) -> None:
        is_event = np.array([each.trigger == "event" for each in snapshots])[:, None]
        is_delayed = np.array([each.is_late for each in snapshots])[:, None]
        is_agreed = clocks.applies & (clocks.source != NO_DEADLINE)
        is_scored = is_event & is_agreed & clocks.is_open & ~clocks.is_late
        is_warning = standings.is_news & (standings.alerted == AT_RISK)
        may_differ = standings.is_changed | is_delayed
        has_result = is_agreed & ~clocks.is_open

        chosen = np.nonzero(is_scored | is_warning | may_differ)
        packed = np.empty(len(chosen[0]), RISK_DTYPE)
        packed["target"], packed["percent"] = (
            self._short_keys[chosen[1]],
            np.rint(risk[chosen] * 100),
        )
        columns = *chosen, packed.view(f"V{RISK_DTYPE.itemsize}")
        flags = (each[chosen] for each in (is_scored, is_warning, may_differ, has_result))
        for row, index, noted, scored, warns, differs, is_over in zip(
            *(each.tolist() for each in (*columns, *flags)), strict=True
        ):
            snapshot = snapshots[row]
            case = cases[snapshot.case_id]
            if scored and len(case.risks) < MAX_RISKS * RISK_DTYPE.itemsize:
                case.risks += noted
            if warns:
                notice = clocks.deadline.item(row, index) - snapshot.as_of
                case.warnings = {self._targets[index].key: round(notice)} | (case.warnings or {})
            if differs and is_over:
                status = standings.status.item(row, index)
                self._note(case, snapshot.state, index, status, clocks, row)
            elif differs and case.results:
                name = self._targets[index].name
                case.results = tuple(each for each in case.results if each.target != name)

    def _note(
        self, case: Case, then: Case, index: int, status: int, clocks: Readings, row: int
    ) -> None:
        target = self._targets[index]
        value = (then.attributes or {}).get(target.rules.by or "", "")
        short, size = (target.key & 0xFFFF).to_bytes(2, "little"), RISK_DTYPE.itemsize
        risks, clock = case.risks, Clock._make(CLOCK.unpack_from(then.clocks, index * CLOCK.size))
        if status == ABSENT and clocks.phase.item(row, index) == Phase.CANCELLED:
            status = CANCELLED
        elif status == ABSENT and clocks.is_late.item(row, index) and not then.needs_seeding:
            status = MISSED  # its start was not seen, but what was seen took too long
        result = Result(
            target.name,
            "unknown" if status == ABSENT else STATUSES[status],
            clock.since if clock.phase >= Phase.STOPPED else then.time,  # or its end was inferred
            round(clocks.allowed.item(row, index)),
            round(clocks.used.item(row, index)),
            self._labels(then),
            self._priorities[index].get(comparable(value), ""),
            then.live,
            (case.warnings or {}).get(target.key),
            bytes(
                [risks[at + 2] for at in range(0, len(risks), size) if risks[at : at + 2] == short]
            ),
        )
        others = []
        for old in case.results:
            if old.target != target.name:
                others.append(old)
            elif old.stopped == result.stopped:  # a delayed event: the case has since moved on
                result = replace(result, labels=old.labels, priority=old.priority)
        case.results = (*others, result)


def notice_of(alert: Alert) -> int:
    """The seconds from an alert to its target's deadline."""
    deadline = alert.targets[alert.target].deadline if alert.target in alert.targets else None
    notice = (deadline or alert.deadline) - alert.as_of
    return round(notice.total_seconds())


def restore_warnings(case: Case, warnings: Mapping[int, int]) -> None:
    """After a rebuild, which replays the events but raises no alerts."""
    case.warnings = dict(warnings) or None
    case.results = tuple(
        replace(each, notice=warnings.get(fingerprint(each.target))) for each in case.results
    )
