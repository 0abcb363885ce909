"""The tail command."""

import sys

import click
import msgspec

from forecase.cli.console import printable
from forecase.cli.options import json_option, option, settings
from forecase.cli.tables import prediction_line
from forecase.config.settings import KafkaOptions
from forecase.errors import ForecaseError
from forecase.events.messages import Alert, Prediction


@click.command()
@option("--alerts", "Follow the alerts, and not the predictions.")
@option("--rejected", "Follow the rejected messages.")
@option("--only-new", "Skip what the topic already holds.")
@json_option
@settings("kafka", KafkaOptions)
def tail(alerts: bool, rejected: bool, only_new: bool, as_json: bool, kafka: KafkaOptions) -> None:
    """Print the predictions or alerts that a topic holds, and follow it.

    Example: forecase tail --alerts
    """
    from forecase.stream.kafka.reader import follow
    from forecase.stream.kafka.topics import Topics

    if alerts and rejected:
        raise ForecaseError("tail follows one topic. Give --alerts or --rejected, and not both.")
    kind = "alerts" if alerts else "rejected" if rejected else "predictions"

    def line(value: bytes) -> str:
        try:
            return prediction_line(msgspec.json.decode(value, type=Alert if alerts else Prediction))
        except msgspec.DecodeError:
            return printable(value.decode(errors="replace"))

    with Topics(kafka) as topics:
        for records in follow(topics, kind, only_new):
            values = [record.value for record in records if record.value]
            sys.stdout.buffer.writelines(
                (each if as_json else line(each).encode()) + b"\n" for each in values
            )
            sys.stdout.buffer.flush()
