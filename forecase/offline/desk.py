"""Runs a log up to some time, for its work list, outlook and record with no servers."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path

import pandas as pd

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import LATEST, Event, to_datetime, to_seconds
from forecase.events.messages import Alert
from forecase.events.synced import NOTICES
from forecase.models.case.state import Cases
from forecase.models.case.table import CaseTable
from forecase.models.case.update import CaseUpdater
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.paths import PathStep
from forecase.offline.inputs import read_for_predicting
from forecase.reporting.desk import Desk
from forecase.reporting.open_cases import OpenCases, summarise
from forecase.reporting.record import RecordTable
from forecase.reporting.record_counts import add_counts, count_record
from forecase.reporting.rows import as_of_now
from forecase.times import CLOCK_SKEW, LEAP

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LogRun:
    """A `DeskSource` with the cases as a worker on the events' clock would have them at `as_of`."""

    monitor: Monitor
    as_of: float
    states: Cases
    counts: dict[str, dict[str, int]]  # the record's
    alerts: list[Alert] = field(default_factory=list)  # if they were asked for

    def desk(self, ticket_url: str | None = None) -> Desk:
        return Desk(self.monitor, self, self.as_of, ticket_url)

    def open_cases(self, monitor: Monitor) -> OpenCases:
        watched = {key: case for key, case in self.states.items() if case.due is not None}
        summaries = summarise(monitor, CaseTable.of(watched.values()))
        return OpenCases.of(monitor, dict(zip(watched, summaries, strict=True)))

    def record(self) -> RecordTable:
        return RecordTable.of(self.counts)

    def cases(self, case_ids: Sequence[str]) -> Cases:
        return {each: self.states[each] for each in case_ids if each in self.states}

    def likely_paths(self, case_ids: Sequence[str] = ()) -> dict[str, list[PathStep]]:
        """Of these cases, or else of all that are open."""
        watched = [key for key, case in self.states.items() if case.due is not None]
        if missing := set(case_ids) - set(watched):
            raise ForecaseError(f"No open case is named {min(missing)!r}. Check it, and as_of.")
        cases = as_of_now(self.monitor, self.cases(case_ids or watched), self.as_of)
        paths = self.monitor.likely_paths(self.monitor.last_snapshots(cases)) if cases else []
        return dict(zip(cases, paths, strict=True))


def run_log(
    monitor: Monitor,
    log: Path | pd.DataFrame,
    reading: LogOptions,
    as_of: datetime | None,
    only_open: bool = False,
    progress: Callable[[float], None] = lambda share: None,
    with_alerts: bool = False,
) -> LogRun:
    """With `only_open`, cases that have ended are left out, which is faster but has no record."""
    events = list(read_for_predicting(log, reading, monitor).events())
    now = _present(events, as_of, monitor.sla.targets[0].calendar.zone)
    events = [each for each in events if each.time <= now]
    events = _of_unfinished_cases(monitor, events) if only_open else events
    run, answered = LogRun(monitor, now, {}, {}), 0
    for batch in monitor.follow(events, run.states, now):
        add_counts(run.counts, count_record(monitor, (), moves=batch.moves))
        run.alerts.extend(batch.alerts if with_alerts else ())
        answered += batch.answered
        progress(answered / len(events))
    results = (each for case in run.states.values() for each in case.results)
    add_counts(run.counts, count_record(monitor, results))
    if left_out := sum(not e.live and e.ended_at is None for e in run.states.values()):
        logger.warning("%d cases are not listed, as they seem to follow up closed ones.", left_out)
    return run


def _present(events: Sequence[Event], as_of: datetime | None, zone: tzinfo) -> float:
    if as_of is None:  # an event that is dated in the future must not make every case overdue
        latest = time.time() + CLOCK_SKEW
        return next((e.time for e in reversed(events) if e.time <= latest), events[-1].time)
    if (now := to_seconds(as_of, zone)) < events[0].time:
        first = to_datetime(events[0].time).astimezone(zone)
        raise ForecaseError(f"The log begins at {first:%Y-%m-%d %H:%M}. Give a later --as-of.")
    if now > LATEST - LEAP:
        raise ForecaseError("That --as-of leaves no week ahead. Give an earlier one.")
    return now


def _of_unfinished_cases(monitor: Monitor, events: list[Event]) -> list[Event]:
    cases: Cases = {}
    CaseUpdater(monitor.rules).apply_all((e for e in events if e.activity not in NOTICES), cases)
    ended = {case_id for case_id, case in cases.items() if case.ended_at is not None}
    return [each for each in events if each.case_id not in ended]
