"""A worker in this process, with topics and a store of its own, for a demo or an evaluation."""

import asyncio
import logging
import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from forecase.config.settings import KafkaOptions, WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.events.decoder import EventDecoder
from forecase.stream.kafka.embedded import embedded_kafka
from forecase.stream.kafka.topics import OUTPUTS, NotAllowedError, Topics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import Store
from forecase.stream.state.transaction import CaseTransaction
from forecase.stream.worker.app import serve
from forecase.stream.worker.warm_up import warm_up

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sandbox:
    """A running worker, whose event loop is on the thread `worker`."""

    topics: Topics
    store: Store
    worker: threading.Thread
    http: str
    checks_silences: bool  # which it does only by the events' clock

    def forget(self, case_ids: Iterable[str]) -> None:
        """Delete the states of cases whose events have all been answered."""
        self.store.write(CaseTransaction.begin(self.store, case_ids).prepare_deletion())


@contextmanager
def open_sandbox(
    purpose: str,
    models: ModelReloader,
    kafka: KafkaOptions | None,
    redis: str | None,
    http: str,
    sign_in: SignInOptions = SignInOptions(),
) -> Iterator[Sandbox]:
    """Under a process name of its own, of which nothing is left afterwards."""
    process = f"forecase-{purpose}-{secrets.token_hex(4)}"
    store: Store = RedisStore(redis, process) if redis else MemoryStore()
    store.check()
    warm_up(models.monitor)
    with _own_topics(kafka, process) as topics:
        stop = threading.Event()
        serving = serve(
            topics.options,
            WorkerOptions(http=http),
            store,
            models,
            stop,
            EventDecoder(),
            is_replay=True,
            sign_in=sign_in,
        )
        worker = threading.Thread(target=asyncio.run, args=[serving], name="sandbox", daemon=True)
        worker.start()
        try:
            yield Sandbox(topics, store, worker, http, models.monitor.by_events)
        finally:
            stop.set()
            worker.join(10)
            store.delete()


@contextmanager
def _own_topics(kafka: KafkaOptions | None, process: str) -> Iterator[Topics]:
    own = kafka and replace(kafka, process=process, events_topic=None)
    if own is None or not _may_create_topics(own):
        with embedded_kafka(process) as options, Topics(options) as topics:
            yield topics
        return
    with Topics(own) as topics:
        topics.ensure("events")
        try:
            topics.ensure(*OUTPUTS)
            yield topics
        finally:
            topics.delete()


def _may_create_topics(kafka: KafkaOptions) -> bool:
    try:
        with Topics(kafka) as topics:
            topics.create("events", only_try=True)
    except NotAllowedError:
        logger.warning("This Kafka account may not create topics, so the embedded broker is used.")
        return False
    return True
