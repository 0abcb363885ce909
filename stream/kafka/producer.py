"""Sends a worker's messages and waits until Kafka has them all.

This is librdkafka's producer and not Faust's: it partitions and batches outside the interpreter.
"""

import logging
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from forecase.config.settings import KafkaOptions
from forecase.stream.errors import reaching
from forecase.stream.kafka.config import TIMEOUT_SECONDS, librdkafka_client


class TopicBatch(NamedTuple):
    """Messages for one of the process's topics."""

    kind: str
    keys: list[str]
    values: list[bytes]


class Sender:
    def __init__(self, options: KafkaOptions) -> None:
        self._options = options
        self._producer: Producer | None = None
        self._refusal: KafkaError | None = None

    def send(self, parcels: list[TopicBatch]) -> None:
        """Raises `OutageError` unless every message was delivered."""
        # A producer that failed is dropped, so that nothing queued in it goes out later.
        producer, self._producer = self._producer or self._connect(), None
        self._refusal = None
        with reaching("Kafka", self._options.kafka, KafkaException, TimeoutError):
            try:
                for parcel in parcels:
                    topic, produce = self._options.topic(parcel.kind), producer.produce
                    for key, value in zip(parcel.keys, parcel.values, strict=True):
                        produce(topic, value, key or None)
                if producer.flush(2 * TIMEOUT_SECONDS):
                    raise TimeoutError("messages were not confirmed in time")
                if self._refusal is not None:
                    raise KafkaException(self._refusal.str())
            except BaseException:
                producer.purge(blocking=False)
                raise
        self._producer = producer

    def _connect(self) -> Producer:
        return Producer(
            librdkafka_client(self._options)
            | {
                "enable.idempotence": True,
                "partitioner": "murmur2_random",  # as Java and kafka-python hash keys
                "allow.auto.create.topics": False,
                "queue.buffering.max.messages": 0,
                "socket.nagle.disable": True,
                "delivery.report.only.error": True,
                "on_delivery": self._note_refusal,
                "logger": logging.getLogger("librdkafka"),
            }
        )

    def _note_refusal(self, error: KafkaError | None, _message: object) -> None:
        self._refusal = self._refusal or error
