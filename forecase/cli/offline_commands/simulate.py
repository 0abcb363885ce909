"""The simulate command."""

import csv
import sys

import click

from forecase.cli.options import (
    option,
    seed_option,
)
from forecase.config.parsers import positive_integer, positive_number
from forecase.events.event import to_datetime

MAX_PACE = 1_000


def _pace(text: str) -> float:
    if positive_number(text) > MAX_PACE:
        raise ValueError(f"{text!r} is more than {MAX_PACE}")
    return float(text)


@click.command()
@option(
    "--cases",
    "How many tickets to open.",
    positive_integer,
    metavar="N",
    default=2_000,
    show_default=True,
)
@option(
    "--pace",
    "How many times longer than usual the work takes.",
    _pace,
    metavar="X",
    default=1,
)
@seed_option
def simulate(cases: int, pace: float, seed: int) -> None:
    """Print the log of a made-up service desk as CSV. Its last tickets are still open.

    Example: forecase simulate > tickets.csv
    """
    from forecase import simulation

    def iso(seconds: float | None) -> str:
        return "" if seconds is None else to_datetime(seconds).isoformat()

    rows = csv.writer(sys.stdout, lineterminator="\n")
    rows.writerow(
        ["case_id", "activity", "timestamp", "resource", "deadline", "end", "team", "priority"]
    )
    rows.writerows(
        [
            e.case_id,
            e.activity,
            iso(e.time),
            e.resource,
            iso(e.deadline),
            str(e.end).lower(),
            *(e.attributes or {}).values(),
        ]
        for e in simulation.simulate(cases, seed, pace=pace, finish=False)
    )
