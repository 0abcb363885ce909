"""A case as one line: of the page, of the JSON and of the CSV."""

from datetime import datetime

import msgspec
from msgspec.structs import replace

from forecase.events.event import to_datetime
from forecase.events.messages import DeadlineSource
from forecase.models.case.state import Case, Status
from forecase.models.monitor.monitor import Cases, Monitor
from forecase.models.monitor.predictions import predict
from forecase.models.monitor.reasons import explain
from forecase.models.monitor.snapshot import CaseSnapshot


class Row(msgspec.Struct, gc=False):
    case_id: str
    status: Status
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


def rows_of(monitor: Monitor, cases: Cases, now: float | None) -> list[Row]:
    if not cases:
        return []
    snapshots = [_present(monitor, case_id, case, now) for case_id, case in cases.items()]
    # Reasons are facts from the lookup table, so a list need not run the networks.
    predictions = predict(monitor.model, snapshots, baseline=True)
    return [
        Row(
            snapshot.case_id,
            case.status,
            case.risk,
            snapshot.activity,
            monitor.labels(case),
            case.position,
            to_datetime(case.start),
            to_datetime(case.time),
            prediction.deadline,
            prediction.deadline_source,
            case.due is not None and monitor.watch.is_paused(case),
            to_datetime(case.scored_at),
            prediction.as_of,
            _most_telling(explain(monitor.model, snapshot, prediction)),
        )
        for case, snapshot, prediction in zip(cases.values(), snapshots, predictions, strict=True)
    ]


def _present(monitor: Monitor, case_id: str, case: Case, now: float | None) -> CaseSnapshot:
    """Only open cases follow the clock, and a case's last event may be ahead of it."""
    if case.due is not None and now is not None and now > case.scored_at:
        case = replace(case, scored_at=now)
    return monitor.last_snapshot(case_id, case)


def _most_telling(reasons: list[str]) -> str:
    """The first reason restates the deadline, which a row already has."""
    return reasons[1] if len(reasons) > 1 else reasons[0]
