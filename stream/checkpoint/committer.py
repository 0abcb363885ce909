"""The commit protocol: each event changes its case once, and each message has one content.

1. Prepare a checkpoint: the cases' new states, the offsets and the messages. Nothing has changed.
2. Write it to the store, the messages into the outbox, if its offsets and cases are as they were.
3. Publish the messages, and wait for Kafka to confirm each.
4. Commit the offsets to Kafka, which says that all up to them is published.
5. Clear the outbox entry.

After any error or rebalance, the partitions are claimed again. A failure before step 2 is thus
computed again, and one after it is only published again, from the outbox.

Checkpoints overlap: step 3 ends before the next one's step 2. Those that follow each other closely
share their steps 4 and 5.
"""

import math
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial

import msgspec
from msgspec import structs

from forecase.events.event import EARLIEST
from forecase.stream.checkpoint.fencing import Claim, claim_partitions, write_fenced
from forecase.stream.checkpoint.outbox import OutboxEntry, publish, read_outbox
from forecase.stream.errors import TaskRestartError
from forecase.stream.kafka.producer import Producer, TopicBatch
from forecase.stream.kafka.source import Source
from forecase.stream.kafka.topics import Topics
from forecase.stream.state.offsets import (
    CommittedOffset,
    PartitionState,
    StoredOffsets,
    timers_fired_until,
    to_json,
)
from forecase.stream.state.store import CaseConflictError, Changes, Store

# An offset commit costs Kafka and the worker about as much as a small batch does.
OFFSET_COMMIT_SECONDS = 0.1


@dataclass(frozen=True)
class Checkpoint:
    """All that one commit writes and publishes."""

    changes: Changes
    offsets: StoredOffsets  # as they will be once it is written
    entry: OutboxEntry
    has_advanced: bool
    on_published: Callable[[], None]


