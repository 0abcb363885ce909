"""The receive command."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import click

from forecase.cli.options import option, registry_option, settings, source_options
from forecase.cli.signals import stop_on_signals
from forecase.config.parsers import address, positive_number
from forecase.config.settings import KafkaOptions, Rules
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, without_resources


@click.command()
@option(
    "--listen",
    "Where to take requests.",
    address,
    metavar="HOST:PORT",
    default="127.0.0.1:8067",
    show_default=True,
)
@option(
    "--receive-secret",
    "Senders' token, or the key that they sign with. Prefer FORECASE_RECEIVE_SECRET.",
    str,
    metavar="TEXT",
)
@option(
    "--max-rate",
    "The most events a second.",
    positive_number,
    metavar="N",
    default=2_000,
    show_default=True,
)
@registry_option
@settings("rules", Rules, only=["no_resources"])
@settings("kafka", KafkaOptions)
@source_options
def receive(
    listen: str,
    receive_secret: str | None,
    max_rate: float,
    registry: Path,
    rules: Rules,
    kafka: KafkaOptions,
    decoder: EventDecoder,
) -> None:
    """Take events by HTTP, at POST /events, and publish them.

    A body is one JSON object, an array of them, or one a line. The answer comes once Kafka has all.

    Example: forecase receive --field case_id=issue.key --field activity=issue.fields.status.name
    """
    stop = stop_on_signals()
    from forecase.models.registry import Registry
    from forecase.stream.ingest.publish import mapped_batch, prepare_events_topic
    from forecase.stream.ingest.receiver import Receiver, check_exposure
    from forecase.stream.kafka.producer import Producer
    from forecase.stream.kafka.topics import Topics

    check_exposure(listen, receive_secret)
    versions = Registry(registry)
    if current := versions.current():
        versions.card(current).check_pseudonym_key(decoder.pseudonym_key_id)
    rules = rules.over(versions.rules())
    with Topics(kafka) as topics:
        prepare_events_topic(topics, "WRITE")
    producer = Producer(kafka)

    def publish(events: Sequence[Event]) -> None:
        producer.send([mapped_batch(without_resources(events) if rules.no_resources else events)])

    asyncio.run(Receiver(decoder, publish, receive_secret, max_rate).serve(listen, stop))
