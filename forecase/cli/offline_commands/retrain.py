"""The retrain command."""

import logging
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forecase.cli.console import progress
from forecase.cli.options import (
    all_finished_option,
    device_option,
    logs_argument,
    option,
    registry_option,
    settings,
)
from forecase.cli.tables import cases_table, score_table
from forecase.config.parsers import positive_integer
from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.erased import ErasedCases
from forecase.events.pseudonyms import key_id_of
from forecase.offline.inputs import read_events
from forecase.times import parse_duration

if TYPE_CHECKING:
    from forecase.models.registry import Registry

logger = logging.getLogger(__name__)


@click.command()
@logs_argument
@registry_option
@option("--every", "Keep running, and retrain this often.", parse_duration, metavar="24h")
@option(
    "--keep-versions",
    "How many versions to keep.",
    positive_integer,
    metavar="N",
    default=10,
    show_default=True,
)
@all_finished_option
@device_option
@settings("reading", LogOptions)
def retrain(
    logs: tuple[Path, ...],
    registry: Path,
    every: float | None,
    keep_versions: int,
    all_finished: bool,
    device: str,
    reading: LogOptions,
) -> None:
    """Train a challenger with the current model's settings, and promote it if it is better.

    Whichever model is then current is recalibrated, if recent cases are quicker or slower.

    Example: forecase retrain archive tickets.csv --registry registry --every 24h
    """
    from forecase.models.registry import Registry

    versions = Registry(registry)
    versions.load()  # with no model to challenge, no later round would do better
    while True:
        began = time.monotonic()
        try:
            _challenge(logs, versions, all_finished, device, reading)
            versions.prune(keep_versions)
        except (ForecaseError, OSError) as error:
            if every is None:
                raise
            logger.error("This round failed: %s", error)
        if every is None:
            return
        time.sleep(max(every - (time.monotonic() - began), 0))


def _challenge(
    logs: Collection[Path],
    versions: "Registry",
    all_finished: bool,
    device: str,
    reading: LogOptions,
) -> None:
    from forecase.logs.formats.archive import holds_events
    from forecase.train.retraining import run_round

    # An archive that has just been started has no event yet.
    written = [log for log in logs if not log.is_dir() or holds_events(log)]
    current = versions.card(versions.require_current())
    current.check_pseudonym_key(key_id_of(reading.pseudonym_key))
    events = read_events(written, reading, versions.rules(), current.recipe.attributes)
    events = ErasedCases.load(versions.folder, *logs).drop_from(events)
    with progress("Retraining") as report:
        done = run_round(events, versions, all_finished, device, report)
    if (card := done.challenger) and (contest := card.contest):
        print(cases_table(card), end="\n\n")
        columns = {"challenger": contest.scores, "current": contest.rival_scores}
        print(score_table(f"on {contest.cases} recent cases", columns), end="\n\n")
        print(
            f"{'Promoted' if done.is_promoted else 'Not promoted'}: {card.version} has "
            f"{contest.error_ratio:.2f} times the error of {contest.rival}."
        )
    else:
        print(f"Too little new data. {done.why_no_challenger}")
    if card := done.recalibrated:
        print(f"Recalibrated on recent cases: {card.version} replaces {card.recalibrated_from}.")
    sys.stdout.flush()
