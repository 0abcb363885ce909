"""Makes Faust hand its agent a whole fetch as one message.

Faust starts several tasks for every message, which costs more than all of a prediction.
"""

import asyncio
from dataclasses import dataclass
from typing import Any

import faust
from faust.app import base
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, ConsumerMessage

from forecase.config.settings import KafkaOptions
from forecase.stream.kafka.faust_consumer import FAUST_LOGGER, FetchingThread
from forecase.stream.kafka.source import Fetch


@dataclass(frozen=True)
class Delivery:
    """A fetch for the agent. The next waits until it sets `processed`, which bounds memory."""

    fetch: Fetch
    processed: asyncio.Event


class FetchingConsumer(driver.Consumer):
    """Delivers one fetch at a time, on the event loop."""

    logger = FAUST_LOGGER
    _thread: FetchingThread

    def _new_consumer_thread(self) -> FetchingThread:
        return FetchingThread(self, loop=self.loop, beacon=self.beacon)

    async def perform_seek(self) -> None:
        """The worker seeks, to the store's offsets."""

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Any:
        """The worker commits offsets itself. Faust's own count of offsets is dropped."""
        self._acked.clear()
        self._acked_index.clear()
        return iter(())

    async def _drain_messages(self, fetcher: Any) -> None:
        while not (self.should_stop or fetcher.should_stop):
            await fetcher.wait(self.can_resume_flow)
            fetching = asyncio.run_coroutine_threadsafe(
                self._thread.fetch(), self._thread.thread_loop
            )
            waited = await fetcher.wait(asyncio.wrap_future(fetching))
            # A fetch that a rebalance cuts off is dropped: the next claim seeks back over it.
            tp = next(iter(self._active_partitions), None)
            if not waited.stopped and waited.result and tp and self.flow_active:
                await self._deliver(tp, Delivery(waited.result, asyncio.Event()))

    async def _deliver(self, tp: TP, delivery: Any) -> None:
        message = ConsumerMessage(
            *(tp.topic, tp.partition, 0, 0.0, 0, None, None, delivery, None, 0, 0, tp),
            generation_id=self.app.consumer_generation_id,
        )
        await self.wait_first(self.callback(message), self.suspend_flow.wait())
        await self.wait_first(delivery.processed.wait(), self.suspend_flow.wait())


class _RawSchema(faust.Schema):  # type: ignore[type-arg]
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _FetchingTransport(driver.Transport):
    Consumer = FetchingConsumer


class FetchingApp(faust.App):
    """A Faust app with that consumer, and no producer, tables or web server."""

    logger = FAUST_LOGGER

    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False

    def __init__(self, options: KafkaOptions) -> None:
        self.kafka_options = options
        super().__init__(
            options.process,
            broker=[f"kafka://{each}" for each in options.kafka.split(",")],
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_recovery_delay=0,
        )

    def deliveries(self) -> Any:
        """The events topic, as a channel of `Delivery`."""
        return self.topic(self.kafka_options.topic("events"), schema=_RawSchema())

    def _new_transport(self) -> _FetchingTransport:
        return _FetchingTransport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables, so nothing is kept on disk."""
