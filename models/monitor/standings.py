"""Each target's status and alert level through a batch, and what a case keeps of them."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple, get_args

import numpy as np

from forecase.events.messages import OpenStatus, Status
from forecase.models.case.state import STANDING, STANDING_DTYPE, Case
from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.sla.clock import NO_DEADLINE, clocks_of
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
_OPEN_STATUSES: tuple[OpenStatus, ...] = get_args(OpenStatus)


class Standings(NamedTuple):
    """Each is [snapshots, targets]."""

    status: Integers
    level: Integers
    alerted: Integers  # the level that has been announced
    is_news: Flags  # it is announced with this snapshot
    is_changed: Flags  # the status is not that of the case's snapshot before


def judge(
    sla: Sla, snapshots: Sequence[CaseSnapshot], clocks: Readings, risk: Floats, alerting: bool
) -> Standings:
    """Without `alerting`, a change stays to be announced at the case's next snapshot."""
    first_rows: dict[str, int] = {}
    case_ids = [each.case_id for each in snapshots]
    case = np.fromiter(map(first_rows.setdefault, case_ids, count()), np.int64, len(case_ids))
    order = case.argsort(kind="stable")
    is_first = np.diff(case[order], prepend=-1) != 0
    stored = np.frombuffer(b"".join([each.state.standings for each in snapshots]), STANDING_DTYPE)
    stored = stored.reshape(risk.shape)[order]
    is_live = np.array([each.state.live for each in snapshots])[order, None]
    is_delayed = np.array([each.as_of < each.state.scored_at for each in snapshots])[order, None]

    thresholds = np.array([each.rules.threshold for each in sla.targets])
    level = alert_levels(
        clocks.verdict[order], risk[order], thresholds, is_first, stored["level"], is_delayed
    )
    back = order.argsort()
    status = clocks.statuses(level[back])

    def previous(values: Integers, field: str) -> Integers:
        return np.where(is_first[:, None], stored[field], np.roll(values, 1, axis=0))

    # A result is news only as it is reached, and a deadline that is made up never is.
    is_changed = status[order] != previous(status[order], "status")
    is_old_result = (status[order] >= MET) & ~is_changed
    worth_telling = np.where(clocks.source[order] == NO_DEADLINE, FINE, level)
    # How a target stood midway through an export is no news either.
    is_superseded = np.array([each.is_superseded for each in snapshots])[order, None]
    can_tell = is_live & alerting & ~is_old_result & ~(is_superseded & (status[order] < MET))
    alerted = carry_forward(worth_telling, can_tell, is_first, stored["alerted"])
    is_news = alerted != previous(alerted, "alerted")
    return Standings(status, level[back], alerted[back], is_news[back], is_changed[back])


def keep_standings(
    sla: Sla,
    snapshots: Sequence[CaseSnapshot],
    clocks: Readings,
    risk: Floats,
    standings: Standings,
    cases: Mapping[str, Case],
) -> None:
    """Note each case's last standings in its state."""
    last = {each.case_id: row for row, each in enumerate(snapshots)}
    rows = np.array(list(last.values()))
    status, risk = standings.status[rows], risk[rows]
    records = np.empty(status.shape, STANDING_DTYPE)
    records["target"], records["status"] = [each.key for each in sla.targets], status
    records["level"], records["alerted"] = standings.level[rows], standings.alerted[rows]
    records["risk"] = np.rint(risk * 10_000)

    urgency = _URGENCY[status]
    if len(sla.targets) > 1:  # beside agreed targets, a made-up deadline counts for nothing
        urgency[clocks.source[rows] == NO_DEADLINE] = 0
    lead = np.arange(len(rows)), (urgency + risk * (urgency > 0)).argmax(axis=1)
    # With none open, a case that has ended stands as its default target did.
    counts = (urgency[lead] > 0) | ~clocks.is_running[rows]
    status = np.where(status < MET, status, (status == MISSED) * OVERDUE)
    for case_id, packed, index, code, chance in zip(
        last,
        records.view(f"V{records.strides[0]}").ravel().tolist(),
        lead[1].tolist(),
        np.where(counts, status[lead], FINE).tolist(),
        np.where(counts, risk[lead], 0).tolist(),
        strict=True,
    ):
        case = cases[case_id]
        case.standings, case.lead, case.risk = packed, index, chance
        case.status = _OPEN_STATUSES[code]


class Standing(NamedTuple):
    """How a stored case stood to one target at its last check."""

    status: Status | None  # None where the target is absent
    alerted: int  # a level
    risk: float


def standings_of(case: Case) -> dict[int, Standing]:
    """By each target's key, which is the `fingerprint` of its name."""
    return {
        key: Standing(None if status == ABSENT else STATUSES[status], alerted, risk / 10_000)
        for key, status, _, alerted, risk in STANDING.iter_unpack(case.standings)
    }


def open_targets(sla: Sla, case: Case) -> dict[str, OpenStatus]:
    """Each agreed target that is open, with its status at the last check."""
    standings = zip(sla.names, STANDING.iter_unpack(case.standings), clocks_of(case), strict=True)
    return {
        name: _OPEN_STATUSES[status]
        for name, (_, status, *_), clock in standings
        if status < MET and clock.source != NO_DEADLINE
    }


def restore_alerts(case: Case, levels: Mapping[int, int]) -> None:
    """Note the levels that were last announced, by each target's key."""
    records = np.frombuffer(case.standings, STANDING_DTYPE).copy()
    for key, level in levels.items():
        own = records["target"] == key
        records["level"][own] = records["alerted"][own] = level
    case.standings = records.tobytes()


def has_news(case: Case) -> bool:
    """Whether some open target's level has not been announced."""
    return any(
        status < MET and level != alerted
        for _, status, level, alerted, _ in STANDING.iter_unpack(case.standings)
    )