class Committer:
    """Commits checkpoints, for the task thread.

    Steps 2 and 3 run on the commit thread. Steps 4 and 5 run on the offset thread, since Kafka
    lingers over each offset commit.
    """

    def __init__(
        self,
        store: Store,
        source: Source,
        producer: Producer,
        commit_thread: Executor,
        offset_thread: Executor,
    ) -> None:
        self._store, self._source, self._producer = store, source, producer
        self._commit_thread = SerialExecutor(commit_thread)
        self._offset_thread = SerialExecutor(offset_thread)
        self.partitions: frozenset[int] = frozenset()
        self.fired_until = EARLIEST, EARLIEST  # the timers: of other cases, and of synced ones
        self._stored = StoredOffsets()
        self._pending: Checkpoint | None = None  # deferred, and not yet known to be written
        self._is_flushed = True
        # What this worker has published, which stands in where Kafka refused an offset commit.
        self._published: dict[int, CommittedOffset] = {}
        self._kafka_is_current = True
        # The last checkpoint that may have been written, until its messages are published.
        self._unpublished: Checkpoint | None = None
        # For steps 4 and 5: the last published offsets, and the outbox entries up to them.
        self._uncommitted: dict[int, CommittedOffset] | None = None
        self._outbox_keys: list[str] = []
        self._committed_at = -math.inf

    @property
    def latest(self) -> StoredOffsets:
        """What the next checkpoint builds on: the pending one's offsets, or else the store's."""
        return self._pending.offsets if self._pending else self._stored

    def pending_states(self) -> dict[str, bytes]:
        changes = self._pending.changes if self._pending else Changes()
        return dict(zip(changes.case_ids, changes.states, strict=True))

    def claim(self, topics: Topics, partitions: frozenset[int], skip_existing: bool) -> Claim:
        """Fence off the partitions' earlier owners, and publish what they left in the outbox."""
        self.partitions, self._pending = partitions, None
        self.wait()
        claim = claim_partitions(self._store, topics, partitions, self._published, skip_existing)
        self._stored = claim.stored
        self.fired_until = timers_fired_until(claim.committed.values())
        for key, entry in read_outbox(self._store):
            if any(each % len(claim.topic.end) in partitions for each in entry.offsets):
                if not entry.was_published(claim.committed):
                    publish(self._producer, entry.messages)
                    own = {
                        partition: each
                        for partition, each in entry.offsets.items()
                        if partition in partitions and each.topic_id == claim.stored.topic_id
                    }
                    self._commit_offsets(own)
                if self._unpublished and self._unpublished.changes.outbox_key == key:
                    self._report_published(self._unpublished)
                self._store.clear_outbox(key)
        if not claim.stored.rebuild:
            self._commit_offsets(self._to_commit(claim.stored))
        return claim

    def prepare(
        self,
        changes: Changes,
        messages: list[TopicBatch],
        states: dict[int, PartitionState] | None = None,
        ends_rebuild: bool = False,
        on_published: Callable[[], None] = lambda: None,
    ) -> Checkpoint:
        """Step 1."""
        before = self.latest
        states = {key: before.of(key) for key in self.partitions} | (states or {})
        after = replace(
            before,
            partitions={
                k: structs.replace(each, sequence=each.sequence + 1) for k, each in states.items()
            },
            rebuild={} if ends_rebuild else before.rebuild,
        )
        changes.expected_metadata = before.to_metadata(self.partitions)
        changes.metadata = after.to_metadata(self.partitions)
        entry = OutboxEntry(self._to_commit(after), [each for each in messages if each.values])
        if entry.messages:
            changes.outbox_key, changes.outbox = secrets.token_hex(8), entry.encode()
        has_advanced = any(each.offset != before.of(key).offset for key, each in states.items())
        return Checkpoint(changes, after, entry, has_advanced, on_published)

    def commit(self, checkpoint: Checkpoint) -> None:
        """Returns after step 2. After a `CaseConflictError`, the caller may prepare another."""
        self._await_pending()
        self._commit_thread.submit(partial(self._write, checkpoint))
        self._commit_thread.wait()
        self._stored = checkpoint.offsets
        self._commit_thread.submit(partial(self._publish, checkpoint))

    def defer(self, checkpoint: Checkpoint) -> None:
        """Keep it pending until `flush`, so that the next batch's read need not wait for its write.

        If it is then refused, so is all that was built on it, and the task must restart.
        """
        self._await_pending()
        self._pending, self._is_flushed = checkpoint, False

    def flush(self) -> None:
        """Start the pending checkpoint's steps 2 to 5, and do not wait."""

        def run(checkpoint: Checkpoint) -> None:
            self._write(checkpoint)
            self._publish(checkpoint)

        if self._pending and not self._is_flushed:
            self._is_flushed = True
            self._commit_thread.submit(partial(run, self._pending))

    def settle(self) -> None:
        """Start all steps that are left, as no other checkpoint follows soon."""
        self.flush()
        self._commit_thread.submit(self._start_offset_commit)

    def wait(self) -> None:
        """Until both threads are idle, and what they published has had its steps 4 and 5."""
        self._commit_thread.wait()
        self._start_offset_commit()
        self._offset_thread.wait()

    def _write(self, checkpoint: Checkpoint) -> None:
        """Step 2. It may have taken effect even if it raises."""
        self._unpublished = checkpoint
        write_fenced(self._store, checkpoint.changes)

    def _publish(self, checkpoint: Checkpoint) -> None:
        """Steps 3 to 5."""
        entry = checkpoint.entry
        if entry.messages:
            publish(self._producer, entry.messages)
            self._outbox_keys.append(checkpoint.changes.outbox_key)
        is_news = checkpoint.has_advanced or not self._kafka_is_current
        if entry.messages or (is_news and not checkpoint.offsets.rebuild):
            self._uncommitted = entry.offsets
        self._report_published(checkpoint)
        if time.monotonic() - self._committed_at >= OFFSET_COMMIT_SECONDS:
            self._start_offset_commit()

    def _start_offset_commit(self) -> None:
        """Steps 4 and 5, for all that has been published since they last ran."""

        def finish(offsets: dict[int, CommittedOffset], keys: list[str]) -> None:
            self._commit_offsets(offsets)
            if keys:
                self._store.clear_outbox(*keys)

        self._offset_thread.wait()
        if self._uncommitted is not None:
            self._offset_thread.submit(partial(finish, self._uncommitted, self._outbox_keys))
            self._uncommitted, self._outbox_keys = None, []
            self._committed_at = time.monotonic()

    def _report_published(self, checkpoint: Checkpoint) -> None:
        self._unpublished = None
        checkpoint.on_published()

    def _commit_offsets(self, offsets: dict[int, CommittedOffset]) -> None:
        self._published.update(offsets)
        encoded = {key: (each.offset, to_json(each)) for key, each in offsets.items()}
        self._kafka_is_current = not offsets or self._source.commit_offsets(encoded)

    def _await_pending(self) -> None:
        self.flush()
        try:
            self._commit_thread.wait()
        except CaseConflictError:
            raise TaskRestartError("case_conflict") from None
        self._stored, self._pending = self.latest, None

    def _to_commit(self, stored: StoredOffsets) -> dict[int, CommittedOffset]:
        states = {key: stored.of(key) for key in self.partitions}
        timers, synced = (None if each == EARLIEST else each for each in self.fired_until)
        return {
            key: CommittedOffset(
                stored.topic_id,
                each.sequence,
                each.offset,
                each.floor,
                timers,
                synced or msgspec.UNSET,
            )
            for key, each in states.items()
        }


class SerialExecutor:
    """Runs one job at a time on its thread, and hands each job's error to the submitting thread."""

    def __init__(self, thread: Executor) -> None:
        self._thread = thread
        self._running: Future[None] | None = None

    def submit(self, job: Callable[[], None]) -> None:
        self.wait()
        self._running = self._thread.submit(job)

    def wait(self) -> None:
        """Until the last job is done. If it failed, raise its error, once."""
        running, self._running = self._running, None
        if running is not None:
            running.result()
