"""Kafka's clients, with large messages and with brokers that are away."""

import asyncio
import random
import socket
import threading
from dataclasses import replace

import psutil
import pytest

from deploy.servers import free_port
from forecase.compression import decompress
from forecase.config.settings import KafkaOptions, Rules, WorkerOptions
from forecase.events.decoder import EventDecoder
from forecase.stream.errors import OutageError
from forecase.stream.kafka import config
from forecase.stream.kafka.producer import Producer, TopicBatch
from forecase.stream.kafka.reader import open_reader, read_to_end
from forecase.stream.kafka.topics import Topics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.memory import MemoryStore
from forecase.stream.worker.app import serve


def test_batches_are_bounded_by_their_unpacked_bytes(deployment, registry):
    count, most_bytes, written, stop = 200, 25 * 2**20, [], threading.Event()

    class Watched(MemoryStore):
        def write(self, changes):
            super().write(changes)
            written.append(len(changes.outbox and decompress(changes.outbox)))
            if sum(written) > count * 400_000:  # in base64
                stop.set()

    deployment.reconnect(**{"compression.type": "zstd"})
    deployment.send([b"x" * 300_000] * count, partition=0)
    with Topics(deployment.options) as topics:
        polls = [len(records) for records in read_to_end(topics, "events")]
    models, options = (
        ModelReloader.load(registry, Rules(), "wall", "cpu"),
        WorkerOptions(http="127.0.0.1:0"),
    )
    asyncio.run(serve(deployment.options, options, Watched(), models, stop, EventDecoder()))
    assert max(written) < most_bytes
    assert sum(polls) == count
    assert max(polls) * 300_000 < most_bytes


def test_a_failed_connection_leaves_no_thread_or_descriptor(monkeypatch, caplog):
    caplog.set_level("CRITICAL", "kafka")  # captured records would keep the sockets alive
    monkeypatch.setattr(config, "TIMEOUT_SECONDS", 0.1)
    topics, process = Topics(KafkaOptions(f"127.0.0.1:{free_port()}")), psutil.Process()

    def after_failures(count):
        for _ in range(count):
            with pytest.raises(OutageError, match="nothing listens"):
                topics.exists("events")
            with pytest.raises(OutageError), open_reader(topics, "events", {0: 0}):
                pass
        return process.num_threads(), process.num_fds()

    threads, descriptors = after_failures(1)
    later_threads, later_descriptors = after_failures(8)
    # Other tests' clients are still reconnecting, so the counts waver a little.
    assert later_threads - threads < 8
    assert later_descriptors - descriptors < 16


def test_a_producer_that_fails_is_closed_although_its_error_is_still_held():
    producer, process = Producer(KafkaOptions(f"127.0.0.1:{free_port()}"), 0.05), psutil.Process()
    errors, threads = [], process.num_threads()
    for _ in range(8):
        with pytest.raises(OutageError) as raised:
            producer.send([TopicBatch("alerts", ["key"], [b"value"])])
        errors.append(raised)
    assert process.num_threads() - threads < 8


def test_an_address_that_hangs_does_not_fail_a_connection(deployment, monkeypatch):
    monkeypatch.setattr(random, "choice", lambda among: min(among, key=is_the_broker))

    def is_the_broker(each):
        return getattr(each, "port", None) == int(deployment.kafka.rpartition(":")[2])

    with socket.create_server(("127.0.0.1", 0)) as hung:
        addresses = f"127.0.0.1:{hung.getsockname()[1]},{deployment.kafka}"
        with Topics(replace(deployment.options, kafka=addresses)) as topics:
            deployment.send([b"one"])
            assert [len(records) for records in read_to_end(topics, "events")] == [1]
