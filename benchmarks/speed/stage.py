"""Servers, a model and a log, on which every arrangement is measured alike."""

import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from urllib.request import urlopen

import msgspec
import psutil
import redis
from confluent_kafka import Producer

from deploy.servers import free_port
from forecase.config.settings import KafkaOptions
from forecase.events.event import Event, encode_event
from forecase.stream.kafka.topics import OUTPUTS, Topics
from forecase.stream.state.redis import RedisStore
from forecase.times import DAY

DEADLINE = "14d"
PATIENCE_SECONDS = 300
LAST_CORE = max(os.sched_getaffinity(0))
# Records carry their events' old times, which makes the cases live.
RETENTION = 36_500.0 * DAY


@dataclass(frozen=True)
class Stage:
    kafka: str
    redis_url: str
    registry: Path
    log: Sequence[Event]

    def with_desk(self) -> "Stage":
        """With the model beside this one, which was trained on `desk_rules`."""
        return replace(self, registry=self.registry.with_name("desk"))

    def events(self, total: int) -> Iterator[Event]:
        """The log over and over, with new case ids each time."""
        again = (
            msgspec.structs.replace(event, case_id=f"{event.case_id}-{turn}")
            for turn in count()
            for event in self.log
        )
        return islice(again, total)

    def producer(self, settings: dict[str, int]) -> Producer:
        """Idempotent, or its retries on a new topic would put events out of order."""
        usual = {"bootstrap.servers": self.kafka, "enable.idempotence": True, "log_level": 3}
        return Producer(usual | settings)

    def topic_of(self, events: Iterable[Event]) -> str:
        options = KafkaOptions(self.kafka, f"log-{secrets.token_hex(4)}", retention=RETENTION)
        with Topics(options) as topics:
            topics.ensure("events")
        topic = options.topic("events")
        producer = self.producer({"queue.buffering.max.messages": 0})
        for event in events:
            stamp = int(event.time * 1_000)
            producer.produce(topic, encode_event(event), event.case_id, timestamp=stamp)
        producer.flush()
        return topic

    @contextmanager
    def run(self, topic: str) -> Iterator["Run"]:
        """A process name of its own that reads the topic, and leaves nothing behind."""
        options = KafkaOptions(self.kafka, f"bench-{secrets.token_hex(4)}")
        with Topics(options) as topics:
            topics.ensure(*OUTPUTS)
            run = Run(self, topics, topic, [])
            try:
                yield run
            finally:
                for each in run.programs:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
                    each.wait()
                topics.delete()
                run.store.delete()


@dataclass(frozen=True)
class Run:
    stage: Stage
    topics: Topics
    topic: str
    programs: list[psutil.Popen]

    def start(self, *program: str, core: int | None = None) -> None:
        stage = self.stage
        shared = ["--kafka", stage.kafka, "--redis", stage.redis_url, "--topic", self.topic]
        shared += ["--process", self.topics.options.process, "--registry", str(stage.registry)]
        started = psutil.Popen(
            [*program, *shared],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        if core is not None:
            started.cpu_affinity([core])
        self.programs.append(started)

    @property
    def store(self) -> RedisStore:
        return RedisStore(self.stage.redis_url, self.topics.options.process)

    def has_started(self) -> bool:
        """Whether each of the workers holds partitions."""
        addresses = [each.args[each.args.index("--http") + 1] for each in self.programs]
        return all(map(_holds_partitions, addresses))

    def answered(self) -> int:
        return self.topics.offsets("predictions").messages

    def cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self.programs)

    def redis_info(self) -> dict[str, float]:
        with redis.Redis.from_url(self.stage.redis_url) as client:
            return client.execute_command("INFO")

    def wait_for(self, is_done: Callable[[], object]) -> None:
        until = time.monotonic() + PATIENCE_SECONDS
        while not is_done():
            if time.monotonic() > until or any(each.poll() is not None for each in self.programs):
                raise RuntimeError(f"This does not answer: {' '.join(self.programs[0].args)}")
            time.sleep(0.1)


def worker(*options: str, deadline: str | None = DEADLINE) -> list[str]:
    """With no deadline, it raises no alerts."""
    options += ("--device", "cpu", "--http", f"127.0.0.1:{free_port()}")
    options += ("--deadline", deadline) if deadline else ()
    return [sys.executable, "-m", "forecase", "serve", *options]


def _holds_partitions(address: str) -> bool:
    try:
        with urlopen(f"http://{address}/metrics") as response:
            return bool(re.search(rb"\nforecase_partitions\S* [1-9]", response.read()))
    except OSError:
        return False
