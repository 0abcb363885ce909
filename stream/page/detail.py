"""One case in full, open or not: its recent events, its forecast and the reasons. It blocks."""

from datetime import datetime
from http import HTTPStatus
from typing import Literal
from unicodedata import normalize

import numpy as np
from msgspec.structs import asdict

from forecase.events.event import to_datetime
from forecase.events.messages import Prediction
from forecase.models.case.state import Case
from forecase.models.monitor.paths import PathStep
from forecase.models.sla.clock import SENT
from forecase.reporting.desk import Desk
from forecase.reporting.query import OPEN_STATUSES
from forecase.reporting.rows import Row, as_of_now, rows_of
from forecase.reporting.rules import describe_allowance, describe_target
from forecase.stream.page.errors import RefusalError
from forecase.stream.page.timeline import PastEvent, timeline
from forecase.stream.state.store import Store

State = Literal["open", "ended", "taken_as_finished", "not_followed"]


class Detail(Row):
    """All that the page shows of one case."""

    state: State
    ended: datetime | None
    attributes: dict[str, str]
    events: list[PastEvent]
    earlier_events: int
    milestones: list[PastEvent]  # those of the earlier events that moved a clock
    rules: dict[str, dict[str, str]]  # for each of its targets, in words
    forecast: Prediction | None  # as of `checked`; a case that is over has none
    reasons: list[str]
    path: list[PathStep]  # the likely one, also as of `checked`
    partial: bool  # it was first seen midway


def look_up(desk: Desk, store: Store, case_id: str) -> Detail:
    if not case_id:
        raise RefusalError(HTTPStatus.BAD_REQUEST, "Name a case, as in case?id=T-1042.")
    spellings = [case_id, normalize("NFC", case_id), normalize("NFD", case_id)]
    if not (found := desk.cases(spellings)):
        raise RefusalError(
            HTTPStatus.NOT_FOUND,
            f"There is no case {case_id}. Either none of its events has arrived, or it closed "
            "longer ago than --keep-closed.",
        )
    monitor, (case_id, case) = desk.monitor, next(iter(found.items()))
    (row,) = rows_of(monitor, {case_id: case}, desk.now, ticket_url=desk.ticket_url)
    ended: datetime | None = None if case.ended_at is None else to_datetime(case.ended_at)
    present = as_of_now(monitor, {case_id: case}, desk.now)[case_id]
    checked = monitor.last_snapshots({case_id: case})
    (forecast,) = monitor.assess(checked).decode()
    assessed = monitor.assess(monitor.last_snapshots({case_id: present}))
    ((reasons, _),) = monitor.explain(assessed, np.array([present.lead]))
    if case.is_taken_as_finished:
        ended = row.last_event
    milestones, events = timeline(store, monitor, present, row.targets)
    return Detail(
        **asdict(row),
        state=_state(case),
        ended=ended,
        attributes=case.attributes,
        events=events,
        earlier_events=case.position - len(events),
        milestones=milestones,
        rules=_rules(desk, present, row),
        forecast=None if ended else forecast,
        reasons=reasons,
        path=monitor.likely_paths(checked)[0],
        partial=forecast.partial,
    )


def _rules(desk: Desk, case: Case, row: Row) -> dict[str, dict[str, str]]:
    """With the time that this case is allowed, in place of all the times."""
    found = {}
    for index, target in enumerate(desk.monitor.sla.targets):
        if target.name not in row.targets:
            continue
        rule = found[target.name] = dict(describe_target(target.rules, desk.monitor.rules))
        if not index and case.list("clocks")[0].source == SENT:
            rule["Allows"], rule["Runs"] = "until the deadline sent with the case", "at all hours"
            rule.pop("Except on", None)
        elif row.targets[target.name].status in OPEN_STATUSES:  # or its values may have changed
            rule["Allows"] = describe_allowance(target.rules, case.attributes)
    return found


def _state(case: Case) -> State:
    if case.due is not None:
        return "open"
    if case.ended_at is not None:
        return "ended"
    return "taken_as_finished" if case.live else "not_followed"
