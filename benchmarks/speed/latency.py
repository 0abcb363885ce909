"""From when an event was due to be sent until its prediction arrives, so that stalls count."""

import gc
import time
from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.speed.stage import PATIENCE_SECONDS, Run, Stage, worker
from benchmarks.speed.throughput import spread
from forecase.events.event import encode_event
from forecase.events.messages import Prediction

# Events a second, and for how many seconds.
LOADS = {"a lone event": (20, 15), "5,000 events a second": (5_000, 15)}
WARM_UP_SECONDS = 3


def time_answers(stage: Stage, rounds: int) -> Iterator[list[str]]:
    yield ["latency", "p50 in ms", "p99 in ms", "slowest"]
    for name, (rate, seconds) in LOADS.items():
        figures = []
        for _ in range(rounds):
            with stage.run(stage.topic_of([])) as run:
                run.start(*worker())
                latencies = _latencies(run, rate, rate * (WARM_UP_SECONDS + seconds))
            figures.append(np.percentile(latencies[rate * WARM_UP_SECONDS :], [50, 99, 100]) * 1e3)
        yield [name, *map(spread, zip(*figures, strict=True))]


def _latencies(run: Run, rate: int, total: int) -> list[float]:
    stage, options = run.stage, run.topics.options
    events = list(stage.events(total))
    for number, event in enumerate(events):
        event.time = time.time() + number / rate
    messages = [(encode_event(event), event.case_id) for event in events]

    producer = stage.producer({"socket.nagle.disable": True, "linger.ms": 0 if rate < 1_000 else 2})
    client = {"bootstrap.servers": stage.kafka, "socket.nagle.disable": True}
    consumer = Consumer(client | {"group.id": "unused", "enable.auto.commit": False})
    output = options.topic("predictions")
    consumer.assign(
        [TopicPartition(output, at, OFFSET_BEGINNING) for at in range(options.partitions)]
    )
    run.wait_for(run.has_started)

    arrivals: list[tuple[float, bytes]] = []
    gc.disable()
    sent, began = 0, time.monotonic()
    while len(arrivals) < total:
        if (elapsed := time.monotonic() - began) > total / rate + PATIENCE_SECONDS:
            raise RuntimeError(f"{total - len(arrivals)} events got no prediction.")
        for message in messages[sent : int(elapsed * rate) + 1]:
            producer.produce(run.topic, *message)
            sent += 1
        producer.poll(0)
        for record in consumer.consume(1_000, 0.001):
            if b'"trigger":"event"' in (value := record.value() or b""):
                arrivals.append((time.monotonic() - began, value))
    gc.enable()
    consumer.close()

    answers = ((msgspec.json.decode(value, type=Prediction), at) for at, value in arrivals)
    arrived = {(each.case_id, each.position): at for each, at in answers}
    positions, latencies = Counter[str](), []
    for number, event in enumerate(events):
        positions[event.case_id] += 1
        latencies.append(arrived[event.case_id, positions[event.case_id]] - number / rate)
    return latencies
