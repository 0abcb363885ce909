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
    """The next fetch waits until the agent sets `taken`, which keeps memory bounded."""

    fetch: Fetch
    taken: asyncio.Event


class FetchingConsumer(driver.Consumer):
    logger = FAUST_LOGGER
    _thread: FetchingThread

    def _new_consumer_thread(self) -> FetchingThread:
        return FetchingThread(self, loop=self.loop, beacon=self.beacon)

    async def perform_seek(self) -> None:
        """The worker seeks, to the store's offsets."""

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Any:
        """The worker commits, with a mark. Faust's own count of offsets is dropped."""
        self._acked.clear()
        self._acked_index.clear()
        return iter(())

    async def _drain_messages(self, fetcher: Any) -> None:
        while not (self.should_stop or fetcher.should_stop):
            await fetcher.wait(self.can_resume_flow)
            fetching = asyncio.run_coroutine_threadsafe(
                self._thread.fetch(), self._thread.thread_loop
            )
            outcome = await fetcher.wait(asyncio.wrap_future(fetching))
            # A fetch that a rebalance cuts off is dropped: the next claim seeks back over it.
            place = next(iter(self._active_partitions), None)
            if not outcome.stopped and outcome.result and place and self.flow_active:
                await self._deliver(place, Delivery(outcome.result, asyncio.Event()))

    async def _deliver(self, place: TP, delivery: Any) -> None:
        message = ConsumerMessage(
            *(place.topic, place.partition, 0, 0.0, 0, None, None, delivery, None, 0, 0, place),
            generation_id=self.app.consumer_generation_id,
        )
        await self.wait_first(self.callback(message), self.suspend_flow.wait())
        await self.wait_first(delivery.taken.wait(), self.suspend_flow.wait())


class _AsItIs(faust.Schema):  # type: ignore[type-arg]
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class FetchingTransport(driver.Transport):
    Consumer = FetchingConsumer


class FetchingApp(faust.App):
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
        return self.topic(self.kafka_options.topic("events"), schema=_AsItIs())

    def _new_transport(self) -> FetchingTransport:
        return FetchingTransport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables, so nothing is kept on disk."""
