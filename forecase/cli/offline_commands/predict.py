"""The predict command."""

import sys
from pathlib import Path

import click

from forecase.cli.console import progress
from forecase.cli.options import (
    device_option,
    log_argument,
    option,
    registry_option,
    settings,
)
from forecase.config.settings import LogOptions, Rules, WorkerOptions


@click.command()
@log_argument
@registry_option
@option("--alerts", "Print the alerts, with their reasons, in place of the predictions.")
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions, only=["clock"])
@settings("reading", LogOptions)
def predict(
    log: Path,
    registry: Path,
    alerts: bool,
    device: str,
    rules: Rules,
    worker: WorkerOptions,
    reading: LogOptions,
) -> None:
    """Print a log's predictions as JSON Lines, with no servers.

    With --clock events, the silences between events get predictions too. Alerts always
    go by that clock, as a worker would have raised them at the time.

    Example: forecase predict tickets.csv --registry registry > predictions.jsonl
    """
    from forecase.models.registry import Registry
    from forecase.offline.predict import predict_log

    model = Registry(registry).load(device=device)
    with progress("Predicting", beside_data=True) as report:
        clock = "events" if alerts else worker.clock
        for batch in predict_log(model, log, reading, rules, clock, report, alerts):
            lines = (each.value + b"\n" for each in batch.alert_messages)
            lines = lines if alerts else (each.json_lines() for each in batch.parts)
            sys.stdout.buffer.writelines(lines)
