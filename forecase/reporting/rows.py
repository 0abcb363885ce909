"""A case as one line: of the page, of the JSON and of the CSV."""

from collections.abc import Mapping
from datetime import datetime
from urllib.parse import quote

import msgspec
import numpy as np
from msgspec.structs import replace

from forecase.events.event import to_datetime
from forecase.events.messages import DeadlineSource, Factor, OpenStatus, TargetStanding
from forecase.models.case.state import Case
from forecase.models.monitor.monitor import Cases, Monitor
from forecase.models.monitor.reasons.clock_text import describe_clock
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.monitor.standings import standings_of
from forecase.models.sla.clock import BY_SLA, NO_DEADLINE
from forecase.models.sla.status import SOURCES, Reading, Readings
from forecase.models.sla.targets import Phase
from forecase.reporting.open_cases import assignee_of
from forecase.reporting.query import OPEN_STATUSES


class TargetRow(TargetStanding):
    """How one listed case stands to one target."""

    text: str  # how its clock stands, in words


class Row(msgspec.Struct, gc=False):
    """The status, risk and deadline are those of `target`, as `WorkList` chooses it."""

    case_id: str
    status: OpenStatus
    deadline_risk: float
    activity: str
    labels: dict[str, str]
    position: int
    started: datetime
    last_event: datetime
    deadline: datetime
    deadline_source: DeadlineSource
    paused: bool
    checked: datetime  # when the status and the risk were last worked out
    as_of: datetime  # the present, by the worker's clock
    reason: str
    target: str
    targets: dict[str, TargetRow]  # those that apply, with a deadline that was agreed
    needs_seeding: bool
    assignee: str
    ticket_url: str | None
    factors: list[Factor]


def rows_of(
    monitor: Monitor,
    cases: Cases,
    now: float | None,
    chosen: Mapping[str, int] = {},
    ticket_url: str | None = None,
) -> list[Row]:
    """`chosen` has the index of the target that a case is shown with, if that is still open."""
    snapshots = [as_of_now(monitor, case_id, case, now) for case_id, case in cases.items()]
    clocks = monitor.read_clocks(
        [each.state for each in snapshots],
        np.array([each.as_of for each in snapshots]),
        is_over=np.array([each.is_inferred_end for each in snapshots]),
    )
    for at, snapshot in enumerate(snapshots):
        if (index := chosen.get(snapshot.case_id, snapshot.state.lead)) != snapshot.state.lead:
            _lead_with(snapshot.state, monitor, index, clocks.at(at, index))
    rows, explanations = [], monitor.explain(snapshots, clocks)
    for at, (case, snapshot) in enumerate(zip(cases.values(), snapshots, strict=True)):
        state = snapshot.state
        target, clock = monitor.sla.targets[state.lead], clocks.at(at, state.lead)
        first, *others = explanations[at].reasons
        # For a plain deadline the first only restates it, and a row already has that.
        reason = others[0] if others and clock.source != BY_SLA else first
        if len(monitor.sla.targets) > 1 and case.due is not None and clock.source == NO_DEADLINE:
            reason = "no target is open"
        row = Row(
            case_id=snapshot.case_id,
            status=state.status,
            deadline_risk=state.risk,
            activity=snapshot.activity,
            labels=monitor.labels(case),
            position=case.position,
            started=to_datetime(case.start),
            last_event=to_datetime(case.time),
            deadline=to_datetime(clock.deadline),
            deadline_source=SOURCES[clock.source],
            paused=clock.phase == Phase.PAUSED,
            checked=to_datetime(case.scored_at),
            as_of=to_datetime(snapshot.as_of),
            reason=reason,
            target=target.name,
            targets=_targets(monitor, state, clocks, at),
            needs_seeding=state.needs_seeding,
            assignee=assignee_of(case, monitor.rules),
            ticket_url=ticket_url and ticket_url.replace("{case_id}", quote(snapshot.case_id, "")),
            factors=explanations[at].factors,
        )
        rows.append(row)
    return rows


def _lead_with(copy: Case, monitor: Monitor, index: int, clock: Reading) -> None:
    status, _, risk = standings_of(copy)[monitor.sla.targets[index].key]
    if status in OPEN_STATUSES and clock.source != NO_DEADLINE:
        copy.lead, copy.status, copy.risk = index, status, risk


def _targets(monitor: Monitor, case: Case, clocks: Readings, at: int) -> dict[str, TargetRow]:
    standings, found = standings_of(case), {}
    for index, target in enumerate(monitor.sla.targets):
        clock, (status, _, risk) = clocks.at(at, index), standings[target.key]
        if status and clock.applies and clock.source != NO_DEADLINE:
            found[target.name] = TargetRow(
                *(
                    status,
                    to_datetime(clock.deadline),
                    risk,
                    round(clock.allowed),
                    round(clock.used),
                ),
                describe_clock(target, clock, case.scored_at),
            )
    return found


def as_of_now(monitor: Monitor, case_id: str, case: Case, now: float | None) -> CaseSnapshot:
    """Only open cases that are not synced follow the clock. An event may be ahead of it."""
    if case.due is not None and now is not None and now > case.scored_at and not case.is_synced:
        case = replace(case, scored_at=now)
    return monitor.last_snapshot(case_id, case)
