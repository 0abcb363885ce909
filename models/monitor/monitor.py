"""The one path from events to predictions. It does no I/O: callers bring and keep the cases."""

import logging
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from operator import attrgetter
from time import perf_counter

import numpy as np

from forecase.config.settings import Rules
from forecase.events.event import EARLIEST, Event
from forecase.events.messages import Alert, Prediction
from forecase.events.synced import NOTICES
from forecase.models.case import event_columns
from forecase.models.case.backfill import merge_exports
from forecase.models.case.moves import MoveBuffer, Moves
from forecase.models.case.state import Case, Cases, under_other_rules
from forecase.models.case.table import CaseRecords, CaseTable
from forecase.models.case.update import EVENTS_A_BATCH, CaseUpdater, list_cases
from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.model import Model
from forecase.models.monitor.alerts import AlertMessage, Alerts, decode_alert
from forecase.models.monitor.delayed_scoring import DelayedScorer, LiveErrors
from forecase.models.monitor.event_loop import EventLoop
from forecase.models.monitor.forecaster import Forecaster
from forecase.models.monitor.paths import PathStep
from forecase.models.monitor.predictions import Predictions, Predictor
from forecase.models.monitor.reasons.explainer import Explainer, Explanation
from forecase.models.monitor.results import ResultKeeper
from forecase.models.monitor.snapshot import EVENT, SILENCE, Snapshots, last_snapshots
from forecase.models.monitor.standings import has_news, judge, keep_standings
from forecase.models.monitor.timers import INSTANT, Timing
from forecase.models.monitor.watching import without_future_times
from forecase.models.sla.clock import NO_DEADLINE
from forecase.models.sla.rule_change import adopt_rules
from forecase.models.sla.status import BY_RISK, KEEP, Readings, read_clocks

logger = logging.getLogger(__name__)

SILENT_CASES_A_BATCH = 1_024


