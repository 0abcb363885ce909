"""Cases from an export. They go to the seeds topic first, so that a rebuild finds them there too.

The ledger notes how much of that topic the store has taken. Planting a case twice changes nothing.
"""

import logging
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

import msgspec

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.models.monitor.monitor import Monitor
from forecase.stream.kafka.producer import Sender, TopicBatch
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.source import Record
from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.stream.state.offsets import as_text
from forecase.stream.state.store import CaseChangedError, LedgerChangedError, Store
from forecase.stream.state.transaction import CaseTransaction, step_names

logger = logging.getLogger(__name__)

SEED_FORMAT = 1
MAX_SEED_BYTES = 900_000
CASES_A_SEND = 5_000
CASES_A_COMMIT = 1_024


class Bookmark(msgspec.Struct):
    topic_id: str = ""
    offsets: dict[int, int] = {}


class Seed(msgspec.Struct):
    """One case. On the topic it is JSON, compressed with zlib."""

    format: int
    as_of: float
    events: list[Event]
    sequel: Bookmark  # where the events topic ended when the case was seeded

    def is_outdated(self, events_topic: TopicOffsets) -> bool:
        """Whether later events are gone. The case may have ended there, and would never close."""
        return events_topic.id != self.sequel.topic_id or any(
            first > self.sequel.offsets.get(partition, 0)
            for partition, first in events_topic.first.items()
        )


def publish_seeds(topics: Topics, events: Sequence[Event], as_of: float) -> None:
    survey = topics.survey()
    sequel = Bookmark(survey.id, survey.end)
    seeds = {
        case_id: zlib.compress(msgspec.json.encode(Seed(SEED_FORMAT, as_of, own, sequel)), 1)
        for case_id, own in by_case(events).items()
    }
    for case_id, seed in seeds.items():
        if len(seed) > MAX_SEED_BYTES:
            raise ForecaseError(f"Case {case_id!r} has too many events to seed. Check --case.")
    topics.ensure("seeds")
    topics.check_rights("seeds", "WRITE", "READ")
    sender, left = Sender(topics.options), iter(seeds.items())
    while some := dict(islice(left, CASES_A_SEND)):
        sender.send([TopicBatch("seeds", list(some), list(some.values()))])


def plant_seeds(
    topics: Topics,
    store: Store,
    monitor: Monitor,
    keep_closed: float,
    on_progress: Callable[[int], None],
) -> None:
    """Bring the store up to the end of the seeds topic, if there is one. Nothing is announced.

    `on_progress` is given the number of seeds that were just read.
    """
    while topics.is_visible("seeds"):
        with suppress(LedgerChangedError):  # someone else is at it too, or the store was wiped
            planting = _Planting(topics, store, monitor, keep_closed)
            for records in read_to_end(topics, "seeds", planting.planted.offsets, CASES_A_COMMIT):
                planting.take(records)
                on_progress(len(records))
            if planting.outdated:
                logger.error(
                    "%d seeded cases are left out, as the events topic no longer holds all that "
                    "came after them. Seed a new export.",
                    planting.outdated,
                )
            return


class _Planting:
    def __init__(self, topics: Topics, store: Store, monitor: Monitor, keep_closed: float) -> None:
        self._store, self._monitor, self._keep_closed = store, monitor, keep_closed
        self._noted, self._events_topic = store.ledger().get("seeds", ""), topics.survey()
        self.planted = msgspec.json.decode(self._noted or "{}", type=Bookmark)
        if self.planted.topic_id != (topic_id := topics.survey("seeds").id):
            self.planted = Bookmark(topic_id)
        self.outdated = 0

    def take(self, records: list[Record]) -> None:
        """Busy workers would always change one of many cases first, so a conflict halves them."""
        batches = [records]
        while batches:
            try:
                self._commit(batch := batches.pop())
            except CaseChangedError:
                half = len(batch) // 2
                batches += filter(None, [batch[half:], batch[:half]])

    def _commit(self, records: list[Record]) -> None:
        read = [_read(record.value) for record in records if record.value]
        seeds = [seed for seed in read if not seed.is_outdated(self._events_topic)]
        checkout = CaseTransaction(self._store, [seed.events[0].case_id for seed in seeds])
        self._monitor.adopt([(seed.events, seed.as_of) for seed in seeds], checkout.cases)
        offsets = self.planted.offsets | {each.partition: each.offset + 1 for each in records}
        planted = Bookmark(self.planted.topic_id, offsets)
        commit = checkout.commit(self._monitor, self._keep_closed)
        commit.names = step_names({(e.activity, e.lifecycle) for s in seeds for e in s.events})
        commit.expected_ledger, commit.ledger = {"seeds": self._noted}, {"seeds": as_text(planted)}
        self._store.commit(commit)
        self.planted, self._noted = planted, commit.ledger["seeds"]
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
