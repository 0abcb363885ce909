"""A worker's hold on its partitions, and the order in which it commits.

Every accepted event changes its case exactly once, and every message is delivered at least once,
always with the same content. For events, silence checks and all that they announce:

1. Read the cases, and work out their new states and the outgoing messages. Nothing has changed yet.
2. In one script, check that the partitions' ledger entries and the cases are as they were read,
   then write the states and offsets, and put the encoded messages in the outbox: the commit.
3. Send the messages, and wait for Kafka to confirm each.
4. Commit a mark to Kafka: all up to here has been announced.
5. Clear the outbox entry.

Batches overlap. Step 3 ends before the next batch's step 2, and step 5 before its step 4. Under a
backlog, step 2 is held until the next batch has read its cases, some of them from the held commit.
Should that be refused, the next one would be too, as it expects the ledger that was to be written.

After any error or rebalance, the partitions are claimed anew. That fences off the last owner, sends
the very bytes that it left in the outbox, and seeks to the store's offsets. A failure before step 2
is thus worked out again, and one after it is only sent again.

A mark ahead of the ledger shows that the store lost commits. Events up to the marks are then
applied again without announcements, on every partition, before any goes further.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
from msgspec.structs import replace as amend

from forecase.stream.checkpoint.executor import SerialExecutor
from forecase.stream.checkpoint.fencing import claim_partitions
from forecase.stream.checkpoint.outbox import Entry, Outbox
from forecase.stream.kafka.producer import TopicBatch
from forecase.stream.kafka.source import Assignment, Source
from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.stream.state.offsets import CommittedOffset, PartitionState, StoredOffsets
from forecase.stream.state.store import SHARDS, CaseChangedError, Commit, LedgerChangedError, Store


@dataclass(frozen=True)
class Servers:
    store: Store
    topics: Topics
    source: Source
    outbox: Outbox
    sending: SerialExecutor

    def wait(self) -> None:
        """Until no errand is left."""
        self.sending.wait()
        self.outbox.wait()


class Committer:
    def __init__(self, servers: Servers, assignment: Assignment, skip_existing: bool) -> None:
        servers.wait()
        self._servers = servers
        self.partitions = assignment.partitions
        self._held: Callable[[], None] | None = None
        # States by case id that the store may not have yet.
        self.unconfirmed: dict[str, bytes] = {}
        self.claim = claim_partitions(
            servers.store, servers.topics, self.partitions, servers.outbox.marks, skip_existing
        )
        self.ledger = self.claim.ledger
        checked = [mark.checked_until for mark in self.claim.marks.values() if mark.checked_until]
        self.checked_until = max(checked, default=None)
        servers.outbox.send_leftovers(self.claim, self.partitions)
        if not self.ledger.rebuild:
            servers.outbox.mark(self._marks(self.ledger))
        self.seek()

    @property
    def offsets(self) -> dict[int, int]:
        return {partition: self.ledger.of(partition).offset for partition in self.partitions}

    def shards(self, partition_count: int) -> list[int]:
        return [shard for shard in range(SHARDS) if shard % partition_count in self.partitions]

    def limit(self, partition: int) -> float:
        """The offset at which to stop for now."""
        rebuild = self.ledger.rebuild
        if not rebuild:
            return float("inf")
        return max(
            rebuild[partition].offset if partition in rebuild else 0, self.offsets[partition]
        )

    def confirm(self, survey: TopicOffsets) -> None:
        """Give up the hold if the topic is no longer the one that the offsets belong to."""
        if survey.id != self.ledger.topic_id:
            raise LedgerChangedError

    def seek(self) -> None:
        paused = [each for each, offset in self.offsets.items() if offset >= self.limit(each)]
        self._servers.source.seek(self.offsets, paused)

    def commit(
        self,
        commit: Commit,
        parcels: list[TopicBatch],
        progress: dict[int, PartitionState] | None = None,
        ends_rebuild: bool = False,
        then: Callable[[], None] = lambda: None,
        hold: bool = False,
    ) -> None:
        """Take steps 2 to 5, or `hold` them until `release`. `then` is called after step 3."""
        self.release()
        servers = self._servers
        entries = {each: self.ledger.of(each) for each in self.partitions} | (progress or {})
        ledger = replace(
            self.ledger,
            progress={key: amend(entry, serial=entry.serial + 1) for key, entry in entries.items()},
            rebuild={} if ends_rebuild else self.ledger.rebuild,
        )
        commit.expected_ledger = self.ledger.fields(self.partitions)
        commit.ledger = ledger.fields(self.partitions)
        entry = Entry(self._marks(ledger), [parcel for parcel in parcels if parcel.values])
        if entry.parcels:
            commit.outbox_key, commit.outbox = secrets.token_hex(8), msgspec.msgpack.encode(entry)
        servers.sending.wait()
        self.unconfirmed = dict(zip(commit.case_ids, commit.states, strict=True)) if hold else {}
        if not hold:
            servers.store.commit(commit)
        offsets_before, self.ledger = self.offsets, ledger
        is_news = self.offsets != offsets_before or not servers.outbox.is_marked
        must_mark = is_news and not ledger.rebuild

        def finish() -> None:
            if hold:
                _commit_late(servers.store, commit)
            servers.outbox.announce(commit.outbox_key, entry, must_mark)
            then()

        self._held = finish
        if not hold:
            self.release()

    def release(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            self._servers.sending.start(held)

    def _marks(self, ledger: StoredOffsets) -> dict[int, CommittedOffset]:
        entries = {key: ledger.of(key) for key in self.partitions}
        return {
            key: CommittedOffset(
                ledger.topic_id, entry.serial, entry.offset, entry.floor, self.checked_until
            )
            for key, entry in entries.items()
        }


def _commit_late(store: Store, commit: Commit) -> None:
    try:
        store.commit(commit)
    except CaseChangedError:  # the worker has gone on, so only a new claim can work it out again
        raise LedgerChangedError from None
