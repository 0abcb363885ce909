"""The consumer's own thread: it fetches whole batches, and seeks and commits as the worker says.

Only this and faust_app.py touch Faust's and aiokafka's private parts, so both libraries are pinned.
"""

import asyncio
import logging
from collections.abc import Collection, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import aiokafka
import faust
import msgspec
from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError
from aiokafka.protocol.metadata import MetadataRequest
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP

from forecase.config.settings import KafkaOptions
from forecase.stream.errors import TIMEOUT_SECONDS, OutageError, TaskRestartError
from forecase.stream.kafka.config import aiokafka_client, fetch_wait_ms
from forecase.stream.kafka.source import MAX_FETCH_BYTES, RECORDS_AT_A_TIME, Assignment, Fetch

MAX_BATCH = 2_048
FAUST_LOGGER = logging.getLogger("faust")  # or these subclasses would log under our name
SESSION_SECONDS = 6  # the least that a broker allows by default

T = TypeVar("T")


class _Record(msgspec.Struct, gc=False):
    partition: int
    offset: int
    timestamp: int
    value: bytes | None


def _light_record(tp: TP, record: Any) -> _Record:
    """aiokafka's own records cost more to make than their events do to decode."""
    return _Record(tp.partition, record.offset, record.timestamp, record.value)


def _forbid_topic_creation(client: Any) -> None:
    """aiokafka has no setting for it, and would have a deleted topic made again."""
    get_connection = client._get_conn

    def send(connection: AIOKafkaConnection, request: Any, **how: Any) -> Any:
        if isinstance(request, MetadataRequest):
            request._allow_auto_topic_creation = False
        return AIOKafkaConnection.send(connection, request, **how)

    async def get_guarded_connection(*arguments: Any, **how: Any) -> Any:
        if connection := await get_connection(*arguments, **how):
            connection.send = partial(send, connection)
        return connection

    client._get_conn = get_guarded_connection


class _Collected:
    def __init__(self) -> None:
        self.records: dict[int, list[Any]] = {}
        self._count = self._bytes = 0

    @property
    def room(self) -> int:
        """How many records to unpack next."""
        is_full = self._bytes >= MAX_FETCH_BYTES
        return 0 if is_full else min(RECORDS_AT_A_TIME, MAX_BATCH - self._count)

    def add(self, fetched: Mapping[TP, list[Any]]) -> None:
        for tp, records in fetched.items():
            self.records.setdefault(tp.partition, []).extend(records)
            self._count += len(records)
            self._bytes += sum([len(each.value or b"") for each in records])


class FetchingThread(driver.AIOKafkaConsumerThread):
    """The consumer thread, where heartbeats go on too."""

    logger = FAUST_LOGGER
    assigned: Assignment | None = None
    _positions: dict[int, int]

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        self._options: KafkaOptions = self.app.kafka_options  # type: ignore[attr-defined]
        self._positions = {}
        consumer = aiokafka.AIOKafkaConsumer(
            **aiokafka_client(self._options),
            group_id=self._options.process,
            enable_auto_commit=False,
            auto_offset_reset="none",  # a jump must never be silent
            isolation_level="read_committed",
            fetch_max_wait_ms=fetch_wait_ms(self._options),
            session_timeout_ms=SESSION_SECONDS * 1_000,
            heartbeat_interval_ms=1_000,
            rebalance_timeout_ms=10_000,
            request_timeout_ms=15_000,
            metadata_max_age_ms=5_000,  # how soon added partitions are noticed
        )
        _forbid_topic_creation(consumer._client)
        return consumer

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await super().on_partitions_revoked(revoked)
        self.assigned, self._positions = None, {}

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await super().on_partitions_assigned(assigned, generation_id)
        self.assigned = Assignment(generation_id, frozenset(tp.partition for tp in assigned))

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's stall warnings count single messages. /healthz takes their place."""

    async def fetch(self) -> Fetch | None:
        consumer = self._ensure_consumer()
        try:
            collected = await self._collect(consumer)
        except NoOffsetForPartitionError:
            await asyncio.sleep(0.05)  # the worker is about to seek
            return None
        except OffsetOutOfRangeError:
            return Fetch(error=TaskRestartError("offset_out_of_range"))
        except KafkaError as error:
            return Fetch(error=OutageError("Kafka", f"The events cannot be read: {error!r}"))
        starts, states = self._positions, consumer._subscription.subscription.assignment
        if not states or not states.active or not starts:
            return None
        self._positions = {
            key: states.state_value(self._topic_partition(key)).position for key in starts
        }
        if self._positions == starts:
            return None
        return Fetch(collected.records, starts, self._positions, is_full=not collected.room)

    async def _collect(self, consumer: aiokafka.AIOKafkaConsumer) -> _Collected:
        """What was fetched ahead is as old as the last batch, so add what has come since."""

        async def drain(collected: _Collected) -> None:
            for buffered in consumer._fetcher._records.values():
                if unpacker := getattr(buffered, "_partition_records", None):  # errors have none
                    unpacker._consumer_record = _light_record
            while collected.room and (
                some := await self._fetch_records(consumer, set(), 0, collected.room)
            ):
                collected.add(some)

        positions, collected = self._positions, _Collected()
        await drain(collected)
        if collected.room:
            wait = 0.003 if collected.records else 0.2
            since = await self._fetch_records(consumer, set(), wait, collected.room)
            if self._positions is not positions:  # the worker has sought meanwhile
                collected = _Collected()
            collected.add(since)
            await drain(collected)
        return collected

    async def seek_all(self, offsets: dict[int, int], paused: Collection[int]) -> None:
        if self.assigned is None or self.assigned.partitions != offsets.keys():
            raise TaskRestartError("rebalance")
        consumer = self._ensure_consumer()
        for partition, offset in offsets.items():
            consumer.seek(self._topic_partition(partition), offset)
            (consumer.pause if partition in paused else consumer.resume)(
                self._topic_partition(partition)
            )
        self._positions = dict(offsets)

    async def commit_offsets(self, offsets: dict[int, tuple[int, str]]) -> bool:
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(TIMEOUT_SECONDS / 2):
                by_tp = {
                    self._topic_partition(partition): each for partition, each in offsets.items()
                }
                await self._ensure_consumer().commit(by_tp)
                return True
        return False

    def _topic_partition(self, partition: int) -> aiokafka.TopicPartition:
        return aiokafka.TopicPartition(self._options.topic("events"), partition)


class FaustSource:
    """The `Source` that the task and offset threads call. It waits for the consumer thread."""

    def __init__(self, app: faust.App) -> None:
        self._thread: FetchingThread = app.consumer._thread  # type: ignore[attr-defined]

    @property
    def assignment(self) -> Assignment | None:
        return self._thread.assigned

    def seek(self, offsets: dict[int, int], paused: Collection[int]) -> None:
        try:
            self._call(self._thread.seek_all(offsets, paused))
        except TimeoutError:  # as after a freeze
            raise TaskRestartError("consumer_timeout") from None

    def commit_offsets(self, offsets: dict[int, tuple[int, str]]) -> bool:
        with suppress(TimeoutError):
            return self._call(self._thread.commit_offsets(offsets))
        return False

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._thread.thread_loop).result(
            TIMEOUT_SECONDS
        )
