"""Runs the real commands against real servers, and talks to Kafka with a client of its own."""

import json
import secrets
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections import defaultdict
from http.client import HTTPException

import redis
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)
from prometheus_client.parser import text_string_to_metric_families

from deploy.servers import free_port
from forecase.config.settings import KafkaOptions
from forecase.events.event import Event, encode_event
from forecase.stream.kafka.topics import OUTPUTS

FORECASE = [sys.executable, "-m", "forecase"]
QUIET = {"log_level": 0}
# For every wait. Only a failing test uses it up, so it allows for a very busy machine.
PATIENCE_SECONDS = 120
BACK_UP = """
local backup = {}
for _, key in ipairs(redis.call("KEYS", ARGV[1])) do
    table.insert(backup, key)
    table.insert(backup, redis.call("DUMP", key))
end
return backup
"""
ROLL_BACK = """
for _, key in ipairs(redis.call("KEYS", ARGV[1])) do redis.call("DEL", key) end
for i = 2, #ARGV, 2 do redis.call("RESTORE", ARGV[i], 0, ARGV[i + 1]) end
"""


def forecase(*arguments, **how):
    """Run a command to its end."""
    command = [*FORECASE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **how)


def wait_until(condition, seconds=PATIENCE_SECONDS):
    """Return the condition's first true value."""
    until = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < until, f"still false after {seconds} s"
        time.sleep(0.1)
    return value


def results(futures):
    """Wait for what Kafka's admin client was asked."""
    return [each.result(PATIENCE_SECONDS) for each in futures.values()]


