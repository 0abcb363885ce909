"""The stream task: what a worker does with one assignment of partitions."""

import logging
import math
import random
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from msgspec.structs import replace

from forecase.config.settings import WorkerOptions
from forecase.events.decoder import EventDecoder
from forecase.events.erased import ErasedCases
from forecase.events.event import EARLIEST
from forecase.stream.checkpoint.backfill import load_seeds
from forecase.stream.checkpoint.committer import Committer
from forecase.stream.checkpoint.erasure import remove_erased
from forecase.stream.checkpoint.outbox import encode_result
from forecase.stream.checkpoint.recovery import finish_rebuild
from forecase.stream.checkpoint.watermark import Watermark, min_watermark
from forecase.stream.erasure.topic import ErasedTopic
from forecase.stream.errors import TaskRestartError
from forecase.stream.health import Health
from forecase.stream.kafka.codec import DecodedBatch
from forecase.stream.kafka.source import Assignment, Fetch, Record, Source
from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.stream.kafka.zone_shift import ZoneShift
from forecase.stream.metrics.worker import Metrics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.late_export import describe_late_export
from forecase.stream.state.offsets import PartitionState, StoredOffsets
from forecase.stream.state.store import (
    MAX_NAMES,
    SHARDS,
    CaseConflictError,
    Changes,
    Store,
    due_cases,
)
from forecase.stream.state.transaction import CaseTransaction, step_names
from forecase.stream.worker.rules import RuleTracker

logger = logging.getLogger(__name__)

PUNCTUATE_SECONDS = 1.0
FLOWING_SECONDS = 0.1
TRIM_SECONDS = 60.0
# Timers in one checkpoint: with no events, and at least beside them.
IDLE_TIMERS, MIN_TIMERS = 512, 64


@dataclass(frozen=True)
class WorkerContext:
    """What outlives a worker's tasks."""

    store: Store
    topics: Topics
    source: Source
    committer: Committer
    models: ModelReloader
    health: Health
    metrics: Metrics
    options: WorkerOptions
    decoder: EventDecoder
    offset_thread: Executor
    # All events are sent in time order, and when they are sent says nothing.
    is_replay: bool = False
    rules: RuleTracker = field(default_factory=RuleTracker)
    zone_shift: ZoneShift = field(default_factory=ZoneShift)


