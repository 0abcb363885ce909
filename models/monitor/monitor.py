"""The one path from events to predictions. It does no I/O: callers bring and keep the cases."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, repeat
from time import perf_counter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from forecase.config.settings import Rules
from forecase.events.event import EARLIEST, Event
from forecase.events.messages import Alert, Prediction, Trigger
from forecase.events.synced import GONE, LAST, MORE, NOTICES, SYNCED
from forecase.models.case.backfill import merge_export
from forecase.models.case.moves import Move
from forecase.models.case.state import Case
from forecase.models.case.update import CaseUpdater
from forecase.models.distribution import UNSEEN, Flags, Floats, Integers
from forecase.models.model import Model
from forecase.models.monitor.alerts import Alerts
from forecase.models.monitor.delayed_scoring import DelayedScorer, LiveErrors
from forecase.models.monitor.forecaster import Estimates, Forecaster
from forecase.models.monitor.paths import PathStep
from forecase.models.monitor.predictions import build_predictions
from forecase.models.monitor.reasons.explainer import Explainer, Explanation
from forecase.models.monitor.results import ResultKeeper
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.monitor.standings import Standings, has_news, judge, keep_standings
from forecase.models.monitor.timers import Timers
from forecase.models.monitor.watching import WatchPolicy, without_future_times
from forecase.models.sla.rule_change import adopt_rules
from forecase.models.sla.status import Readings, read_clocks
from forecase.times import CLOCK_SKEW, WEEK

logger = logging.getLogger(__name__)

Cases = dict[str, Case]

# Enough to single out a case or two on which the model fails, in a full batch.
MAX_MODEL_TRIES = 48
# A check that is wanted at once comes this long after the last, so that its id is a new one.
INSTANT = 0.001


class Assessment(NamedTuple):
    """Of some snapshots, row for row."""

    predictions: list[Prediction]
    clocks: Readings
    risk: Floats
    standings: Standings


@dataclass
class BatchResult:
    """The messages that a batch gave, and its counts for the metrics."""

    predictions: list[Prediction] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    repeats: int = 0
    future_events: int = 0
    unseen_activities: int = 0
    unseen_resources: int = 0
    inference_seconds: float = 0.0
    errors: LiveErrors = field(default_factory=dict)


class Monitor:
    """Takes events and case states to predictions and alerts. It changes the states in place.

    By the wall clock, a silence is checked as of the present. By the events' clock, each check is
    made as of the time that it fell due, so a replay gives the same result at any speed.

    Nothing is known of a synced case after the last export, so for it that time is the present.
    """

    def __init__(
        self, model: Model, rules: Rules | None = None, clock: str = "wall", baseline: bool = False
    ) -> None:
        self.model = model
        self.rules = (rules or Rules()).over(model.rules)
        self.by_events = clock == "events"
        recipe = model.card.recipe
        self._updater = CaseUpdater(self.rules, recipe.attributes, recipe.outcomes)
        self.sla, self.attributes = self._updater.sla, self._updater.kept
        self._forecaster = Forecaster(model, self.rules, self.sla)
        # Sentences on where the model should be trained again for these rules.
        self.advice = self._forecaster.advice
        self._policy = WatchPolicy(model, self.by_events)
        self._timers = Timers(model, self.sla)
        self._explainer = Explainer(model, self.sla, self._estimate, not self.rules.no_resources)
        self._alerts = Alerts(self._explainer, self.sla, self.rules.label)
        self.labels = self._alerts.labels
        self._scorer = DelayedScorer(model)
        self._results = ResultKeeper(self.sla, self.labels)
        self._vocabulary = model.encoder.vocabulary
        self._baseline = baseline
        self._has_failed = self._has_asked_for_seeds = False

    def advance(
        self,
        events: Sequence[Event],
        cases: Cases,
        received: Iterable[float | None] = (),
        alerting: bool = True,
        now: float | None = None,
        exported_until: float = EARLIEST,
    ) -> BatchResult:
        """Apply events in the order given, and then score the cases that fell due before `now`.

        `received` has the times of the events' Kafka records. Synced cases are scored if they fell
        due before `exported_until`.
        """
        snapshots: list[CaseSnapshot] = []
        resources = [] if self.rules.no_resources else [event.resource for event in events]
        result = BatchResult(unseen_resources=self.model.encoder.count_unseen(resources))
        self.apply_rules(cases.values())
        for event, received_at in zip(events, received or repeat(None), strict=False):
            case_id = event.case_id
            if event.activity in NOTICES:
                snapshots += self._heed_notice(event, cases.get(case_id))
                continue
            case = cases.get(case_id) or cases.setdefault(case_id, Case())
            mark = event.attributes.get(SYNCED) if event.attributes else None
            case.is_synced = mark is not None
            if (case.known and case.was_seeded_with(event)) or (
                event.event_id and case.is_repeat(event)
            ):
                result.repeats += 1
                continue
            if self.by_events:
                snapshots += self._silences(case_id, case, event.time)
            elif received_at is not None and max(event.time, case.time) > received_at + CLOCK_SKEW:
                event = self._dated_by_its_record(case, event, received_at, result)
            was_running = case.ended_at is None
            is_last = self._updater.apply_with_moves(case, event, result.moves)
            if not case.live and (self.by_events or received_at is not None):
                case.live = self._policy.begins_with(case, event, received_at or 0, mark == LAST)
            # A delayed event is answered as of the last check, so that `as_of` never goes back.
            case.as_of = as_of = case.time if case.time > case.as_of else case.as_of
            snapshot = self._snapshot(case_id, case, "event", as_of)
            if not is_last:
                snapshot.activity = self._vocabulary.name(event.activity, event.lifecycle)
                snapshot.is_late = True
            elif snapshot.step == UNSEEN and was_running:  # no model learns what follows an end
                result.unseen_activities += 1
            snapshots.append(snapshot)
            if mark == MORE:
                snapshot.is_superseded = True
                if case.due is not None and not self.by_events:
                    # No earlier export's time reaches this, so it waits for its other events.
                    case.due = max(case.due, received_at or case.due)
            if was_running and case.ended_at is not None:
                snapshots.append(self._snapshot(case_id, case, "closed", as_of))
        if now is not None:
            for case_id, case in cases.items():
                until = _known_until(case, exported_until) if case.is_synced else now
                snapshots += self._silences(case_id, case, until)
        return self._conclude(snapshots, cases, result, alerting)

    def check(self, cases: Cases, now: float, exported_until: float = EARLIEST) -> BatchResult:
        return self.advance([], cases, now=now, exported_until=exported_until)

    def apply_rules(self, cases: Iterable[Case]) -> None:
        """Bring cases that were stored under other rules under these, and make open ones due."""
        key = self.sla.key
        for case in cases:
            if case.rules_key != key and adopt_rules(self.sla, case) and case.due is not None:
                case.due = min(case.due, case.scored_at + INSTANT)
                if case.needs_seeding and not self._has_asked_for_seeds:
                    self._has_asked_for_seeds = True
                    logger.error(
                        "Some open cases lack the events or attributes that the new rules need. "
                        "They raise no alerts for those targets until you run forecase seed."
                    )

    def adopt(self, exports: Iterable[tuple[Sequence[Event], float]], cases: Cases) -> list[Move]:
        """Seed cases from their exported events, each as of a time. Nothing is published."""
        self.apply_rules(cases.values())
        snapshots, checked_at, moves = [], {}, list[Move]()
        for events, now in exports:
            case_id = events[0].case_id
            case = cases.setdefault(case_id, Case())
            if merge_export(self._updater, case, without_future_times(events, now), moves):
                case.live, case.is_gone = True, False
                checked_at[case_id] = max(case.scored_at, case.time)
                as_of = case.time if case.is_synced else max(now, case.time)
                snapshots.append(self._silence(case_id, case, as_of))
        self._conclude(snapshots, cases, BatchResult(), alerting=False)
        for case_id, before in checked_at.items():
            case = cases[case_id]
            if case.due is not None and has_news(case):
                # A worker announces it, once the topic's events have had their say.
                case.due, case.scored_at = max(case.scored_at, before + INSTANT), before
        return moves

    def follow(
        self,
        events: Iterable[Event],
        cases: Cases | None = None,
        until: float | None = None,
        alerting: bool = True,
    ) -> Iterator[BatchResult]:
        """Run a whole log in memory, and check silences up to `until`, or else its last event."""
        cases = {} if cases is None else cases
        stream = iter(events)
        while batch := list(islice(stream, 4_096)):
            now = batch[-1].time
            yield self.advance(batch, cases, alerting=alerting)
        left = iter([item for item in cases.items() if item[1].due is not None])
        while silent := dict(islice(left, 512)):
            end = now if until is None else until
            yield self.advance([], silent, (), alerting, end, end)

    def last_snapshot(self, case_id: str, case: Case) -> CaseSnapshot:
        """The case as of its last check. It is not changed."""
        trigger: Trigger = "silence" if case.scored_at > case.time else "event"
        trigger = "closed" if case.is_taken_as_finished else trigger
        self.apply_rules([case := replace(case)])
        return self._snapshot(case_id, case, trigger, case.scored_at)

    def assess(self, snapshots: Sequence[CaseSnapshot], alerting: bool = False) -> Assessment:
        """Predict and judge some snapshots, and change nothing."""
        states = [each.state for each in snapshots]
        as_of, steps = np.array([e.as_of for e in snapshots]), np.array([e.step for e in snapshots])
        began_midway = self.model.began_midway(states)
        clocks = self.read_clocks(
            states,
            as_of,
            np.array([each.scored_at for each in states]),
            np.array([each.is_inferred_end for each in snapshots]),
            steps,
            began_midway,
        )
        estimates = self._estimate(states, steps, as_of, clocks)
        standings = judge(self.sla, snapshots, clocks, estimates.risk, alerting)
        predictions = build_predictions(
            self.model, self.sla, snapshots, clocks, estimates, standings.status, began_midway
        )
        return Assessment(predictions, clocks, estimates.risk, standings)

    def explain(self, snapshots: Sequence[CaseSnapshot], clocks: Readings) -> list[Explanation]:
        """For each one's target that needs attention most. `clocks` has a row for each."""
        return self._explainer.explain(snapshots, [each.state.lead for each in snapshots], clocks)

    def likely_paths(self, snapshots: Sequence[CaseSnapshot]) -> list[list[PathStep]]:
        """Each one's steps from here to its end. There are none once it is over."""
        predictions, clocks, _, _ = self.assess(snapshots)
        rows = [
            row for row, e in enumerate(predictions) if clocks.is_running[row] and not e.baseline
        ]
        states, made = [snapshots[e].state for e in rows], [predictions[e] for e in rows]
        found = self._forecaster.paths.find(states, made)
        paths = dict(zip(rows, found, strict=True))
        return [paths.get(row, []) for row in range(len(snapshots))]

    def read_clocks(
        self,
        states: Sequence[Case],
        as_of: Floats,
        checked_at: Floats | None = None,
        is_over: Flags | bool = False,
        steps: Integers | None = None,
        began_midway: Flags | None = None,
    ) -> Readings:
        """`status.read_clocks`, with what the model knows of how cases begin and end."""
        if steps is None:
            steps = self._vocabulary.places(np.array([each.step for each in states], np.uint64))
        return read_clocks(
            self.sla,
            states,
            as_of,
            checked_at,
            is_over,
            self.model.card.typical_duration,
            self.model.began_midway(states) if began_midway is None else began_midway,
            self._timers.likely_over_after[steps],
        )

    def _dated_by_its_record(
        self, case: Case, event: Event, received: float, result: BatchResult
    ) -> Event:
        """Nothing happens after it is sent. Only a log that lies all in the future is left be."""
        if not case.live and abs(event.time - received) > WEEK:
            return event
        if event.time > received + CLOCK_SKEW:
            event = replace(event, time=received)
            result.future_events += 1
        if case.time > received + WEEK:  # its first events were such, and this one shows it
            self._updater.pull_back(case, min(event.time, received))
        return event

    def _heed_notice(self, notice: Event, case: Case | None) -> list[CaseSnapshot]:
        """Close a case that has gone from an export of open cases, or open it again."""
        is_gone = notice.activity == GONE
        if case is None or case.ended_at is not None or case.is_gone == is_gone:
            return []
        case.is_gone = is_gone
        if is_gone:
            return [self._snapshot(notice.case_id, case, "closed", max(case.as_of, case.time))]
        case.due = case.scored_at + INSTANT if case.live else None
        return []

    def _silences(self, case_id: str, case: Case, now: float) -> Iterator[CaseSnapshot]:
        while case.due is not None and case.due < now:
            snapshot = self._silence(case_id, case, case.due if self.by_events else now)
            case.as_of = snapshot.as_of
            yield snapshot

    def _silence(self, case_id: str, case: Case, as_of: float) -> CaseSnapshot:
        as_of = max(as_of, case.scored_at)
        closes_at = self._timers.closes_at(case, self._vocabulary.place(case.step))
        closes = as_of >= closes_at or case.ended_at is not None  # a new rule may have ended it
        return self._snapshot(case_id, case, "closed" if closes else "silence", as_of)

    def _snapshot(self, case_id: str, case: Case, trigger: Trigger, as_of: float) -> CaseSnapshot:
        """Record the snapshot in the case, and set its next check."""
        step = self._vocabulary.place(case.step)
        name = self._vocabulary.names[step] or self._vocabulary.name(case.activity, case.lifecycle)
        if as_of > case.scored_at:
            case.scored_at = as_of
        ended_at = case.time if trigger == "closed" and case.ended_at is None else case.ended_at
        case.due = self._timers.next_check(case, step) if case.live and ended_at is None else None
        return CaseSnapshot(case_id, replace(case), trigger, as_of, name, step, ended_at)

    def _conclude(
        self, snapshots: list[CaseSnapshot], cases: Cases, result: BatchResult, alerting: bool
    ) -> BatchResult:
        if not snapshots:
            return result
        began = perf_counter()
        result.predictions, clocks, risk, standings = self.assess(snapshots, alerting)
        result.inference_seconds = perf_counter() - began
        result.errors = self._scorer.update(snapshots, result.predictions, cases)
        result.alerts = self._alerts.build(snapshots, result.predictions, clocks, standings)
        self._results.update(snapshots, clocks, risk, standings, cases)
        keep_standings(self.sla, snapshots, clocks, risk, standings, cases)
        return result

    def _estimate(
        self, states: list[Case], steps: Integers, as_of: Floats, clocks: Readings
    ) -> Estimates:
        """Where the model fails, halve the batch, so that only cases at fault get a baseline."""
        if self._baseline:
            return self._forecaster.estimate(states, steps, as_of, clocks, baseline=True)
        parts, left, tries = [], [(0, len(states))], 0
        while left:
            start, stop = left.pop()
            rows, tries = slice(start, stop), tries + 1
            given = states[rows], steps[rows], as_of[rows], clocks.of_rows(rows)
            try:
                parts.append(self._forecaster.estimate(*given, baseline=tries > MAX_MODEL_TRIES))
                continue
            except Exception as error:
                if tries > MAX_MODEL_TRIES:
                    raise
                if not self._has_failed:
                    logger.error("The model failed, so some predictions are baselines: %r", error)
                    self._has_failed = True
            if stop - start == 1:
                parts.append(self._forecaster.estimate(*given, baseline=True))
            else:
                left += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
        return Estimates(*map(np.concatenate, zip(*parts, strict=True))) if tries > 1 else parts[0]


def _known_until(case: Case, exported_until: float) -> float:
    """For a synced case. A check that is wanted at once, as under new rules, takes no time."""
    if case.due is not None and case.due <= case.scored_at + INSTANT:
        return max(exported_until, case.scored_at + 2 * INSTANT)
    return exported_until
