"""The predict command."""

import sys
from pathlib import Path

import click
import msgspec

from forecase.cli.console import progress
from forecase.cli.options import (
    device_option,
    log_argument,
    registry_option,
    settings,
)
from forecase.config.settings import LogOptions, Rules, WorkerOptions


@click.command()
@log_argument
@registry_option
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions, only=["clock"])
@settings("reading", LogOptions)
def predict(
    log: Path, registry: Path, device: str, rules: Rules, worker: WorkerOptions, reading: LogOptions
) -> None:
    """Print a log's predictions as JSON Lines, with no servers.

    With --clock events, the silences between events get predictions too.

    Example: forecase predict tickets.csv --registry registry > predictions.jsonl
    """
    from forecase.models.registry import Registry
    from forecase.offline.predict import predict_log

    model, encode = Registry(registry).load(device=device), msgspec.json.Encoder().encode_lines
    with progress("Predicting", beside_data=True) as report:
        for predictions in predict_log(model, log, reading, rules, worker.clock, report):
            sys.stdout.buffer.write(encode(predictions))
