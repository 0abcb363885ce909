"""How cases stand to their targets, a batch at a time.

The worker, training's labels, the scores, the threshold table and the page all read it from here.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forecase.compiled import Records
from forecase.events.messages import AlertKind, DeadlineSource, Status
from forecase.models.case.table import CaseTable
from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.sla.clock import BY_SLA, NO_DEADLINE, SENT
from forecase.models.sla.targets import Phase, Sla

# A case at risk recovers only well below the threshold, so that it cannot flap around it.
RECOVERY_SHARE = 0.6

# A status is stored as its place here. The first three are also the alert levels.
STATUSES: tuple[Status, ...] = get_args(Status)
FINE, AT_RISK, OVERDUE, PAUSED, MET, MISSED, CANCELLED, ABSENT = range(8)
ALERT_KINDS: tuple[AlertKind, ...] = ("recovered", "at_risk", "missed")  # by level
SOURCES: tuple[DeadlineSource, ...] = ("typical", "sla", "event")
# What a clock says of the alert level, where it does not dictate FINE or OVERDUE.
KEEP_MISS, KEEP_WARNING, KEEP, BY_RISK = range(3, 7)


class Reading(NamedTuple):
    """One case's clock for one target. Seconds are working ones where the source is `BY_SLA`."""

    applies: bool
    phase: int
    source: int
    deadline: float
    allowed: float
    used: float
    paused: float
    is_late: bool
    is_certain: bool


_reading_columns = attrgetter(*Reading._fields)


@dataclass(frozen=True)
class Readings:
    """Each is [cases, targets]. `Reading` has the same fields for one of them."""

    applies: Flags  # it has started, and makes a promise about this case
    phase: NDArray[np.int8]
    source: NDArray[np.int8]
    deadline: Floats
    allowed: Floats
    used: Floats
    paused: Floats
    is_late: Flags  # more than the time allowed is used
    is_certain: Flags  # false where the case's start, or other facts, were never seen
    verdict: Integers  # for `alert_levels`
    is_running: Flags  # [cases]: the case itself has not ended

    def at(self, row: int, target: int) -> Reading:
        return Reading(*[each.item(row, target) for each in _reading_columns(self)])

    def of_targets(self, targets: Integers) -> list[Reading]:
        """For each row, the reading of one target."""
        own = np.arange(len(targets)), targets
        return list(map(Reading, *(each[own].tolist() for each in _reading_columns(self))))

    def of_rows(self, rows: slice | Flags | Integers) -> "Readings":
        return Readings(*(each[rows] for each in vars(self).values()))

    @property
    def is_open(self) -> Flags:
        return self.applies & (self.phase < Phase.STOPPED)

    def risk(self, chance: Floats) -> Floats:
        """The chance that an open target is missed counts only while it is not yet late."""
        is_missed = self.is_late & (self.phase != Phase.CANCELLED)
        is_missed &= (self.verdict != KEEP) | (self.phase == Phase.STOPPED)
        return np.where(is_missed, 1.0, np.where(self.is_open, chance.clip(0, 1).round(4), 0.0))

    def statuses(self, levels: Integers) -> Integers:
        is_open = self.phase < Phase.STOPPED
        while_open = np.where((self.phase == Phase.PAUSED) & (levels != OVERDUE), PAUSED, levels)
        result = np.where(self.phase == Phase.CANCELLED, CANCELLED, MET + self.is_late)
        shown = self.applies & (is_open | self.is_certain)
        return np.where(shown, np.where(is_open, while_open, result), ABSENT)


def working_time(sla: Sla, clocks: Records, at: Floats) -> tuple[Floats, Floats]:
    """The [cases, targets] seconds for which the clocks have run by then, and been paused."""
    since = np.empty(clocks.shape)
    for index, target in enumerate(sla.targets):
        since[:, index] = target.calendar.between_many(clocks["since"][:, index], at)
    return (
        clocks["used"] + np.where(clocks["phase"] == Phase.RUNNING, since, 0),
        clocks["paused"] + np.where(clocks["phase"] == Phase.PAUSED, since, 0),
    )


