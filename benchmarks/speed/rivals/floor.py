"""The floor: librdkafka in and out, and the networks' forward pass. Nothing is decoded or kept."""

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.speed.rivals.work import Work, take
from forecase.events.event import decode_event

BATCH = 2_048

work = Work()
servers = {"bootstrap.servers": work.flags.kafka, "socket.nagle.disable": True}
reading = {"group.id": work.flags.process, "auto.offset.reset": "earliest"}
consumer = Consumer(servers | reading | {"fetch.queue.backoff.ms": 10})
producer = Producer(servers | {"enable.idempotence": True})
consumer.subscribe([work.flags.topic])

events = [decode_event(record.value() or b"") for record in consumer.consume(BATCH)]
moments = [take(None, each)[1] for each in events]
features = work.model.encoder.encode(work.table(moments), np.zeros(BATCH))
(answer,) = work.answer(moments[-1:])
for each in consumer.assignment():
    consumer.seek(TopicPartition(each.topic, each.partition, OFFSET_BEGINNING))

while True:
    if (first := consumer.poll()) is not None:
        records = [first, *consumer.consume(BATCH - 1, 0)]
        work.model.inference.run(features[: len(records)])
        for record in records:
            producer.produce(work.output, answer, record.key())
        if len(records) < BATCH:  # so that they do not linger
            producer.flush()
        producer.poll(0)
