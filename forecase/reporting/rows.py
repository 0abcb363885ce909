"""A case as one line: of the page, of the JSON and of the CSV."""

from collections.abc import Mapping
from copy import copy
from datetime import datetime
from urllib.parse import quote

import msgspec
import numpy as np

from forecase.events.event import to_datetime
from forecase.events.messages import DeadlineSource, Factor, OpenStatus, TargetStanding
from forecase.models.case.state import Case, Cases
from forecase.models.distribution import Integers
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.predictions import name_activities
from forecase.models.monitor.reasons.clock_text import describe_clock
from forecase.models.monitor.standings import standings_of
from forecase.models.sla.clock import BY_SLA, NO_DEADLINE
from forecase.models.sla.status import SOURCES, Readings
from forecase.models.sla.targets import Phase
from forecase.reporting.open_cases import assignees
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
    present = as_of_now(monitor, cases, now)
    assessed = monitor.assess(snapshots := monitor.last_snapshots(present))
    clocks, states = assessed.clocks, snapshots.states
    leads = [
        _lead(monitor, case, chosen.get(case_id, case.lead), clocks.source[at])
        for at, (case_id, case) in enumerate(present.items())
    ]
    explanations = monitor.explain(assessed, np.array([index for index, _, _ in leads]))
    names, activities = name_activities(monitor.model.encoder.vocabulary, snapshots)
    labels = states.labels(monitor.rules.label)
    rows, assigned = [], states.texts.of(assignees(states, monitor.rules))
    for at, ((case_id, case), state) in enumerate(
        zip(cases.items(), present.values(), strict=True)
    ):
        index, status, risk = leads[at]
        target, clock = monitor.sla.targets[index], clocks.at(at, index)
        first, *others = explanations[at].reasons
        # For a plain deadline the first only restates it, and a row already has that.
        reason = others[0] if others and clock.source != BY_SLA else first
        if len(monitor.sla.targets) > 1 and case.due is not None and clock.source == NO_DEADLINE:
            reason = "no target is open"
        row = Row(
            case_id=case_id,
            status=status,
            deadline_risk=risk,
            activity=names[activities[at]],
            labels=labels[at],
            position=case.position,
            started=to_datetime(case.start),
            last_event=to_datetime(case.time),
            deadline=to_datetime(clock.deadline),
            deadline_source=SOURCES[clock.source],
            paused=clock.phase == Phase.PAUSED,
            checked=to_datetime(case.scored_at),
            as_of=to_datetime(state.scored_at),
            reason=reason,
            target=target.name,
            targets=_targets(monitor, state, clocks, at),
            needs_seeding=state.needs_seeding,
            assignee=assigned[at],
            ticket_url=ticket_url and ticket_url.replace("{case_id}", quote(case_id, "")),
            factors=explanations[at].factors,
        )
        rows.append(row)
    return rows


def _lead(
    monitor: Monitor, case: Case, index: int, sources: Integers
) -> tuple[int, OpenStatus, float]:
    """The index of the target that it is shown with, and its status and risk."""
    if index != case.lead and sources[index] != NO_DEADLINE:
        status, _, risk = standings_of(case)[monitor.sla.targets[index].key]
        if status in OPEN_STATUSES:
            return index, status, risk
    return case.lead, case.status, case.risk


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


def as_of_now(monitor: Monitor, cases: Cases, now: float | None) -> Cases:
    """Copies under the monitor's rules, as if checked now.

    Only open cases that are not synced follow the clock. An event may be ahead of it.
    """
    copies = {case_id: copy(case) for case_id, case in cases.items()}
    for case in copies.values():
        if case.due is not None and now is not None and now > case.scored_at and not case.is_synced:
            case.scored_at = now
    monitor.apply_rules(copies.values())
    return copies