class StreamTask:
    """Processes events, fires timers and rebuilds state, on the task thread."""

    def __init__(
        self,
        context: WorkerContext,
        assignment: Assignment,
        topic: TopicOffsets,
        erased: ErasedCases,
    ) -> None:
        self.assignment, self._context, self._topic = assignment, context, topic
        self._erased = erased
        self._store, self._committer = context.store, context.committer
        self._watermark = Watermark(context.models.monitor.by_events, context.is_replay)
        self._punctuated_at = self._fetched_at = self._trimmed_at = -math.inf
        self._next_topic: Future[TopicOffsets] | None = None
        self._timers_until: float | None = None  # set while timers may be due
        self._exported_until = EARLIEST  # likewise for synced cases
        self._late_export: str | None = None
        self._rules_key = 0  # of the rules that the timers have been set for
        self._named: set[tuple[str, str]] = set()

    @classmethod
    def start(cls, context: WorkerContext, assignment: Assignment) -> Self:
        topics, options, monitor = context.topics, context.options, context.models.monitor
        erased = remove_erased(ErasedTopic(topics), context.store, context.health.progressed)
        claim = context.committer.claim(topics, assignment.partitions, options.skip_existing)
        context.metrics.lost_events.inc(claim.lost_events)
        if claim.stored.erased != erased.version:
            raise TaskRestartError("erasure")
        if erased:
            context.metrics.drop_erased_labels()
        task = cls(context, assignment, claim.topic, erased)
        task._seek()
        # After the claim: should the store be wiped in between, the next commit is refused.
        load_seeds(
            *(topics, context.store, monitor, options.keep_closed),
            on_progress=lambda _: context.health.progressed(),
        )
        return task

    def process(self, fetch: Fetch | None, may_defer: bool) -> bool:
        """Returns whether timers may still be due.

        While events flow, timers and watermarks share their checkpoints, so that no event waits.
        """
        if fetch is None:
            if time.monotonic() - self._fetched_at < FLOWING_SECONDS:
                return False
            self._committer.settle()
        if time.monotonic() - self._punctuated_at >= PUNCTUATE_SECONDS:
            self._punctuate_when_ready(is_idle=fetch is None)
        if fetch is not None:
            self._process_fetch(fetch, may_defer)
            self._fetched_at = time.monotonic()
        elif self._timers_until is not None:
            self._apply(self._decode({}), self._positions, IDLE_TIMERS)
        return self._timers_until is not None

    @property
    def _positions(self) -> dict[int, int]:
        return {key: self._committer.latest.of(key).offset for key in self.assignment.partitions}

    def _limit(self, partition: int) -> float:
        """The offset at which a rebuild makes the partition wait for the others."""
        stored = self._committer.latest
        if not stored.rebuild:
            return math.inf
        target = stored.rebuild[partition].offset if partition in stored.rebuild else 0
        return max(target, stored.of(partition).offset)

    def _states_at(self, offsets: dict[int, int]) -> dict[int, PartitionState]:
        states = self._watermark.advance(self._committer.latest, offsets)
        return {key: replace(each, rules=self._rules_key) for key, each in states.items()}

    def _seek(self) -> None:
        paused = [key for key, at in self._positions.items() if at >= self._limit(key)]
        self._context.source.seek(self._positions, paused)

    def _punctuate_when_ready(self, is_idle: bool) -> None:
        """Asking Kafka for the topic's offsets takes several batches' time, so no event waits."""
        context = self._context
        asked = self._next_topic or context.offset_thread.submit(context.topics.offsets)
        if is_idle or asked.done():
            self._topic, self._next_topic = asked.result(), None
            self._punctuate(is_idle)
        else:
            self._next_topic = asked

    def _punctuate(self, is_idle: bool) -> None:
        """The periodic work: the watermark, a rebuild's end, health and lag."""
        context, committer, partitions = self._context, self._committer, self.assignment.partitions
        self._punctuated_at = time.monotonic()
        if self._topic.id != committer.latest.topic_id:
            raise TaskRestartError("topic_replaced")
        self._rules_key = context.models.monitor.sla.key
        context.rules.reschedule(self._store, committer, self._rules_key)
        stored = StoredOffsets.read(self._store)
        self._watermark.tick(self._topic, stored)
        if is_idle:
            states = self._states_at(self._positions)
            committer.commit(committer.prepare(Changes(), [], states))
        stored.partitions |= committer.latest.partitions
        context.metrics.rules_differ.set(context.rules.rules_differ(stored))
        self._timers_until = None if stored.rebuild else min_watermark(stored, self._topic.end)
        self._exported_until = stored.exported_until(self._topic.end)
        self._check_export(stored)
        if committer.latest.rebuild and stored.has_replayed and 0 in partitions:
            finish_rebuild(
                *(context.topics, self._store, committer, context.models.monitor),
                *(context.options.keep_closed, context.health.progressed),
            )
            self._seek()
        if 0 in partitions and self._punctuated_at - self._trimmed_at >= TRIM_SECONDS:
            self._trimmed_at = self._punctuated_at
            self._store.trim_record()

        ends = {key: self._topic.end.get(key, 0) for key in partitions}
        if all(at >= min(ends[key], self._limit(key)) for key, at in self._positions.items()):
            context.health.progressed()
        lag = sum(max(self._topic.high.get(key, 0) - at, 0) for key, at in self._positions.items())
        context.metrics.set_assignment(partitions, lag, bool(stored.rebuild), self._timers_until)

    def _check_export(self, stored: StoredOffsets) -> None:
        problem = describe_late_export(self._store, stored)
        if problem and problem != self._late_export:
            logger.error("%s", problem)
        self._late_export = problem
        self._context.metrics.set_export(stored.export, problem is not None)

    def _process_fetch(self, fetch: Fetch, may_defer: bool) -> None:
        if fetch.error is not None:
            raise fetch.error
        if fetch.starts != self._positions:
            self._seek()
            return
        records, ends, is_rebuilding = fetch.records, fetch.ends, self._committer.latest.rebuild
        if is_rebuilding:
            ends = {key: int(min(end, self._limit(key))) for key, end in ends.items()}
            records = {
                key: [r for r in each if r.offset < ends[key]] for key, each in records.items()
            }
        batch = self._decode(records)
        self._watermark.observe(batch.events)
        self._context.zone_shift.warn_once(batch.events, batch.received)
        defer = may_defer and fetch.is_full and not is_rebuilding
        self._apply(batch, ends, max(len(batch.events), MIN_TIMERS), defer)
        self._context.health.progressed()

    def _decode(self, records: Mapping[int, Sequence[Record]]) -> DecodedBatch:
        return DecodedBatch(self._context.decoder, *records.values())

    def _apply(
        self, batch: DecodedBatch, ends: dict[int, int], most_timers: int, defer: bool = False
    ) -> None:
        while True:
            due = []
            if self._timers_until is not None:
                count, partitions = len(self._topic.end), self.assignment.partitions
                shards = [shard for shard in range(SHARDS) if shard % count in partitions]
                due = due_cases(
                    self._store, shards, self._timers_until, self._exported_until, most_timers
                )
            try:
                if due or ends != self._positions:
                    # Until fired timers are written, the store goes on giving them as due.
                    self._checkpoint(batch, ends, due, defer and not due)
                break
            except CaseConflictError:  # another writer was first: read the cases again
                self._context.health.progressed()
                time.sleep(random.uniform(0, 0.02))
        if len(due) < most_timers:
            self._timers_until = None

    def _checkpoint(
        self, batch: DecodedBatch, ends: dict[int, int], due: list[str], defer: bool
    ) -> None:
        context, committer, monitor = self._context, self._committer, self._context.models.monitor
        publish, now = not committer.latest.rebuild, self._timers_until if due else None
        case_ids = [each.case_id for each in batch.events]
        partitions = dict(zip(case_ids, [each.partition for each in batch.records], strict=True))
        transaction = CaseTransaction.begin(
            self._store, [*partitions, *due], committer.pending_states()
        )
        committer.flush()
        if self._erased:  # such a case has no state, so only new ids need hashing
            batch.skip(self._erased.among(partitions.keys() - transaction.cases.keys()), "erased")
        given = batch.events, transaction.cases, () if context.is_replay else batch.received
        result = (
            monitor.advance(*given, True, now, self._exported_until)
            if publish
            else monitor.restore(*given)
        )
        if now:
            committer.fired_until = now, self._exported_until
        changes = transaction.prepare(
            monitor, context.options.keep_closed, partitions, result.moves
        )
        context.rules.report_values(monitor, transaction.table)
        steps = {(event.activity, event.lifecycle) for event in batch.events} - self._named
        changes.names = step_names(steps)
        states = self._states_at(ends)
        states |= {
            key: replace(states[key], last_read=each) for key, each in batch.last_read.items()
        }
        if publish:
            messages = [*encode_result(result), batch.dead_letters(context.topics.options)]
            record = partial(
                context.metrics.record_batch, batch, result, *transaction.changed_results()
            )
            checkpoint = committer.prepare(changes, messages, states, on_published=record)
        else:
            checkpoint = committer.prepare(changes, [], states)
        (committer.defer if defer else committer.commit)(checkpoint)
        if len(self._named) < MAX_NAMES:
            self._named |= steps
