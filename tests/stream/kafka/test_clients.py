"""Kafka's clients, with large messages and with brokers that are away."""

import asyncio
import threading

from forecase.config.settings import Rules, WorkerOptions
from forecase.events.decoder import EventDecoder
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import Topics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.memory import MemoryStore
from forecase.stream.worker.app import serve


def test_batches_are_bounded_by_their_unpacked_bytes(deployment, registry):
    count, most_bytes, written, stop = 200, 25 * 2**20, [], threading.Event()

    class Watched(MemoryStore):
        def write(self, changes):
            super().write(changes)
            written.append(len(changes.outbox))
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
