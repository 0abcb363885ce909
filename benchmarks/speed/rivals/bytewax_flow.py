"""Bytewax: `stateful_map` for the cases, with recovery at its default interval, then batches."""

import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from bytewax import operators as op
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main
from confluent_kafka import Producer

from benchmarks.speed.rivals.work import Moment, Work, take
from forecase.events.event import Event, decode_event

BATCH = 2_048

work = Work()
flags = work.flags


def decode(messages: list[Any]) -> Iterator[tuple[str, Event]]:
    return ((e.case_id, e) for e in (decode_event(each.value) for each in messages))


class Predictions(StatelessSinkPartition):
    def __init__(self) -> None:
        self._producer = Producer({"bootstrap.servers": flags.kafka, "enable.idempotence": True})

    def write_batch(self, items: list[tuple[str, Moment]]) -> None:
        answers = work.answer([moment for _, moment in items])
        for (case_id, _), answer in zip(items, answers, strict=True):
            self._producer.produce(work.output, answer, case_id)
        self._producer.poll(0)


class Sink(DynamicSink):
    def build(self, *_: object) -> Predictions:
        return Predictions()


flow = Dataflow("rival")
source = KafkaSource(
    [flags.kafka], [flags.topic], batch_size=BATCH, add_config={"fetch.queue.backoff.ms": "10"}
)
events = op.flat_map_batch("decode", op.input("events", flow, source), decode)
op.output("predictions", op.stateful_map("cases", events, take), Sink())
init_db_dir(folder := Path(tempfile.mkdtemp()), 1)
cli_main(flow, epoch_interval=timedelta(seconds=10), recovery_config=RecoveryConfig(folder))
