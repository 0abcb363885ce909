"""From when an event was due to be sent until its prediction arrives, so that stalls count."""

import gc
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
from confluent_kafka import Consumer, TopicPartition
from msgspec.structs import replace

from benchmarks.speed.stage import PATIENCE_SECONDS, Run, Stage, worker
from benchmarks.speed.throughput import spread
from forecase.events.event import encode_event

# Events a second, and for how many seconds.
LOADS = {"a lone event": (20, 15), "5,000 events a second": (5_000, 15)}
WARM_UP_SECONDS = 3
# A new broker spends most of a core on compiling its Java.
BROKER_WARM_UP = 5_000, 45
FIRST_EVENTS = 2_048  # from which the floor takes its features
FLOOR = [sys.executable, "-m", "benchmarks.speed.rivals.floor"]


def time_answers(stage: Stage, rounds: int) -> Iterator[list[str]]:
    _percentiles(stage, FLOOR, *BROKER_WARM_UP)
    figures = defaultdict(list)
    for load, _, name in product(LOADS, range(rounds), ["forecase", "the floor"]):
        program = worker() if name == "forecase" else FLOOR
        figures[f"{load}, {name}"].append(_percentiles(stage, program, *LOADS[load]))
    yield ["latency", "p50 in ms", "p99 in ms", "slowest"]
    for name, own in figures.items():
        yield [name, *map(spread, zip(*own, strict=True))]


def _percentiles(stage: Stage, program: list[str], rate: int, seconds: int) -> list[float]:
    first = (
        replace(each, case_id=f"first-{each.case_id}", time=time.time())
        for each in stage.events(FIRST_EVENTS)
    )
    with stage.run(stage.topic_of(first)) as run:
        run.start(*program)
        latencies = _latencies(run, rate, rate * (WARM_UP_SECONDS + seconds))
    return (np.percentile(latencies[rate * WARM_UP_SECONDS :], [50, 99, 100]) * 1e3).tolist()


def _latencies(run: Run, rate: int, total: int) -> list[float]:
    stage, options = run.stage, run.topics.options
    run.wait_for(lambda: run.answered() >= FIRST_EVENTS)
    producer = stage.producer({"socket.nagle.disable": True, "linger.ms": 0 if rate < 1_000 else 2})
    client = {"bootstrap.servers": stage.kafka, "socket.nagle.disable": True}
    consumer = Consumer(client | {"group.id": "unused", "enable.auto.commit": False})
    ends = run.topics.offsets("predictions").end
    consumer.assign([TopicPartition(options.topic("predictions"), *each) for each in ends.items()])

    now = time.time()
    events = [replace(e, time=now + at / rate) for at, e in enumerate(stage.events(total))]
    messages = [(encode_event(event), event.case_id.encode()) for event in events]
    arrivals: list[tuple[bytes | None, float]] = []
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
            if b'"trigger":"event"' in (record.value() or b""):
                arrivals.append((record.key(), time.monotonic() - began))
    gc.enable()
    consumer.close()

    # A case's predictions come in the order of its events.
    arrived = defaultdict(list)
    for key, at in arrivals:
        arrived[key].append(at)
    return [arrived[key].pop(0) - number / rate for number, (_, key) in enumerate(messages)]
