"""Each target's status and alert level through a batch, and what a case keeps of them."""

from typing import NamedTuple

import numpy as np

from forecase.compiled import Bytes, Record, Records, compiled, inlined, record_type
from forecase.events.messages import Status
from forecase.models.case.packing import head_at, standing_at
from forecase.models.case.state import Case
from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.monitor.snapshot import Snapshots
from forecase.models.sla.clock import NO_DEADLINE
from forecase.models.sla.status import (
    ABSENT,
    FINE,
    MET,
    MISSED,
    OVERDUE,
    STATUSES,
    Readings,
    next_level,
    status_of,
)
from forecase.models.sla.targets import Sla

# By status: overdue, at risk, fine, paused, and then those that are not open.
_URGENCY = np.array([4, 6, 8, 2, 0, 0, 0, 0])

_JUDGEMENT = record_type(
    ("risk", "f8"),
    ("status", "i1"),
    ("level", "i1"),
    ("alerted", "i1"),  # the level that has been announced
    ("is_news", "?"),  # it is announced with this snapshot
    ("is_changed", "?"),  # the status is not that of the case's snapshot before
)


def judge(
    sla: Sla, snapshots: Snapshots, clocks: Readings, risk: Floats, alerting: bool
) -> Records:
    """[snapshots, targets]. Without `alerting`, a change waits for the case's next snapshot."""
    standings, last = np.empty(risk.shape, _JUDGEMENT), np.full(len(snapshots.case_ids), -1)
    standings["risk"], states = risk, snapshots.states
    given = snapshots.rows, states.packed, states.starts, clocks.rows
    _judge_all(sla.table.targets, *given, alerting, last, standings)
    return standings


@compiled
def _judge_all(
    targets: Records,
    snapshots: Records,
    packed: Bytes,
    starts: Integers,
    readings: Records,
    alerting: bool,
    last: Integers,
    standings: Records,
) -> None:
    for row, snapshot in enumerate(snapshots):
        case, previous = head_at(packed, starts[row]), last[snapshot.case]
        last[snapshot.case], is_delayed = row, snapshot.as_of < case.scored_at
        for index, target in enumerate(targets):
            own, clock = standings[row, index], readings[row, index]
            if previous < 0:
                status, level, alerted = _as_of(standing_at(packed, starts[row], index))
            else:
                status, level, alerted = _as_of(standings[previous, index])
            own.level = next_level(level, clock.verdict, own.risk, target.threshold, is_delayed)
            own.status = status_of(clock, own.level)
            own.is_changed, own.alerted = own.status != status, alerted
            # A result is news only as it is reached. How a target stood midway through an export
            # is none, and neither is a deadline that is made up.
            can_tell = own.is_changed if own.status >= MET else not snapshot.is_superseded
            if can_tell and case.live and alerting:
                own.alerted = FINE if clock.source == NO_DEADLINE else own.level
            own.is_news = own.alerted != alerted


@inlined
def _as_of(standing: Record) -> tuple[int, int, int]:
    return standing.status, standing.level, standing.alerted


@compiled
def keep_standings(
    cases: Records, snapshots: Records, readings: Records, standings: Records
) -> None:
    """Note each case's last standings in its state, and the target that needs attention most."""
    for row, snapshot in enumerate(snapshots):
        case, most = cases[snapshot.case], (-1, 0.0)
        for index, own in enumerate(standings[row]):
            kept = case.standings[index]
            kept.status, kept.level, kept.alerted = _as_of(own)
            kept.risk, urgency = round(own.risk * 10_000), _URGENCY[own.status]
            if case.standings_count > 1 and readings[row, index].source == NO_DEADLINE:
                urgency = 0  # beside agreed targets, a made-up deadline counts for nothing
            if (urgency, own.risk * (urgency > 0)) > most:
                case.lead, most = index, (urgency, own.risk * (urgency > 0))
        lead, case.status, case.risk = case.standings[case.lead], FINE, 0
        # With none open, a case that has ended stands as its default target did.
        if most[0] or not readings[row, 0].is_running:
            case.status = lead.status if lead.status < MET else OVERDUE * (lead.status == MISSED)
            case.risk = lead.risk


class Standing(NamedTuple):
    """How a stored case stood to one target at its last check."""

    status: Status | None  # None where the target is absent
    alerted: int  # a level
    risk: float


def standings_of(case: Case) -> dict[int, Standing]:
    """By each target's key, which is the `fingerprint` of its name."""
    return {
        key: Standing(None if status == ABSENT else STATUSES[status], alerted, risk / 10_000)
        for key, status, _, alerted, risk, _ in case.list("standings").tolist()
    }


def has_news(standings: Records) -> Flags:
    """For each case: whether some open target's level has not been announced."""
    return ((standings["status"] < MET) & (standings["level"] != standings["alerted"])).any(axis=1)
