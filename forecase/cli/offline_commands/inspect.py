"""The inspect command, for a log or for the events topic."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from forecase.cli.console import print_json, printable, table
from forecase.cli.options import json_option, option, settings, topic_decoder
from forecase.config.settings import KafkaOptions, LogOptions, SchemaRegistryOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import encode_event, to_datetime

if TYPE_CHECKING:
    import pandas as pd

LISTED_ROWS = 20
SHOWN_CHARACTERS = 40
EXAMPLES = 3


def _named_or_configured(context: click.Context, topic: click.Parameter, name: str | None) -> Any:
    """A bare --topic means the one that a worker would read."""
    if name == "":
        return topic.resolve_envvar_value(context) or (context.default_map or {}).get("topic", "")
    return name


@click.command()
@click.argument("log", required=False, type=click.Path(path_type=Path))
@json_option
@settings("reading", LogOptions)
@option(
    "--topic",
    "Read a sample of the events topic, or of this one.",
    str,
    metavar="[NAME]",
    is_flag=False,
    flag_value="",
    callback=_named_or_configured,
)
@settings("schemas", SchemaRegistryOptions)
@settings("kafka", KafkaOptions, without=["events_topic", "partitions", "retention", "replication"])
def inspect(
    log: Path | None,
    as_json: bool,
    reading: LogOptions,
    topic: str | None,
    schemas: SchemaRegistryOptions,
    kafka: KafkaOptions,
) -> None:
    """Show what is read from a log, or from the newest messages of a topic.

    Example: forecase inspect tickets.csv --case "Ticket no"
    """
    summary: dict[str, Any]
    if log is not None:
        from forecase.logs import read_log

        read = read_log(log, reading, attributes=None, only_readable=True)
        summary = read.summary() | {"other_columns": _other_columns(read.attributes)}
    elif topic is not None:
        decoder = topic_decoder(reading, reading.timezone, schemas)
        summary = _sample(replace(kafka, events_topic=topic or None), decoder)
    else:
        raise ForecaseError("Name a LOG to inspect, or pass --topic.")
    if as_json:
        print_json(summary)
        return

    print(table([each for each in summary.items() if isinstance(each[1], int | str)], left=2))
    for key, heading, left in (
        ("columns", ("field", "column"), 2),
        ("activity_counts", ("activity", "events"), 1),
        ("rejections", ("rejected as", "messages"), 1),
    ):
        if rows := list(summary.get(key, {}).items()):
            more = [(f"and {len(rows) - LISTED_ROWS} more", "")] * (len(rows) > LISTED_ROWS)
            print("\n" + table([heading, *rows[:LISTED_ROWS], *more], left))
    if others := summary.get("other_columns"):
        described = [
            (name, each["commonest"][:SHOWN_CHARACTERS], each["values"], f"{each['filled']:.0%}")
            for name, each in others.items()
        ]
        titles = ("other column", "commonest value", "values", "filled")
        print("\n" + table([titles, *described], left=2))
    for example in summary.get("examples", ()):
        print("\n" + printable(bytes(example).decode()))


def _other_columns(attributes: "pd.DataFrame") -> dict[str, dict[str, Any]]:
    counts = {str(name): each[each != ""].value_counts() for name, each in attributes.items()}
    return {
        name: {
            "values": len(each),
            "filled": round(int(each.sum()) / len(attributes), 4),
            "commonest": next(iter(each.index), ""),
        }
        for name, each in counts.items()
    }


def _sample(kafka: KafkaOptions, decoder: EventDecoder) -> dict[str, Any]:
    from forecase.stream.doctor.sampling import sample_events
    from forecase.stream.kafka.topics import Topics

    with Topics(kafka) as topics:
        sample = sample_events(topics, decoder)
    events = sample.events
    activities = Counter(event.activity for event in events)
    times: list[Any] = [f"{to_datetime(each.time):%Y-%m-%dT%H:%M:%SZ}" for each in events] or [None]
    return {
        "topic": kafka.topic("events"),
        "cases": len({event.case_id for event in events}),
        "events": len(events),
        "skipped": sample.skipped,
        "rejected": sample.rejections.total(),
        "activities": len(activities),
        "first": times[0],
        "last": times[-1],
        "activity_counts": dict(activities.most_common()),
        "rejections": dict(sample.rejections.most_common()),
        "examples": [msgspec.Raw(encode_event(event)) for event in events[-EXAMPLES:]],
    }
