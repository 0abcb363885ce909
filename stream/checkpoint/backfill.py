"""Backfill: cases from an export, which go through the seeds topic so that a rebuild finds them.

The store's metadata has its position in that topic. Loading a seed twice changes nothing.
"""

import logging
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

import msgspec

from forecase.errors import ForecaseError
from forecase.events.erased import ErasedCases
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.models.monitor.monitor import Monitor
from forecase.stream.checkpoint.erasure import remove_erased
from forecase.stream.erasure.topic import ErasedTopic
from forecase.stream.kafka.producer import Producer, TopicBatch
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.source import Record
from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.stream.state.offsets import ERASED_FIELD, to_json
from forecase.stream.state.store import CaseConflictError, MetadataConflictError, Store
from forecase.stream.state.transaction import CaseTransaction, step_names

logger = logging.getLogger(__name__)

SEED_FORMAT = 1
MAX_SEED_BYTES = 900_000
CASES_A_SEND = 5_000
CASES_A_COMMIT = 1_024


class TopicPosition(msgspec.Struct):
    """An offset for each partition of a topic."""

    topic_id: str = ""
    offsets: dict[int, int] = {}


class Seed(msgspec.Struct):
    """One case. On the topic it is JSON, compressed with zlib."""

    format: int
    as_of: float
    events: list[Event]
    # Where the events topic ended when the case was seeded.
    events_end: TopicPosition = msgspec.field(name="sequel")

    def is_outdated(self, events_topic: TopicOffsets) -> bool:
        """Whether later events are gone. The case may have ended there, and would never close."""
        return events_topic.id != self.events_end.topic_id or any(
            first > self.events_end.offsets.get(partition, 0)
            for partition, first in events_topic.first.items()
        )


def publish_seeds(topics: Topics, events: Sequence[Event], as_of: float) -> None:
    topic = topics.offsets()
    end = TopicPosition(topic.id, topic.end)
    seeds = {
        case_id: zlib.compress(msgspec.json.encode(Seed(SEED_FORMAT, as_of, own, end)), 1)
        for case_id, own in by_case(events).items()
    }
    for case_id, seed in seeds.items():
        if len(seed) > MAX_SEED_BYTES:
            raise ForecaseError(f"Case {case_id!r} has too many events to seed. Check --case.")
    topics.ensure("seeds")
    topics.check_rights("seeds", "WRITE", "READ")
    producer, left = Producer(topics.options), iter(seeds.items())
    while some := dict(islice(left, CASES_A_SEND)):
        producer.send([TopicBatch("seeds", list(some), list(some.values()))])


def load_seeds(
    topics: Topics,
    store: Store,
    monitor: Monitor,
    keep_closed: float,
    on_progress: Callable[[int], None],
) -> None:
    """Bring the store up to the end of the seeds topic, if there is one. Nothing is published.

    `on_progress` is given the number of seeds that were just read.
    """
    while topics.is_visible("seeds"):
        with suppress(MetadataConflictError):  # someone else is at it too, or the store was wiped
            erased = remove_erased(ErasedTopic(topics), store)
            loader = _SeedLoader(store, monitor, keep_closed, erased)
            loader.run(topics, on_progress)
            if loader.outdated:
                logger.error(
                    "%d seeded cases are left out, as the events topic no longer holds all that "
                    "came after them. Seed a new export.",
                    loader.outdated,
                )
            return


class _SeedLoader:
    def __init__(
        self, store: Store, monitor: Monitor, keep_closed: float, erased: ErasedCases
    ) -> None:
        self._store, self._monitor, self._keep_closed = store, monitor, keep_closed
        self._erased, self.outdated = erased, 0

    def run(self, topics: Topics, on_progress: Callable[[int], None]) -> None:
        self._stored, self._events_topic = self._store.metadata().get("seeds", ""), topics.offsets()
        self._position = msgspec.json.decode(self._stored or "{}", type=TopicPosition)
        if self._position.topic_id != (topic_id := topics.offsets("seeds").id):
            self._position = TopicPosition(topic_id)
        for records in read_to_end(topics, "seeds", self._position.offsets, CASES_A_COMMIT):
            batches = [records]
            while batches:
                try:
                    self._load(batch := batches.pop())
                except CaseConflictError:  # busy workers would always change one of many first
                    half = len(batch) // 2
                    batches += filter(None, [batch[half:], batch[:half]])
            on_progress(len(records))

    def _load(self, records: list[Record]) -> None:
        read = [_read(record.value) for record in records if record.value]
        read = [seed for seed in read if seed.events[0].case_id not in self._erased]
        seeds = [seed for seed in read if not seed.is_outdated(self._events_topic)]
        transaction = CaseTransaction.begin(self._store, [s.events[0].case_id for s in seeds])
        moves = self._monitor.adopt(
            [(seed.events, seed.as_of) for seed in seeds], transaction.cases
        )
        offsets = self._position.offsets | {each.partition: each.offset + 1 for each in records}
        position = TopicPosition(self._position.topic_id, offsets)
        changes = transaction.prepare(self._monitor, self._keep_closed, moves=moves)
        changes.names = step_names({(e.activity, e.lifecycle) for s in seeds for e in s.events})
        changes.expected_metadata = {"seeds": self._stored, ERASED_FIELD: self._erased.version}
        changes.metadata = {"seeds": to_json(position)}
        self._store.write(changes)
        self._position, self._stored = position, changes.metadata["seeds"]
        self.outdated += len(read) - len(seeds)


def _read(value: bytes) -> Seed:
    try:
        seed = msgspec.json.decode(zlib.decompress(value), type=Seed)
        if seed.format == SEED_FORMAT and seed.events:
            return seed
    except (zlib.error, msgspec.DecodeError):
        pass
    raise ForecaseError(
        "The seeds topic holds a message that this forecase cannot read. Upgrade forecase, or "
        "delete the topic and seed again."
    )
