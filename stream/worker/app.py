"""The Faust app: one agent that passes each fetch to the worker, off the event loop."""

import asyncio
from collections.abc import AsyncIterable
from concurrent.futures import ThreadPoolExecutor
from threading import Event as Flag

from forecase.config.settings import KafkaOptions, WorkerOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.stream.checkpoint.committer import Servers
from forecase.stream.checkpoint.executor import SerialExecutor
from forecase.stream.checkpoint.outbox import Outbox
from forecase.stream.health import Health
from forecase.stream.kafka.faust_app import Delivery, FetchingApp
from forecase.stream.kafka.faust_consumer import FaustSource
from forecase.stream.kafka.producer import Sender
from forecase.stream.kafka.source import Fetch
from forecase.stream.kafka.topics import OUTPUTS, Topics
from forecase.stream.metrics.worker import Metrics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.store import Store
from forecase.stream.worker.http import serving_http
from forecase.stream.worker.supervisor import Supervisor
from forecase.stream.worker.task import WorkerContext

IDLE_SECONDS = 0.25


async def serve(
    kafka: KafkaOptions,
    options: WorkerOptions,
    store: Store,
    models: ModelReloader,
    stop: Flag,
    decoder: EventDecoder,
) -> None:
    """Run a worker until `stop` is set, and let it finish its batch."""
    with (
        Topics(kafka) as topics,
        ThreadPoolExecutor(1, "marking") as marking,
        ThreadPoolExecutor(1, "sending") as sending,
        ThreadPoolExecutor(1, "worker") as thread,
    ):
        topics.ensure("events", *OUTPUTS)
        app, health = FetchingApp(kafka), Health()
        metrics = Metrics(kafka.process, store, models, health)
        source = FaustSource(app)
        outbox = Outbox(store, source, Sender(kafka), SerialExecutor(marking))
        servers = Servers(store, topics, source, outbox, SerialExecutor(sending))
        worker = Supervisor(WorkerContext(servers, models, health, metrics, options, decoder))

        async def take(fetch: Fetch | None) -> bool:
            return await asyncio.get_running_loop().run_in_executor(thread, worker.take, fetch)

        @app.agent(app.deliveries(), name="monitor")
        async def monitor(deliveries: AsyncIterable[Delivery]) -> None:
            async for delivery in deliveries:
                await take(delivery.fetch)
                delivery.taken.set()

        async with serving_http(options, store, models, health, metrics):
            starting = asyncio.ensure_future(app.start())
            # Silence checks must run, and outages must show, when no event comes.
            while not stop.is_set() and not app.crashed:
                if starting.done():
                    starting.result()
                if not await take(None):
                    await asyncio.sleep(IDLE_SECONDS)
            crash = app.crash_reason
            await asyncio.get_running_loop().run_in_executor(thread, worker.leave)
            await app.stop()
            if crash is not None:
                raise ForecaseError(f"The consumer stopped: {crash!r}")
