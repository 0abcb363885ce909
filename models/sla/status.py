"""How cases stand to their targets, a batch at a time.

The worker, training's labels, the scores, the threshold table and the page all read it from here.
"""

import math
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forecase.compiled import Bytes, Record, Records, compiled, inlined, record_type
from forecase.events.messages import AlertKind, DeadlineSource, Status
from forecase.models.case.packing import clock_at, head_at
from forecase.models.case.table import CaseTable
from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.sla.business_calendar import after, between
from forecase.models.sla.clock import BY_SLA, NO_DEADLINE, SENT
from forecase.models.sla.targets import Phase, Sla, SlaTable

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

    applies: bool  # it has started, and makes a promise about this case
    phase: int
    source: int
    deadline: float
    allowed: float
    used: float
    paused: float
    is_late: bool  # more than the time allowed is used
    is_certain: bool  # false where the case's start, or other facts, were never seen
    is_open: bool
    verdict: int  # for `next_level`
    is_running: bool  # the case itself has not ended


_CODES = {bool: "?", int: "i1", float: "f8"}
_READING = record_type(*((name, _CODES[kind]) for name, kind in Reading.__annotations__.items()))
_QUESTION = record_type(
    ("as_of", "f8"),
    ("checked_at", "f8"),
    ("is_over", "?"),
    ("began_midway", "?"),
    ("likely_over_after", "f8"),
)


class Readings:
    """A `Reading` for each case and target. Each of its fields is here as [cases, targets]."""

    def __init__(self, rows: Records) -> None:
        self.rows = rows
        self.is_running: Flags = rows["is_running"][:, 0]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in Reading._fields:
            raise AttributeError(name)
        return self.rows[name]

    def at(self, row: int, target: int) -> Reading:
        return Reading(*self.rows.item(row, target))

    def of_targets(self, targets: Integers) -> list[Reading]:
        """For each row, the reading of one target."""
        own = self.rows.take(np.arange(len(targets)) * self.rows.shape[1] + targets)
        return list(map(Reading._make, own.tolist()))

    def of_rows(self, rows: slice | Integers) -> "Readings":
        return Readings(self.rows[rows] if isinstance(rows, slice) else self.rows.take(rows, 0))

    def risk(self, chance: Floats) -> Floats:
        """From the chance that each target is missed, which is overwritten."""
        _bound_risks(self.rows, chance)
        return chance


@compiled
def _bound_risks(readings: Records, chance: Floats) -> None:
    """The chance that an open target is missed counts only while it is not yet late."""
    for row in range(readings.shape[0]):
        for index in range(readings.shape[1]):
            own = readings[row, index]
            risk = np.rint(min(max(chance[row, index], 0), 1) * 1e4) / 1e4
            is_missed = own.is_late and own.phase != Phase.CANCELLED
            is_missed &= own.verdict != KEEP or own.phase == Phase.STOPPED
            chance[row, index] = 1.0 if is_missed else risk if own.is_open else 0.0


@inlined
def status_of(reading: Record, level: int) -> int:
    if reading.is_open:
        return PAUSED if reading.phase == Phase.PAUSED and level != OVERDUE else level
    if not (reading.applies and reading.is_certain):
        return ABSENT
    return CANCELLED if reading.phase == Phase.CANCELLED else MISSED if reading.is_late else MET


def time_used(sla: Sla, clocks: Records, at: Floats) -> Floats:
    """The [cases, targets] seconds for which the clocks have run by then."""
    _count_all(sla.table, clocks, np.array(at, float), used := np.empty(clocks.shape))
    return used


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
    asked = np.empty(len(cases), _QUESTION)
    rows = np.empty((len(cases), len(sla.targets)), _READING)
    asked["as_of"], asked["checked_at"] = as_of, as_of if checked_at is None else checked_at
    asked["is_over"], asked["began_midway"] = is_over, began_midway
    asked["likely_over_after"] = likely_over_after
    _read_all(sla.table, cases.packed, cases.starts, asked, float(typical_duration), rows)
    return Readings(rows)


@compiled
def _count_all(sla: SlaTable, clocks: Records, at: Floats, used: Floats) -> None:
    for row in range(len(at)):
        for index, target in enumerate(sla.targets):
            hours = sla.hours[target.first_span : target.last_span]
            used[row, index] = _count(hours, clocks[row, index], at[row])[0]


