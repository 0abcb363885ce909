"""A worker's duties for as long as it holds its partitions: events, silence checks, rebuilding."""

import math
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from forecase.config.settings import WorkerOptions
from forecase.events.decoder import EventDecoder
from forecase.stream.checkpoint.backfill import plant_seeds
from forecase.stream.checkpoint.committer import Committer, Servers
from forecase.stream.checkpoint.recovery import finish_rebuild
from forecase.stream.checkpoint.watermark import Watermark, settled_time
from forecase.stream.health import Health
from forecase.stream.kafka.codec import DecodedBatch, parcels_of
from forecase.stream.kafka.source import Assignment, Fetch, Record
from forecase.stream.metrics.worker import Metrics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.store import MAX_NAMES, CaseChangedError, Commit
from forecase.stream.state.transaction import CaseTransaction, step_names

SURVEY_SECONDS = 1.0
FLOWING_SECONDS = 0.1
# Silence checks in one commit: with no events, and at least beside them.
IDLE_CHECKS, MIN_CHECKS = 512, 64


@dataclass(frozen=True)
class WorkerContext:
    servers: Servers
    models: ModelReloader
    health: Health
    metrics: Metrics
    options: WorkerOptions
    decoder: EventDecoder


class StreamTask:
    def __init__(self, place: WorkerContext, assignment: Assignment) -> None:
        self.assignment, self._place, self._store = assignment, place, place.servers.store
        self._tenure = Committer(place.servers, assignment, place.options.skip_existing)
        # After the claim: should the store be wiped in between, the next commit is refused.
        plant_seeds(
            place.servers.topics,
            self._store,
            place.models.monitor,
            place.options.keep_closed,
            lambda _: place.health.progressed(),
        )
        self._clock = Watermark(place.models.monitor.by_events)
        self._survey, self._surveyed_at = self._tenure.claim.survey, -math.inf
        self._fetched_at = -math.inf
        self._check_until: float | None = None  # set while cases may be due
        self._named: set[tuple[str, str]] = set()
        place.metrics.lost.inc(self._tenure.claim.lost_events)

    def turn(self, fetch: Fetch | None, may_hold: bool) -> bool:
        """Returns whether silence checks are still waiting.

        While events flow, checks and the clock share their commits, so that no event waits for one.
        """
        if fetch is None:
            if time.monotonic() - self._fetched_at < FLOWING_SECONDS:
                return False
            self.release()
        if time.monotonic() - self._surveyed_at >= SURVEY_SECONDS:
            self._look_around(is_idle=fetch is None)
        if fetch is not None:
            self._take(fetch, may_hold)
            self._fetched_at = time.monotonic()
        elif self._check_until is not None:
            self._apply(self._read({}), self._tenure.offsets, IDLE_CHECKS)
        return self._check_until is not None

    def release(self) -> None:
        self._tenure.release()

    def _look_around(self, is_idle: bool) -> None:
        place, tenure = self._place, self._tenure
        self._survey, self._surveyed_at = place.servers.topics.survey(), time.monotonic()
        tenure.confirm(self._survey)
        ledger = StoredOffsets.read(self._store.ledger())
        self._clock.tick(self._survey, ledger)
        if is_idle:
            tenure.commit(Commit(), [], self._clock.stamp(tenure.ledger, tenure.offsets))
        ledger.progress |= tenure.ledger.progress
        self._check_until = None if ledger.rebuild else settled_time(ledger, self._survey.end)
        if tenure.ledger.rebuild and ledger.has_replayed and 0 in tenure.partitions:
            monitor, keep_closed = place.models.monitor, place.options.keep_closed
            finish_rebuild(place.servers, tenure, monitor, keep_closed, place.health.progressed)

        ends = {each: self._survey.end.get(each, 0) for each in tenure.partitions}
        if all(at >= min(ends[each], tenure.limit(each)) for each, at in tenure.offsets.items()):
            place.health.progressed()
        lag = sum(max(ends[each] - at, 0) for each, at in tenure.offsets.items())
        place.metrics.stand(tenure.partitions, lag, bool(ledger.rebuild), self._check_until)

    def _take(self, fetch: Fetch, may_hold: bool) -> None:
        tenure = self._tenure
        if fetch.error is not None:
            raise fetch.error
        if fetch.starts != tenure.offsets:
            tenure.seek()
            return
        records, ends = fetch.records, fetch.ends
        if tenure.ledger.rebuild:
            ends = {each: int(min(end, tenure.limit(each))) for each, end in ends.items()}
            records = {
                key: [r for r in each if r.offset < ends[key]] for key, each in records.items()
            }
        batch = self._read(records)
        self._clock.hear(batch.events)
        hold = may_hold and fetch.is_full and not tenure.ledger.rebuild
        self._apply(batch, ends, max(len(batch.events), MIN_CHECKS), hold)
        self._place.health.progressed()

    def _read(self, records: Mapping[int, Sequence[Record]]) -> DecodedBatch:
        topic = self._place.servers.topics.options.topic("events")
        return DecodedBatch(topic, self._place.decoder, records.values())

    def _apply(
        self, batch: DecodedBatch, ends: dict[int, int], most_checks: int, hold: bool = False
    ) -> None:
        while True:
            due = []
            if self._check_until is not None:
                shards = self._tenure.shards(len(self._survey.end))
                due = self._store.due(shards, self._check_until, most_checks)
            try:
                if due or ends != self._tenure.offsets:
                    # Until checks are committed, the store goes on giving them as due.
                    self._commit(batch, ends, due, hold and not due)
                break
            except CaseChangedError:  # another worker was first: read the cases again
                self._place.health.progressed()
                time.sleep(random.uniform(0, 0.02))
        if len(due) < most_checks:
            self._check_until = None

    def _commit(
        self, batch: DecodedBatch, ends: dict[int, int], due: list[str], hold: bool
    ) -> None:
        tenure, monitor = self._tenure, self._place.models.monitor
        announce, now = not tenure.ledger.rebuild, self._check_until if due else None
        case_ids = [event.case_id for event in batch.events] + due
        checkout = CaseTransaction(self._store, case_ids, tenure.unconfirmed)
        tenure.release()
        outcome = monitor.advance(batch.events, checkout.cases, batch.received, announce, now)
        tenure.checked_until = now or tenure.checked_until
        commit = checkout.commit(monitor, self._place.options.keep_closed)
        steps = {(event.activity, event.lifecycle) for event in batch.events} - self._named
        commit.names = step_names(steps)
        parcels = [*parcels_of(outcome), batch.rejected()] if announce else []
        count = partial(self._place.metrics.took, batch, outcome) if announce else lambda: None
        tenure.commit(
            commit, parcels, self._clock.stamp(tenure.ledger, ends), then=count, hold=hold
        )
        if len(self._named) < MAX_NAMES:
            self._named |= steps