class Running:
    """A command in the background. `url` is set for a worker."""

    def __init__(self, command, output, url=None, **how):
        self._output, self.url = output, url
        with output.open("w") as file:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **how
            )

    @property
    def output(self):
        return self._output.read_text()

    @property
    def is_alive(self):
        return self.process.poll() is None

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self):
        """The exit code."""
        return self.process.wait(PATIENCE_SECONDS)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def get(self, path):
        """The status and the text, or (0, "") if nothing listens or the worker dies midway."""
        try:
            with urllib.request.urlopen(self.url + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except (OSError, HTTPException):
            return 0, ""

    @property
    def is_healthy(self):
        assert self.is_alive, f"exit code {self.process.returncode}\n{self.output}"
        return self.get("/healthz")[0] == 200

    def samples(self, name):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [each for family in families for each in family.samples if each.name == name]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels.

        Wait for it: counters move only after Kafka has the messages, and gauges once a second.
        """
        return sum(
            each.value for each in self.samples(name) if labels.items() <= each.labels.items()
        )


class Deployment:
    """One process name, with its topics made. Whatever it starts is ended with it."""

    def __init__(self, kafka, redis_url, registry, folder, process=None, partitions=4):
        self.kafka, self.redis_url, self.registry, self.folder = kafka, redis_url, registry, folder
        self.process = process or f"test-{secrets.token_hex(4)}"
        self.options = KafkaOptions(kafka, self.process, partitions)
        self.flags = ["--kafka", kafka, "--process", self.process]
        scheme = redis_url.partition(":")[0]
        self.prefix = f"{{{self.process}}}:" if "cluster" in scheme else f"{self.process}:"
        # Where the URL names several servers, the test knows which of them to talk to.
        self.redis = None if "+" in scheme else redis.Redis.from_url(redis_url, socket_timeout=60)
        self.admin = AdminClient({"bootstrap.servers": kafka} | QUIET)
        self.reconnect()
        self._consumers, self._received, self._running = {}, defaultdict(list), []
        self.create_topics("events", *OUTPUTS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self._running:
            each.kill()
            print(each.output)
        for consumer in self._consumers.values():
            consumer.close()

    def create_topics(self, *kinds):
        names = {self.options.topic(kind) for kind in kinds}
        results(self.admin.create_topics([NewTopic(n, self.options.partitions) for n in names]))
        wait_until(lambda: names <= self.topics())

    def configure(self, kind, settings):
        """Returns once the broker has the topic's new settings."""
        entries = [
            ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        topic = ConfigResource("topic", self.options.topic(kind), incremental_configs=entries)
        results(self.admin.incremental_alter_configs([topic]))

        def is_applied():
            (found,) = results(self.admin.describe_configs([topic]))
            return all(found[each.name].value == each.value for each in entries)

        wait_until(is_applied)

    def topics(self):
        return set(self.admin.list_topics(timeout=PATIENCE_SECONDS).topics)

    def start(self, *arguments, url=None, program=FORECASE, **how):
        output = self.folder / f"output-{len(self._running)}.txt"
        command = [*program, *map(str, arguments)]
        self._running.append(Running(command, output, url, **how))
        return self._running[-1]

    def serve(self, *arguments, wait=True, **how):
        address = f"127.0.0.1:{free_port()}"
        shared = [*self.flags, "--redis", self.redis_url, "--registry", self.registry]
        worker = self.start(
            "serve", *shared, "--http", address, *arguments, url=f"http://{address}", **how
        )
        if wait:
            wait_until(lambda: worker.is_healthy)
        return worker

    def serve_pair(self, *arguments):
        """Two workers, once no rebalance is to come."""
        workers = [self.serve(*arguments, wait=False) for _ in range(2)]
        self.await_sharing(*workers)
        return workers

    def await_sharing(self, *workers):
        share = self.options.partitions / len(workers)
        wait_until(
            lambda: all(w.is_healthy and w.metric("forecase_partitions") == share for w in workers)
        )

    def send(self, messages, topic=None, keyed=True, spread=0, **how):
        """Events, dictionaries or bytes. librdkafka hashes keys differently from `replay`."""
        for number, message in enumerate(messages):
            how |= {"partition": number % spread} if spread else {}
            key = message.case_id if keyed and isinstance(message, Event) else None
            if isinstance(message, Event):
                message = encode_event(message)
            elif isinstance(message, dict):
                key, message = message.get("case_id") if keyed else None, json.dumps(message)
            self._producer.produce(topic or self.options.topic("events"), message, key, **how)
            if len(self._producer) > 50_000:
                self._producer.flush(PATIENCE_SECONDS)
        assert self._producer.flush(PATIENCE_SECONDS) == 0

    def raw(self, kind="predictions"):
        """Every value that the topic has delivered so far, repeats included."""
        topic = self.options.topic(kind)
        if kind not in self._consumers:
            settings = {
                "bootstrap.servers": self.kafka,
                "group.id": "unused",
                "enable.auto.commit": False,
            }
            consumer = Consumer(
                settings | {"fetch.wait.max.ms": 50, "reconnect.backoff.max.ms": 500} | QUIET
            )
            partitions = range(self.partitions(kind))
            consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in partitions])
            self._consumers[kind] = consumer
        while messages := self._consumers[kind].consume(10_000, 0.2):
            self._received[kind] += [each.value() for each in messages if not each.error()]
            if len(messages) < 10_000:
                break
        return self._received[kind]

    def everything(self, kind="predictions"):
        """`raw` up to the topic's present end, for a test of what is not there."""
        topic, partitions = self.options.topic(kind), range(self.partitions(kind))
        self.raw(kind)
        bounds = self._consumers[kind].get_watermark_offsets
        ends = [bounds(TopicPartition(topic, each), PATIENCE_SECONDS)[1] for each in partitions]
        wait_until(lambda: len(self.raw(kind)) >= sum(ends))
        return self._received[kind]

    def read(self, kind="predictions", /, **fields):
        """The distinct messages so far that have these fields' values."""
        messages = map(json.loads, dict.fromkeys(self.raw(kind)))
        return [each for each in messages if fields.items() <= each.items()]

    def expect(self, count, kind="predictions", /, seconds=PATIENCE_SECONDS, **fields):
        wait_until(lambda: len(self.read(kind, **fields)) >= count, seconds)
        return self.read(kind, **fields)

    def await_offset_commits(self):
        """A batch that has arrived may still be sent again, until its outbox entry is cleared."""
        wait_until(lambda: not self.redis.exists(f"{self.prefix}outbox"))

    def partitions(self, kind="events"):
        topic = self.options.topic(kind)
        return len(self._producer.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions)

    def reconnect(self, **more):
        settings = {"bootstrap.servers": self.kafka, "enable.idempotence": True}
        # A partition that is just being made could refuse one request and take the next.
        settings |= {"max.in.flight": 1, "reconnect.backoff.max.ms": 500}
        self._producer = Producer(settings | more | QUIET)

    def back_up_redis(self):
        """This process's keys at one instant, each followed by its dump."""
        return self.redis.eval(BACK_UP, 0, f"{self.prefix}*")

    def wipe_redis(self, backup=()):
        """At one instant, as a restart from nothing or from a backup does."""
        self.redis.eval(ROLL_BACK, 0, f"{self.prefix}*", *backup)