@inlined
def _count(hours: Records, clock: Record, at: float) -> tuple[float, float]:
    """The seconds for which it has run by then, and been paused."""
    if clock.phase == Phase.RUNNING:
        return clock.used + between(hours, clock.since, at), clock.paused
    if clock.phase == Phase.PAUSED:
        return clock.used, clock.paused + between(hours, clock.since, at)
    return clock.used, clock.paused


@compiled
def _read_all(
    sla: SlaTable, packed: Bytes, starts: Integers, asked: Records, typical: float, rows: Records
) -> None:
    for row, start in enumerate(starts):
        case, question = head_at(packed, start), asked[row]
        at, now = question.as_of, question.checked_at
        if question.is_over:
            at = now = case.time
        for index, target in enumerate(sla.targets):
            clock, own = clock_at(packed, start, index), rows[row, index]
            hours = sla.hours[target.first_span : target.last_span]
            is_open = clock.phase < Phase.STOPPED
            own.phase, own.source, expires = clock.phase, clock.source, clock.expires
            own.deadline, own.allowed = clock.deadline, clock.allowed
            own.used, own.paused = _count(hours, clock, at)
            if clock.phase == Phase.PAUSED and clock.source == BY_SLA and math.isinf(expires):
                own.deadline = after(hours, at, own.allowed - own.used, False)
            if not index and clock.source != BY_SLA:
                # A deadline that was sent or made up is a plain time, which nothing moves.
                if clock.source == NO_DEADLINE:
                    own.deadline = expires = case.start + typical
                own.allowed = own.deadline - case.start
                own.used = (at if is_open else clock.since) - case.start

            judged_at = now if is_open else clock.since
            own.is_late = judged_at > expires or (is_open and case.time < judged_at == expires)
            if question.is_over and is_open and clock.phase != Phase.WAITING:
                own.phase = Phase.CANCELLED if target.has_stop or case.is_gone else Phase.STOPPED
            lacks_start = question.began_midway and not target.has_start
            own.is_certain = clock.source == SENT or not (clock.lacks or lacks_start)
            # Every prediction has a deadline. For a case seen midway it is the latest possible.
            is_promised = own.phase != Phase.WAITING and clock.source != NO_DEADLINE
            own.applies = not index or (is_promised and own.is_certain)
            own.is_open = own.applies and own.phase < Phase.STOPPED
            own.is_running = math.isnan(case.ended_at) and not question.is_over
            may_be_over = now - case.time >= question.likely_over_after and case.time <= expires
            own.verdict = _verdict(own, clock.lacks != 0, may_be_over)


@inlined
def _verdict(reading: Record, lacks_facts: bool, may_be_over: bool) -> int:
    if lacks_facts and reading.source != SENT:
        return KEEP
    if not reading.applies:
        return FINE
    if reading.phase == Phase.CANCELLED:
        return KEEP_MISS  # a deadline that passed is not "recovered"
    if reading.is_late:
        return KEEP if reading.is_open and may_be_over else OVERDUE
    return KEEP_WARNING if reading.phase == Phase.PAUSED else BY_RISK if reading.is_open else FINE


@inlined
def next_level(before: int, verdict: int, risk: float, threshold: float, is_delayed: bool) -> int:
    """FINE, AT_RISK or OVERDUE.

    An event that `is_delayed` knows less than the last check did, so it takes no warning back.
    """
    if verdict == BY_RISK:
        lingers = risk >= threshold * RECOVERY_SHARE or is_delayed
        verdict = AT_RISK if risk >= threshold else KEEP_WARNING if lingers else FINE
    if verdict == KEEP_MISS:
        return OVERDUE if before == OVERDUE else FINE
    if verdict == KEEP_WARNING:
        return AT_RISK if before == AT_RISK else FINE
    return before if verdict == KEEP else verdict


def alert_levels(
    verdict: ArrayLike, risk: ArrayLike, threshold: float, is_first: Flags
) -> Integers:
    """For one target, with each case's snapshots together and in order."""
    levels = np.array(verdict, np.int64)
    _follow_levels(levels, np.array(risk, float), float(threshold), is_first.copy())
    return levels


@compiled
def _follow_levels(levels: Integers, risk: Floats, threshold: float, is_first: Flags) -> None:
    for row, verdict in enumerate(levels):
        before = FINE if is_first[row] else levels[row - 1]
        levels[row] = next_level(before, verdict, risk[row], threshold, False)
