"""The producer: sends messages, and waits until Kafka has them all.

This is librdkafka's producer and not Faust's: it partitions and batches outside the interpreter.
"""

import logging
from typing import Any, NamedTuple

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException

from forecase.config.settings import KafkaOptions
from forecase.errors import ForecaseError
from forecase.stream.errors import TIMEOUT_SECONDS, reaching
from forecase.stream.kafka.config import librdkafka_client

# The least max.message.bytes that a topic may have. It limits whole record batches.
MIN_MESSAGE_LIMIT = 65_536
SMALL_BATCH_BYTES, LARGE_BATCH_BYTES = 64_000, 1_000_000


class TooLargeError(ForecaseError):
    """Kafka refused a message for its size."""


class TopicBatch(NamedTuple):
    """Messages for one of the process's topics."""

    kind: str
    keys: list[str]
    values: list[bytes]


class Producer:
    """An idempotent producer, for one thread at a time. It connects when it is first used."""

    def __init__(
        self, options: KafkaOptions, timeout: float = 2 * TIMEOUT_SECONDS, may_repeat: bool = False
    ) -> None:
        """If it `may_repeat` messages, it tries large record batches first, which cost less."""
        self._batch_bytes = LARGE_BATCH_BYTES if may_repeat else SMALL_BATCH_BYTES
        self._options, self._timeout = options, timeout
        self._producer: confluent_kafka.Producer | None = None
        self._failure: Exception | None = None

    def send(self, batches: list[TopicBatch]) -> None:
        """Raises `OutageError` or `TooLargeError` unless every message was delivered."""
        try:
            self._send(batches)
        except TooLargeError:
            if self._batch_bytes == SMALL_BATCH_BYTES:
                raise
            self._batch_bytes = SMALL_BATCH_BYTES
            self._send(batches)

    def _send(self, batches: list[TopicBatch]) -> None:
        # A producer that failed is dropped, so that nothing queued in it goes out later.
        producer, self._producer = self._producer or self._connect(), None
        self._failure = None
        with reaching("Kafka", self._options.kafka, KafkaException, TimeoutError):
            try:
                for batch in batches:
                    topic, produce = self._options.topic(batch.kind), producer.produce
                    for key, value in zip(batch.keys, batch.values, strict=True):
                        produce(topic, value, key or None)
                if producer.flush(self._timeout):
                    raise self._failure or TimeoutError("messages were not confirmed in time")
                if self._failure is not None:
                    raise self._failure
            except BaseException:
                producer.purge(blocking=False)
                producer.close()  # or its threads would last as long as the traceback
                raise
        self._producer = producer

    def _connect(self) -> confluent_kafka.Producer:
        return confluent_kafka.Producer(
            librdkafka_client(self._options)
            | {
                "enable.idempotence": True,
                "partitioner": "murmur2_random",  # as Java and kafka-python hash keys
                "allow.auto.create.topics": False,
                "batch.size": self._batch_bytes,
                "queue.buffering.max.messages": 0,
                "socket.nagle.disable": True,
                "delivery.report.only.error": True,
                "on_delivery": self._on_failure,
                "logger": logging.getLogger("librdkafka"),
            }
        )

    def _on_failure(self, error: KafkaError, message: Any) -> None:
        if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
            needed = max(MIN_MESSAGE_LIMIT, len(message) + 8_192)  # with room for the key
            self._failure = TooLargeError(
                f"Kafka refuses messages to {message.topic()} as too large. Raise that topic's "
                f"max.message.bytes to at least {needed}."
            )
        self._failure = self._failure or KafkaException(error.str())