def read_clocks(
    sla: Sla,
    cases: CaseTable,
    as_of: Floats,
    checked_at: Floats | None = None,
    is_over: ArrayLike = False,
    typical_duration: float = np.inf,
    began_midway: ArrayLike = False,
    likely_over_after: ArrayLike = np.inf,
) -> Readings:
    """The clocks at `as_of`. One that had run out by `checked_at`, a later check, stays late.

    A case that `is_over` ended with its last event, though nothing said so. One that has been
    quiet for `likely_over_after` seconds has probably done so.
    """
    clocks = cases.clocks(len(sla.targets))
    start, last, ended_at = map(cases.column, ("start", "time", "ended_at"))
    at = np.where(is_over, last, as_of)
    now = np.where(is_over, last, as_of if checked_at is None else checked_at)[:, None]
    used, paused = working_time(sla, clocks, at)
    phase, source, expires = clocks["phase"], clocks["source"], clocks["expires"].copy()
    deadline, allowed = clocks["deadline"].copy(), clocks["allowed"].copy()
    is_open = phase < Phase.STOPPED
    if (is_on_hold := (phase == Phase.PAUSED) & (source == BY_SLA) & np.isinf(expires)).any():
        for index, target in enumerate(sla.targets):
            rows = is_on_hold[:, index]
            left = (allowed - used)[rows, index]
            deadline[rows, index] = target.calendar.after_many(at[rows], left)

    # A deadline that was sent or made up is a plain time, which nothing moves.
    is_typical, is_plain = source[:, 0] == NO_DEADLINE, source[:, 0] != BY_SLA
    deadline[is_typical, 0] = expires[is_typical, 0] = start[is_typical] + typical_duration
    allowed[is_plain, 0] = (deadline[:, 0] - start)[is_plain]
    used[is_plain, 0] = (np.where(is_open[:, 0], at, clocks["since"][:, 0]) - start)[is_plain]

    judged_at = np.where(is_open, now, clocks["since"])
    is_quiet = is_open & (now > last[:, None])
    is_late = (judged_at > expires) | ((judged_at == expires) & is_quiet)
    if np.any(is_over):
        ends = [Phase.CANCELLED if each.rules.stop else Phase.STOPPED for each in sla.targets]
        ends_here = is_open & (phase != Phase.WAITING) & np.reshape(is_over, (-1, 1))
        phase = np.where(ends_here, np.array(ends, np.int8), phase)
        phase[ends_here & cases.column("is_gone")[:, None]] = Phase.CANCELLED
        is_open = phase < Phase.STOPPED

    is_sent, lacks_facts = source == SENT, clocks["lacks"] != 0
    lacks_start = np.reshape(began_midway, (-1, 1)) & [not t.rules.start for t in sla.targets]
    is_certain = is_sent | ~(lacks_facts | lacks_start)
    applies = (phase != Phase.WAITING) & (source != NO_DEADLINE) & is_certain
    # Every prediction has a deadline. For a case seen midway it is the latest that it can be.
    applies[:, 0] = True

    is_likely_over = now[:, 0] - last >= likely_over_after
    may_be_over = is_open & is_likely_over[:, None] & (last[:, None] <= expires)
    verdict = np.where(phase == Phase.PAUSED, KEEP_WARNING, np.where(is_open, BY_RISK, FINE))
    verdict = np.where(is_late, np.where(may_be_over, KEEP, OVERDUE), verdict)
    verdict[phase == Phase.CANCELLED] = KEEP_MISS  # a deadline that passed is not "recovered"
    verdict[~applies] = FINE
    verdict[lacks_facts & ~is_sent] = KEEP
    times = deadline, allowed, used, paused
    is_running = np.isnan(ended_at) & np.logical_not(is_over)
    return Readings(applies, phase, source, *times, is_late, is_certain, verdict, is_running)


def alert_levels(
    verdict: Integers,
    risk: Floats,
    thresholds: float | Floats,
    is_first: Flags,
    before: ArrayLike = FINE,
    is_delayed: Flags | bool = False,
) -> Integers:
    """FINE, AT_RISK or OVERDUE for [snapshots, targets], with each case's rows together, in order.

    `before` has the levels ahead of a case's first row. An event that `is_delayed` knows less
    than the last check did, so it takes no warning back.
    """
    lingers = (risk >= thresholds * RECOVERY_SHARE) | is_delayed
    by_risk = np.where(risk >= thresholds, AT_RISK, np.where(lingers, KEEP_WARNING, FINE))
    verdict = np.where(verdict == BY_RISK, by_risk, verdict)
    before, keeps_miss = np.asarray(before), (verdict == KEEP_MISS) | (verdict == KEEP)
    is_overdue = carry_forward(verdict == OVERDUE, ~keeps_miss, is_first, before == OVERDUE)
    is_warned = carry_forward(verdict == AT_RISK, verdict <= KEEP_MISS, is_first, before == AT_RISK)
    return np.where(is_overdue, OVERDUE, is_warned)


def carry_forward(
    values: Flags | Integers, is_set: Flags, is_first: Flags, before: ArrayLike
) -> NDArray[Any]:
    """Where a value is not set, the last one of its case that was, or else the one `before`."""
    values = np.where(is_set, values, before)
    rows = np.where(is_set | is_first[:, None], np.arange(len(values))[:, None], 0)
    return values[np.maximum.accumulate(rows), np.arange(values.shape[1])]
