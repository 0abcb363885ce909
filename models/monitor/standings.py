"""Each target's status and alert level through a batch, and what a case keeps of them."""

from typing import NamedTuple

import numpy as np

from forecase.compiled import Records
from forecase.events.messages import Status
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
    alert_levels,
    carry_forward,
)
from forecase.models.sla.targets import Sla

# By status: overdue, at risk, fine, paused, and then those that are not open.
_URGENCY = np.array([4, 6, 8, 2, 0, 0, 0, 0])


class Standings(NamedTuple):
    """Each is [snapshots, targets]."""

    status: Integers
    level: Integers
    alerted: Integers  # the level that has been announced
    is_news: Flags  # it is announced with this snapshot
    is_changed: Flags  # the status is not that of the case's snapshot before


def judge(
    sla: Sla, snapshots: Snapshots, clocks: Readings, risk: Floats, alerting: bool
) -> Standings:
    """Without `alerting`, a change stays to be announced at the case's next snapshot."""
    case, head = snapshots.rows["case"], snapshots.states.head
    order = case.argsort(kind="stable")
    is_first = np.diff(case[order], prepend=-1) != 0
    stored = snapshots.states[order].standings(len(sla.targets))
    is_live = head["live"][order, None]
    is_delayed = (snapshots.rows["as_of"] < head["scored_at"])[order, None]

    thresholds = np.array([each.rules.threshold for each in sla.targets])
    level = alert_levels(
        clocks.verdict[order], risk[order], thresholds, is_first, stored["level"], is_delayed
    )
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    status = clocks.statuses(level[back])

    def previous(values: Integers, field: str) -> Integers:
        return np.where(is_first[:, None], stored[field], np.roll(values, 1, axis=0))

    # A result is news only as it is reached, and a deadline that is made up never is.
    is_changed = status[order] != previous(status[order], "status")
    is_old_result = (status[order] >= MET) & ~is_changed
    worth_telling = np.where(clocks.source[order] == NO_DEADLINE, FINE, level)
    # How a target stood midway through an export is no news either.
    is_superseded = snapshots.rows["is_superseded"][order, None]
    can_tell = is_live & alerting & ~is_old_result & ~(is_superseded & (status[order] < MET))
    alerted = carry_forward(worth_telling, can_tell, is_first, stored["alerted"])
    is_news = alerted != previous(alerted, "alerted")
    return Standings(status, level[back], alerted[back], is_news[back], is_changed[back])


def keep_standings(
    sla: Sla,
    snapshots: Snapshots,
    clocks: Readings,
    risk: Floats,
    standings: Standings,
    cases: Records,
) -> None:
    """Note each case's last standings in its state."""
    own, from_end = np.unique(snapshots.rows["case"][::-1], return_index=True)
    rows = len(snapshots) - 1 - from_end
    status, risk = standings.status[rows], np.rint(risk[rows] * 10_000)
    records = cases["standings"][:, : len(sla.targets)]
    records["status"][own], records["risk"][own] = status, risk
    records["level"][own], records["alerted"][own] = standings.level[rows], standings.alerted[rows]

    urgency = _URGENCY[status]
    if len(sla.targets) > 1:  # beside agreed targets, a made-up deadline counts for nothing
        urgency[clocks.source[rows] == NO_DEADLINE] = 0
    lead = np.arange(len(rows)), (10_000 * urgency + risk * (urgency > 0)).argmax(axis=1)
    # With none open, a case that has ended stands as its default target did.
    counts = (urgency[lead] > 0) | ~clocks.is_running[rows]
    status = np.where(status < MET, status, (status == MISSED) * OVERDUE)
    cases["lead"][own], cases["status"][own] = lead[1], np.where(counts, status[lead], FINE)
    cases["risk"][own] = np.where(counts, risk[lead], 0)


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
