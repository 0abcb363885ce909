"""The Faust app: one agent that passes each fetch to the supervisor, on the task thread."""

import asyncio
import threading
from collections.abc import AsyncIterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from forecase.config.settings import KafkaOptions, WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.stream.checkpoint.committer import Committer
from forecase.stream.health import Health
from forecase.stream.kafka.faust_app import Delivery, FetchingApp
from forecase.stream.kafka.faust_consumer import FaustSource
from forecase.stream.kafka.producer import Producer
from forecase.stream.kafka.topics import OUTPUTS, Topics
from forecase.stream.metrics.worker import Metrics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.store import Store
from forecase.stream.worker.http import make_site, serving_http
from forecase.stream.worker.supervisor import Supervisor
from forecase.stream.worker.task import WorkerContext

IDLE_SECONDS = 0.25


async def serve(
    kafka: KafkaOptions,
    options: WorkerOptions,
    store: Store,
    models: ModelReloader,
    stop: threading.Event,
    decoder: EventDecoder,
    is_replay: bool = False,
    sign_in: SignInOptions = SignInOptions(),
) -> None:
    """Run a worker until `stop` is set, and let it finish its batch."""
    with (
        Topics(kafka) as topics,
        ThreadPoolExecutor(1, "offset") as offset_thread,
        ThreadPoolExecutor(1, "commit") as commit_thread,
        ThreadPoolExecutor(1, "task") as task_thread,
    ):
        topics.ensure("events", *OUTPUTS)
        app, health = FetchingApp(kafka), Health()
        metrics = Metrics(kafka.process, store, models, health)
        source = FaustSource(app)
        committer = Committer(
            store, source, Producer(kafka, may_repeat=True), commit_thread, offset_thread
        )
        supervisor = Supervisor(
            WorkerContext(
                store,
                topics,
                source,
                committer,
                models,
                health,
                metrics,
                options,
                decoder,
                offset_thread,
                is_replay,
            )
        )
        on_task_thread = partial(asyncio.get_running_loop().run_in_executor, task_thread)

        @app.agent(app.deliveries(), name="monitor")
        async def monitor(deliveries: AsyncIterable[Delivery]) -> None:
            async for delivery in deliveries:
                await on_task_thread(supervisor.process, delivery.fetch)
                delivery.processed.set()

        site = make_site(options, sign_in, kafka.process, store, models, health, metrics)
        async with serving_http(site, options.http, models.version):
            starting = asyncio.ensure_future(app.start())
            # Timers must fire, and outages must show, when no event comes.
            while not stop.is_set() and not app.crashed:
                if starting.done():
                    starting.result()
                if not await on_task_thread(supervisor.process):
                    await asyncio.sleep(IDLE_SECONDS)
            crash = app.crash_reason
            await on_task_thread(supervisor.close)
            await app.stop()
            if crash is not None:
                raise ForecaseError(f"The consumer stopped: {crash!r}")
