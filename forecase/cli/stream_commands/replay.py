"""The replay command."""

import time
from pathlib import Path

import click

from forecase.cli.console import progress, say
from forecase.cli.options import log_argument, option, settings
from forecase.config.parsers import positive_number
from forecase.config.settings import KafkaOptions, LogOptions
from forecase.errors import ForecaseError


@click.command()
@log_argument
@option(
    "--speed",
    "How many times faster than it happened.  [default: no waiting]",
    positive_number,
    metavar="X",
)
@option("--shift-to-now", "Move all times, so that the last event happens as it is sent.")
@option("--append", "Publish even though the topic holds events.")
@settings("kafka", KafkaOptions, without=["events_topic"])
@settings("reading", LogOptions)
def replay(
    log: Path,
    speed: float | None,
    shift_to_now: bool,
    append: bool,
    kafka: KafkaOptions,
    reading: LogOptions,
) -> None:
    """Publish a log's events in time order. Its other columns go along as attributes.

    Example: forecase replay tickets.csv --process trial --speed 3600
    """
    from forecase.logs import read_log
    from forecase.stream.kafka.producer import Producer
    from forecase.stream.kafka.topics import Topics
    from forecase.stream.replay.publish import DELIVERY_SECONDS, bursts, publish_events, shifted

    read = read_log(log, reading, attributes=None)
    with Topics(kafka) as topics:
        if (held := topics.offsets().messages) and not append:
            raise ForecaseError(
                f"{kafka.topic('events')} already holds {held} messages. Choose another --process, "
                "or pass --append."
            )
    events, total, sent = read.events(), len(read.table), 0
    if shift_to_now:
        first, last = (each.timestamp() for each in read.table["timestamp"].iloc[[0, -1]])
        events = shifted(
            events, round(time.time() + ((last - first) / speed if speed else 0) - last)
        )
    producer = Producer(kafka, DELIVERY_SECONDS)
    with progress("Replaying") as report:
        for burst in bursts(events, speed):
            publish_events(producer, burst)
            sent += len(burst)
            report(sent / total)
    say(f"Published {sent} events on {kafka.topic('events')}.")
