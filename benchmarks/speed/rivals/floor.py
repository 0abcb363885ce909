"""The floor: librdkafka in and out, and the networks' forward pass. Nothing is decoded or kept."""

from collections import defaultdict
from itertools import cycle

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.speed.rivals.work import Work
from forecase.events.event import decode_event
from forecase.models.case.state import Case

BATCH = 2_048
SAMPLED_BATCHES = 40

work = Work()
servers = {"bootstrap.servers": work.flags.kafka}
reading = {"group.id": work.flags.process, "auto.offset.reset": "earliest"}
consumer = Consumer(servers | reading | {"fetch.queue.backoff.ms": 10})
producer = Producer(servers | {"enable.idempotence": True})
consumer.subscribe([work.flags.topic])

# The cost of a pass depends on how alike its cases are, so the features are those of real batches.
cases: defaultdict[str, Case] = defaultdict(Case)
samples = []
for _ in range(SAMPLED_BATCHES):
    events = [decode_event(record.value() or b"") for record in consumer.consume(BATCH)]
    moments = [work.take(cases[event.case_id], event) for event in events]
    samples.append(work.model.encoder.encode([each.state for each in moments], np.zeros(BATCH)))
(answer,) = work.answer(moments[-1:])
for each in consumer.assignment():
    consumer.seek(TopicPartition(each.topic, each.partition, OFFSET_BEGINNING))

for features in cycle(samples):
    if records := consumer.consume(BATCH, 0.05):
        work.model.inference.run(features[: len(records)])
        for record in records:
            producer.produce(work.output, answer, record.key())
        producer.poll(0)
