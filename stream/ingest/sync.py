"""`sync`: publishes the events of an export that are not on the events topic yet."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.erased import ErasedCases
from forecase.events.event import MAX_MESSAGE_BYTES, Event, to_datetime
from forecase.models.sla.targets import Sla
from forecase.stream.erasure.topic import ErasedTopic
from forecase.stream.ingest.publish import mapped_batch
from forecase.stream.ingest.sync_plan import ExportTerms, SyncPlan, plan_sync
from forecase.stream.ingest.sync_state import SYNC_FORMAT, SyncState, locked
from forecase.stream.kafka.codec import DecodedBatch, record_seconds
from forecase.stream.kafka.producer import Producer
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import Topics
from forecase.stream.replay.publish import DELIVERY_SECONDS, bursts

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sync:
    """Syncs exports to one process's events topic."""

    topics: Topics
    path: Path  # of the sync state
    sla: Sla
    decoder: EventDecoder  # the workers', for messages that others have sent
    keep_closed: float

    def run(
        self,
        export: Sequence[Event],
        terms: ExportTerms,
        progress: Callable[[float], None] = lambda share: None,
    ) -> SyncPlan:
        with locked(self.path):
            erased = ErasedTopic(self.topics).read()
            export = erased.drop_from(list(export))
            state = SyncState.load(self.path, self.topics.options.topic("events"))
            state = self._caught_up(state, erased)
            state.save(self.path)  # a disk that fails does so before anything is published
            plan = plan_sync(state, export, time.time(), terms)
            self._publish(plan, progress)
            state = self._caught_up(state, erased)
            before = min(state.newest, time.time()) - self.keep_closed
            state.forget({event.case_id for event in export}, before, keeps_open=terms.open_only)
            state.save(self.path)
        return plan

    def _publish(self, plan: SyncPlan, progress: Callable[[float], None]) -> None:
        batches = list(map(mapped_batch, bursts(plan.messages, None)))
        batches += [mapped_batch([plan.export.notice()])] if plan.export else []
        for batch in batches:
            for case_id, value in zip(batch.keys, batch.values, strict=True):
                if len(value) > MAX_MESSAGE_BYTES:
                    raise ForecaseError(
                        f"An event of case {case_id!r} is larger than {MAX_MESSAGE_BYTES} bytes, "
                        "so nothing was published. Leave its long column out of the export."
                    )
        producer = Producer(self.topics.options, DELIVERY_SECONDS)
        for done, batch in enumerate(batches, 1):
            producer.send([batch])
            progress(done / len(batches))

    def _caught_up(self, state: SyncState, erased: ErasedCases) -> SyncState:
        """With what the topic holds beyond the state's offsets, whoever sent it."""
        topic = self.topics.offsets()
        # A new topic that holds messages may be a mirror, which lacks those that had expired.
        is_mirror = state.topic_id not in ("", topic.id)
        if state.topic_id != topic.id:
            state = SyncState(SYNC_FORMAT, state.topic, topic.id)
        saved = {key: min(state.offsets.get(key, 0), end) for key, end in topic.end.items()}
        starts = {key: max(at, topic.first[key]) for key, at in saved.items()}
        # Where records expired unread, they were sent before the first one that is left.
        has_gap = (k for k in saved if saved[k] < starts[k] or (is_mirror and topic.end[k]))
        expired_until = dict.fromkeys(has_gap, time.time())
        state.offsets = dict(topic.end)
        for records in read_to_end(self.topics, "events", starts):
            state.note(DecodedBatch(self.decoder, records).events, self.sla)
            for record in records:
                key = record.partition
                state.offsets[key] = max(state.offsets.get(key, 0), record.offset + 1)
                if key in expired_until:
                    expired_until[key] = min(expired_until[key], record_seconds(record))
        state.erase(erased)
        if expired_until:
            state.forgotten_until = max(state.forgotten_until, *expired_until.values())
            logger.warning(
                "%s may have dropped messages that %s does not know of, so events up to %s are "
                "taken as sent. Keep that file from one sync to the next.",
                *(state.topic, self.path, f"{to_datetime(state.forgotten_until):%F %T} UTC"),
            )
        return state
