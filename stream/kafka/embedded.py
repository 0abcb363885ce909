"""librdkafka's built-in broker, so that a demo or an evaluation needs no server."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from forecase.config.settings import KafkaOptions
from forecase.stream.kafka.config import EmbeddedKafka
from forecase.stream.kafka.topics import OUTPUTS


@contextmanager
def embedded_kafka(process: str) -> Iterator[KafkaOptions]:
    """It listens on 127.0.0.1, and keeps only the newest 5 MB of each partition."""
    host = Producer({"test.mock.num.brokers": 1, "logger": logging.getLogger("librdkafka")})
    try:
        (broker,) = host.list_topics(timeout=5).brokers.values()
        options = EmbeddedKafka(kafka=f"{broker.host}:{broker.port}", process=process)
        for kind in ("events", *OUTPUTS):
            host.list_topics(options.topic(kind), timeout=5)  # it makes a topic when asked about it
        yield options
    finally:
        host.close()