@dataclass
class BatchResult:
    """The messages that a batch gave, and its counts for the metrics."""

    writer: Alerts
    parts: list[Predictions] = field(default_factory=list)
    moves: list[Moves] = field(default_factory=list)
    repeats: int = 0
    future_events: int = 0
    unseen_activities: int = 0
    unseen_resources: int = 0
    inference_seconds: float = 0.0
    errors: LiveErrors = field(default_factory=dict)

    @cached_property
    def predictions(self) -> list[Prediction]:
        """As a consumer of the topic reads them."""
        return [each for part in self.parts for each in part.decode()]

    @cached_property
    def alert_messages(self) -> list[AlertMessage]:
        """Written when first asked for, since their reasons take more passes of the model."""
        return [each for part in self.parts for each in self.writer.build(part)]

    @cached_property
    def alerts(self) -> list[Alert]:
        return [decode_alert(each.value) for each in self.alert_messages]

    @property
    def answered(self) -> int:
        """How many events got a prediction."""
        return sum(int((part.rows["trigger"] == EVENT).sum()) for part in self.parts)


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
        self._forecaster = Forecaster(model, self.rules, self.sla, baseline)
        # Sentences on where the model should be trained again for these rules.
        self.advice = self._forecaster.advice
        self._timing = Timing.of(model, self.sla, self.by_events)
        self._predictor = Predictor(model, self.sla)
        names_resources = not self.rules.no_resources
        self._explainer = Explainer(model, self.sla, self._forecaster.estimate, names_resources)
        self._alerts = Alerts(self._explainer, self.sla, self.rules.label)
        self._scorer = DelayedScorer(model)
        self._results = ResultKeeper(self.sla, self.rules.label)
        self._vocabulary = model.encoder.vocabulary
        self._has_asked_for_seeds = False

    def advance(
        self,
        events: Sequence[Event],
        cases: Cases,
        received: Sequence[float] = (),
        alerting: bool = True,
        now: float | None = None,
        exported_until: float = EARLIEST,
    ) -> BatchResult:
        """Apply events in the order given, and then score the cases that fell due before `now`.

        `received` has the times of the events' Kafka records. Synced cases are scored if they fell
        due before `exported_until`.
        """
        conclude = partial(self._conclude, alerting=alerting)
        until = math.nan if now is None else now
        result = self._run(events, cases, received, conclude, until, exported_until)
        if not self.rules.no_resources:
            result.unseen_resources = self.model.encoder.count_unseen([e.resource for e in events])
        return result

    def restore(
        self, events: Sequence[Event], cases: Cases, received: Sequence[float]
    ) -> BatchResult:
        """Apply events that were answered before, with no model. `rescore` then gives the risks."""
        return self._run(events, cases, received, self._note_results)

    def rescore(self, cases: Cases) -> None:
        """Note each case's risks as of its last check. The levels that were announced stand."""
        self.apply_rules(cases.values())
        made, batch = self.assess(self.last_snapshots(cases)), CaseRecords(cases.values())
        made.clocks.verdict[made.clocks.source != NO_DEADLINE] = KEEP
        standings = judge(self.sla, made.snapshots, made.clocks, made.standings["risk"], False)
        keep_standings(batch.records, made.snapshots.rows, made.clocks.rows, standings)
        batch.save()

    def check(self, cases: Cases, now: float, exported_until: float = EARLIEST) -> BatchResult:
        return self.advance([], cases, now=now, exported_until=exported_until)

    def apply_rules(self, cases: Collection[Case]) -> None:
        """Bring cases that were stored under other rules under these, and make open ones due."""
        if not (stale := under_other_rules(cases, self.sla.key)):
            return
        batch = CaseRecords(stale)
        for case in batch.records:
            if adopt_rules(self.sla, case) and not math.isnan(case.due):
                case.due = min(case.due, case.scored_at + INSTANT)
                if case.needs_seeding and not self._has_asked_for_seeds:
                    self._has_asked_for_seeds = True
                    logger.error(
                        "Some open cases lack the events or attributes that the new rules need. "
                        "They raise no alerts for those targets until you run forecase seed."
                    )
        batch.save()

    def adopt(self, exports: Iterable[tuple[Sequence[Event], float]], cases: Cases) -> list[Moves]:
        """Seed cases from their exported events, each as of a time. Nothing is published."""
        self.apply_rules(cases.values())
        exported, times, again = {}, {}, []
        for events, now in exports:
            if (case_id := events[0].case_id) in exported:
                again.append((events, now))
            else:
                exported[case_id], times[case_id] = without_future_times(events, now), now
        case_ids, moves = merge_exports(self._updater, exported, cases)
        checks = [Event(each, "", times[each]) for each in case_ids]
        batch, columns = self._updater.load(checks, case_ids, [cases[each] for each in case_ids])
        own, asked = batch.records, columns.events
        own["live"], own["is_gone"], asked["kind"] = True, False, event_columns.CHECK
        asked["time"] = np.where(own["is_synced"], own["time"], asked["time"].clip(own["time"]))
        before = np.maximum(own["scored_at"], own["time"])
        loop = EventLoop(self._updater.rules, self._timing, batch)
        for snapshots in loop.run(case_ids, columns, MoveBuffer.of(0, ())):
            self._conclude(snapshots, batch, BatchResult(self._alerts), alerting=False)
        # A worker announces these, once the topic's events have had their say.
        waits = has_news(own["standings"][:, : len(self.sla.targets)]) & ~np.isnan(own["due"])
        own["due"][waits] = np.maximum(own["scored_at"], before + INSTANT)[waits]
        own["scored_at"][waits] = before[waits]
        batch.save()
        return moves + (self.adopt(again, cases) if again else [])

    def follow(
        self,
        events: Iterable[Event],
        cases: Cases | None = None,
        until: float | None = None,
        alerting: bool = True,
    ) -> Iterator[BatchResult]:
        """Run a whole log in memory, and check silences up to `until`, or else its last event."""
        cases = {} if cases is None else cases
        for batch, own, now in _in_batches(events, cases, until):
            yield self.advance(batch, own, (), alerting, now, EARLIEST if now is None else now)

    def backtest(
        self, events: Iterable[Event], at_events: bool = True, until: float | None = None
    ) -> Iterator[Predictions]:
        """Of what `follow` predicts, what can be scored, with none of its bookkeeping.

        That is `at_events`, and at the silence checks whose risk could raise a warning.
        """

        def conclude(snapshots: Snapshots, _: CaseRecords, result: BatchResult) -> None:
            chosen = (snapshots.rows["trigger"] == EVENT) & at_events
            if (is_silence := snapshots.rows["trigger"] == SILENCE).any():
                chosen |= is_silence & (self._clocks_at(snapshots).verdict == BY_RISK).any(axis=1)
            if chosen.any():
                result.parts.append(self.assess(snapshots[chosen]))

        for batch, own, now in _in_batches(events, {}, until):
            end = math.nan if now is None else now
            yield from self._run(batch, own, (), conclude, end, end).parts

    def labels(self, case: Case) -> dict[str, str]:
        attributes = case.attributes if self.rules.label else {}
        return {name: attributes.get(name, "") for name in self.rules.label}

    def last_snapshots(self, cases: Cases) -> Snapshots:
        """The cases as of their last checks. They are not changed."""
        self.apply_rules(copies := list(map(copy, cases.values())))
        return last_snapshots(list(cases), CaseTable.of(copies), self._vocabulary)

    def assess(self, snapshots: Snapshots, alerting: bool = False) -> Predictions:
        """Predict and judge some snapshots, and change nothing."""
        states, rows = snapshots.states, snapshots.rows
        clocks = self._clocks_at(snapshots, began_midway := self.model.began_midway(states))
        estimates = self._forecaster.estimate(states, rows["step"], rows["as_of"], clocks)
        standings = judge(self.sla, snapshots, clocks, estimates.risk, alerting)
        return self._predictor.predict(snapshots, clocks, estimates, standings, began_midway)

    def explain(self, assessed: Predictions, targets: Integers) -> list[Explanation]:
        """For one target of each snapshot, by its index."""
        risk = assessed.standings["risk"][np.arange(len(targets)), targets]
        snapshots, everywhere = assessed.snapshots, np.ones(len(targets), bool)
        return self._explainer.explain(snapshots, targets, assessed.clocks, everywhere, risk)

    def likely_paths(self, snapshots: Snapshots) -> list[list[PathStep]]:
        """Each one's steps from here to its end. There are none once it is over."""
        predictions = self.assess(snapshots)
        rows = np.flatnonzero(predictions.clocks.is_running & ~predictions.rows["baseline"])
        found = self._forecaster.paths.find(snapshots.states[rows], predictions.decode(rows))
        paths = dict(zip(rows.tolist(), found, strict=True))
        return [paths.get(row, []) for row in range(len(snapshots))]

    def read_clocks(
        self,
        states: CaseTable,
        as_of: Floats,
        checked_at: Floats | None = None,
        is_over: Flags | bool = False,
        steps: Integers | None = None,
        began_midway: Flags | None = None,
    ) -> Readings:
        """`status.read_clocks`, with what the model knows of how cases begin and end."""
        if steps is None:
            steps = self._vocabulary.places(states.column("step"))
        return read_clocks(
            self.sla,
            states,
            as_of,
            checked_at,
            is_over,
            self.model.card.typical_duration,
            self.model.began_midway(states) if began_midway is None else began_midway,
            self._timing.likely_over_after[steps],
        )

    def _run(
        self,
        events: Sequence[Event],
        cases: Cases,
        received: Sequence[float],
        conclude: Callable[[Snapshots, CaseRecords, BatchResult], None],
        now: float = math.nan,
        exported_until: float = math.nan,
    ) -> BatchResult:
        case_ids = list_cases(events, () if math.isnan(now) else cases)
        own = [cases.get(each) or cases.setdefault(each, Case()) for each in case_ids]
        self.apply_rules(own)
        batch, columns = self._updater.load(events, case_ids, own)
        if received:
            columns.events["received"] = received
        if any(map(attrgetter("known"), own)):
            columns.events["kind"][_find_seeded(events, cases)] = event_columns.SEEDED

        loop = EventLoop(self._updater.rules, self._timing, batch)
        result, moves = BatchResult(self._alerts), MoveBuffer.of(len(events), self.rules.label)
        for snapshots in loop.run(case_ids, columns, moves, now, exported_until):
            conclude(snapshots, batch, result)
        batch.save()
        for row in np.flatnonzero(batch.records["position"] == 0).tolist():
            del cases[case_ids[row]]  # there was only a notice of it
        result.moves = [moves.moves(batch.texts)]
        for name in ("repeats", "future_events", "unseen_activities"):
            setattr(result, name, int(loop.counts[name]))
        return result

    def _clocks_at(self, snapshots: Snapshots, began_midway: Flags | None = None) -> Readings:
        rows, checked_at = snapshots.rows, snapshots.states.column("scored_at")
        moments = rows["as_of"], checked_at, rows["is_inferred_end"]
        return self.read_clocks(snapshots.states, *moments, rows["step"], began_midway)

    def _note_results(self, snapshots: Snapshots, batch: CaseRecords, _: BatchResult) -> None:
        clocks = self._clocks_at(snapshots)
        risk = clocks.risk(np.zeros(clocks.rows.shape))
        standings = judge(self.sla, snapshots, clocks, risk, alerting=False)
        self._results.update(snapshots, clocks, standings, batch, has_risks=False)
        batch.records["last_pending_count"][snapshots.rows["case"]] = 0
        keep_standings(batch.records, snapshots.rows, clocks.rows, standings)

    def _conclude(
        self, snapshots: Snapshots, batch: CaseRecords, result: BatchResult, alerting: bool
    ) -> None:
        began = perf_counter()
        predictions = self.assess(snapshots, alerting)
        result.inference_seconds += perf_counter() - began
        result.parts.append(predictions)
        self._scorer.update(predictions, batch, result.errors)
        clocks, standings = predictions.clocks, predictions.standings
        self._results.update(snapshots, clocks, standings, batch, has_risks=True)
        keep_standings(batch.records, snapshots.rows, clocks.rows, standings)


def _in_batches(
    events: Iterable[Event], cases: Cases, until: float | None
) -> Iterator[tuple[list[Event], Cases, float | None]]:
    """Events with all the cases, and then the cases that are left open with the log's end."""
    stream, end = iter(events), until
    while batch := list(islice(stream, EVENTS_A_BATCH)):
        end = batch[-1].time if until is None else until
        yield batch, cases, None
    left = iter([item for item in cases.items() if item[1].due is not None])
    while silent := dict(islice(left, SILENT_CASES_A_BATCH)):
        yield [], silent, end


def _find_seeded(events: Sequence[Event], cases: Cases) -> list[int]:
    """The events that their cases' exports had. Each of its ties answers for one event only."""
    found = []
    for at, event in enumerate(events):
        case = cases[event.case_id]
        if case.known and event.activity not in NOTICES and (left := case.known.less(event)):
            case.known = left
            found.append(at)
    return found
