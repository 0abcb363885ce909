"""One case in full, open or not: its recent events, its forecast and the reasons. It blocks."""

from datetime import datetime
from http import HTTPStatus
from typing import Literal

import msgspec
from msgspec.structs import asdict

from forecase.events.event import to_datetime
from forecase.events.messages import Prediction
from forecase.models.case.state import RECENT, Case
from forecase.models.features.vocabulary import Vocabulary
from forecase.models.monitor.monitor import Monitor
from forecase.stream.page.errors import RefusalError
from forecase.stream.page.rows import Row, rows_of
from forecase.stream.state.store import Store
from forecase.stream.state.transaction import read_case

State = Literal["open", "ended", "taken_as_finished", "not_followed"]


class PastEvent(msgspec.Struct):
    """One event in a case's history on the page."""

    position: int
    timestamp: datetime
    activity: str | None  # None if the name is no longer known
    lifecycle: str | None


class Detail(Row):
    """All that the page shows of one case."""

    state: State
    ended: datetime | None
    attributes: dict[str, str]
    events: list[PastEvent]
    earlier_events: int
    forecast: Prediction | None  # as of `checked`; a case that is over has none
    reasons: list[str]
    partial: bool  # it was first seen midway


def look_up(store: Store, monitor: Monitor, case_id: str, now: float | None) -> Detail:
    (state,) = store.states([case_id])
    if not state:
        raise RefusalError(
            HTTPStatus.NOT_FOUND,
            f"There is no case {case_id}. Either none of its events has arrived, or it closed "
            "longer ago than --keep-closed.",
        )
    case = read_case(state)
    (row,) = rows_of(monitor, {case_id: case}, now)
    ended: datetime | None = None if case.ended_at is None else to_datetime(case.ended_at)
    snapshot = monitor.last_snapshot(case_id, case)
    (forecast,), clocks, _, _ = monitor.assess([snapshot])
    ((reasons, _),) = monitor.explain([snapshot], clocks)
    if case.is_taken_as_finished:
        ended = row.last_event
    events = _timeline(store, monitor.model.encoder.vocabulary, case)
    return Detail(
        **asdict(row),
        state=_state(case),
        ended=ended,
        attributes=case.attributes or {},
        events=events,
        earlier_events=case.position - len(events),
        forecast=None if ended else forecast,
        reasons=reasons,
        partial=forecast.partial,
    )


def _state(case: Case) -> State:
    if case.due is not None:
        return "open"
    if case.ended_at is not None:
        return "ended"
    return "taken_as_finished" if case.live else "not_followed"


def _timeline(store: Store, vocabulary: Vocabulary, case: Case) -> list[PastEvent]:
    recent = list(RECENT.iter_unpack(case.recent))
    stored = store.names([str(step) for _, step, _ in recent])

    def name(step: int, text: str | None) -> tuple[str | None, str | None]:
        if step == case.step:
            return case.activity, case.lifecycle or None
        if text is None:  # the table of names is capped
            return vocabulary.names[vocabulary.place(step)], None
        activity, lifecycle = msgspec.json.decode(text, type=tuple[str, str])
        return activity, lifecycle or None

    first = case.position - len(recent) + 1
    return [
        PastEvent(first + index, to_datetime(time), *name(step, stored[index]))
        for index, (time, step, _) in enumerate(recent)
    ]
