"""The one path from events to predictions. It does no I/O: callers bring and keep the cases."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, repeat
from time import perf_counter

from msgspec.structs import replace

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.events.messages import Alert, Prediction, Trigger
from forecase.models.case.backfill import merge_export
from forecase.models.case.state import Case
from forecase.models.case.update import CaseUpdater
from forecase.models.distribution import UNSEEN
from forecase.models.model import Model
from forecase.models.monitor.alerts import Alerts
from forecase.models.monitor.delayed_scoring import DelayedScorer, LiveErrors
from forecase.models.monitor.predictions import predict
from forecase.models.monitor.reasons import explain
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.sla.status import Watch
from forecase.times import WEEK

logger = logging.getLogger(__name__)

Cases = dict[str, Case]


@dataclass
class BatchResult:
    predictions: list[Prediction] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    repeats: int = 0
    unseen_activities: int = 0
    unseen_resources: int = 0
    inference_seconds: float = 0.0
    errors: LiveErrors = field(default_factory=dict)


class Monitor:
    """Changes the cases that it is given in place.

    By the wall clock, a silence is checked as of the present. By the events' clock, each check is
    made as of the time that it fell due, so a replay gives the same result at any speed.
    """

    def __init__(
        self, model: Model, rules: Rules | None = None, clock: str = "wall", baseline: bool = False
    ) -> None:
        self.model = model
        self.rules = (rules or Rules()).over(model.card.recipe.rules)
        self.by_events = clock == "events"
        self._updater = CaseUpdater(self.rules, model.card.recipe.attributes)
        self.watch = Watch(model, self.rules, self._updater.sla)
        self._alerts = Alerts(model, self.watch, self.rules.label)
        self.labels = self._alerts.labels
        self.attributes = self._updater.kept
        self._scorer = DelayedScorer(model)
        self._vocabulary = model.encoder.vocabulary
        self._baseline = baseline
        self._has_failed = False

    def advance(
        self,
        events: Sequence[Event],
        cases: Cases,
        received: Iterable[float | None] = (),
        alerting: bool = True,
        now: float | None = None,
    ) -> BatchResult:
        """Apply events in the order given, and then score the cases that fell due before `now`.

        `received` has the times of the events' Kafka records.
        """
        snapshots: list[CaseSnapshot] = []
        resources = [] if self.rules.no_resources else [event.resource for event in events]
        result = BatchResult(unseen_resources=self.model.encoder.count_unseen(resources))
        for event, received_at in zip(events, received or repeat(None), strict=False):
            case_id = event.case_id
            case = cases.get(case_id) or cases.setdefault(case_id, Case())
            if (case.known and case.was_seeded_with(event)) or (
                event.event_id and case.is_repeat(event)
            ):
                result.repeats += 1
                continue
            if self.by_events:
                snapshots += self._silences(case_id, case, event.time)
            was_running = case.ended_at is None
            is_last = self._updater.apply(case, event)
            if is_last and case.known is None:
                case.live = self.by_events or (
                    received_at is not None and abs(event.time - received_at) <= WEEK
                )
            snapshot = self._snapshot(case_id, case, "event", case.time)
            if not is_last:
                snapshot.activity = self._vocabulary.name(event.activity, event.lifecycle)
                snapshot.is_late = True
            elif snapshot.step == UNSEEN and was_running:  # no model learns what follows an end
                result.unseen_activities += 1
            snapshots.append(snapshot)
            if was_running and case.ended_at is not None:
                snapshots.append(self._snapshot(case_id, case, "closed", case.time))
        if now is not None:
            snapshots += [each for item in cases.items() for each in self._silences(*item, now)]
        return self._conclude(snapshots, cases, result, alerting)

    def check(self, cases: Cases, now: float) -> BatchResult:
        return self.advance([], cases, now=now)

    def adopt(self, exports: Iterable[tuple[Sequence[Event], float]], cases: Cases) -> None:
        """Seed cases from their exported events, each as of a time. Nothing counts as news."""
        snapshots = []
        for events, now in exports:
            case_id = events[0].case_id
            case = cases.setdefault(case_id, Case())
            if merge_export(self._updater, case, events):
                case.live = True
                snapshots.append(self._silence(case_id, case, max(now, case.time)))
        self._conclude(snapshots, cases, BatchResult(), alerting=False)
        for case in (cases[snapshot.case_id] for snapshot in snapshots):
            if case.alerted == "fine" and case.deadline_source != "typical":
                case.alerted = case.status

    def follow(self, events: Iterable[Event]) -> Iterator[BatchResult]:
        """Run a whole log with its cases in memory, and check silences up to its last event."""
        cases: Cases = {}
        stream = iter(events)
        while batch := list(islice(stream, 4_096)):
            now = batch[-1].time
            yield self.advance(batch, cases)
        left = iter([item for item in cases.items() if item[1].due is not None])
        while silent := dict(islice(left, 512)):
            yield self.check(silent, now)

    def last_snapshot(self, case_id: str, case: Case) -> CaseSnapshot:
        """The case as of its last check. It is not changed."""
        trigger: Trigger = "silence" if case.scored_at > case.time else "event"
        trigger = "closed" if case.is_taken_as_finished else trigger
        return self._snapshot(case_id, replace(case), trigger, case.scored_at)

    def review(self, case_id: str, case: Case) -> tuple[Prediction, list[str]]:
        """A case's forecast and reasons as of its last check, for a person to look at."""
        (prediction,) = self._predict([snapshot := self.last_snapshot(case_id, case)])
        return prediction, explain(self.model, snapshot, prediction)

    def _silences(self, case_id: str, case: Case, now: float) -> Iterator[CaseSnapshot]:
        while case.due is not None and case.due < now:
            yield self._silence(case_id, case, case.due if self.by_events else now)

    def _silence(self, case_id: str, case: Case, as_of: float) -> CaseSnapshot:
        as_of = max(as_of, case.scored_at)
        closes = as_of >= self.watch.closes_at(case, self._vocabulary.place(case.step))
        return self._snapshot(case_id, case, "closed" if closes else "silence", as_of)

    def _snapshot(self, case_id: str, case: Case, trigger: Trigger, as_of: float) -> CaseSnapshot:
        """Note the moment in the case, and set its next check."""
        step = self._vocabulary.place(case.step)
        name = self._vocabulary.names[step] or self._vocabulary.name(case.activity, case.lifecycle)
        if as_of > case.scored_at:
            case.scored_at = as_of
        deadline, source = case.deadline, case.deadline_source = self.watch.deadline(case, as_of)
        ended_at = case.time if trigger == "closed" and case.ended_at is None else case.ended_at
        case.due = self.watch.next_check(case, step) if case.live and ended_at is None else None
        return CaseSnapshot(
            case_id, replace(case), trigger, as_of, name, step, deadline, source, ended_at
        )

    def _conclude(
        self, snapshots: list[CaseSnapshot], cases: Cases, result: BatchResult, alerting: bool
    ) -> BatchResult:
        began = perf_counter()
        result.predictions = self._predict(snapshots) if snapshots else []
        result.inference_seconds = perf_counter() - began
        result.errors = self._scorer.update(snapshots, result.predictions, cases)
        result.alerts = self._alerts.update(snapshots, result.predictions, cases, alerting)
        return result

    def _predict(self, snapshots: list[CaseSnapshot]) -> list[Prediction]:
        """Where the model fails, halve the batch, so that only cases at fault get a baseline."""
        try:
            return predict(self.model, snapshots, self._baseline)
        except Exception as error:
            if not self._has_failed:
                logger.error("The model failed, so some predictions are baselines: %r", error)
                self._has_failed = True
        if len(snapshots) == 1:
            return predict(self.model, snapshots, baseline=True)
        half = len(snapshots) // 2
        return self._predict(snapshots[:half]) + self._predict(snapshots[half:])
