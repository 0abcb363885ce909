"""The sync command."""

import time
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forecase.cli.console import progress, say
from forecase.cli.options import (
    attribute_option,
    log_argument,
    option,
    registry_option,
    settings,
)
from forecase.config.parsers import positive_integer
from forecase.config.settings import KafkaOptions, LogOptions, Rules, WorkerOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import to_datetime, to_seconds, without_resources
from forecase.events.pseudonyms import key_id_of
from forecase.offline.inputs import read_for_syncing
from forecase.times import find_zone, parse_duration

if TYPE_CHECKING:
    from forecase.stream.ingest.sync_plan import SyncPlan

sync_state_option = option(
    "--sync-state", "Where sync notes what was sent.  [default: PROCESS.sync]", Path, metavar="FILE"
)


def sync_state_path(given: Path | None, kafka: KafkaOptions) -> Path:
    return given or Path(f"{kafka.process}.sync")


@click.command()
@log_argument
@option("--open-only", "The export lists all open cases. Close those that have gone from it.")
@option(
    "--may-close",
    "Close up to N gone cases although the export looks truncated.",
    positive_integer,
    metavar="N",
)
@option(
    "--exported-at",
    "When the export was made, or now.  [default: at its last event]",
    str,
    metavar="TIME",
)
@option(
    "--next-within",
    "Report the next export as late after this long.",
    parse_duration,
    metavar="26h",
    default="26h",
    show_default=True,
)
@sync_state_option
@registry_option
@attribute_option
@settings("rules", Rules)
@settings("worker", WorkerOptions, only=["keep_closed"])
@settings("kafka", KafkaOptions)
@settings("reading", LogOptions)
def sync(
    log: Path,
    open_only: bool,
    may_close: int | None,
    exported_at: str | None,
    next_within: float,
    sync_state: Path | None,
    registry: Path,
    attribute: tuple[str, ...],
    rules: Rules,
    worker: WorkerOptions,
    kafka: KafkaOptions,
    reading: LogOptions,
) -> None:
    """Publish the events of an export that were not sent before.

    Run it on each new export. They may overlap in any way, and after a crash it is run again.

    Example: forecase sync tonight.csv --open-only
    """
    if may_close and not open_only:
        raise ForecaseError("--may-close is for an export of open cases. Give --open-only too.")
    zone = find_zone(reading.timezone)
    made_at = None if exported_at is None else _read_time(exported_at, zone)
    from forecase.models.registry import Registry
    from forecase.models.sla.targets import Sla
    from forecase.stream.ingest.publish import prepare_events_topic
    from forecase.stream.ingest.sync import Sync
    from forecase.stream.ingest.sync_plan import ExportTerms
    from forecase.stream.kafka.topics import Topics

    versions = Registry(registry)
    rules, used = rules.over(versions.rules()), None  # with no model, any column may be needed
    if current := versions.current():
        (card := versions.card(current)).check_pseudonym_key(key_id_of(reading.pseudonym_key))
        used = {*attribute, *card.recipe.attributes}
    export = read_for_syncing(log, reading, rules, used)
    if rules.no_resources:
        export = without_resources(export)
    with Topics(kafka) as topics, progress("Syncing") as report:
        prepare_events_topic(topics, "WRITE", "READ")
        path = sync_state_path(sync_state, kafka)
        decoder = EventDecoder(zone=zone)
        job = Sync(topics, path, Sla(rules), decoder, worker.keep_closed)
        plan = job.run(export, ExportTerms(next_within, open_only, may_close or 0, made_at), report)
    _tell(plan, kafka.topic("events"))


def _read_time(text: str, zone: tzinfo) -> float:
    try:
        return time.time() if text == "now" else to_seconds(datetime.fromisoformat(text), zone)
    except ValueError:
        raise ForecaseError(
            f"--exported-at {text!r} is not a time. Write now, or one like 2026-03-02T01:00."
        ) from None


def _tell(plan: "SyncPlan", topic: str) -> None:
    say(f"Published {len(plan.events)} events on {topic}. {plan.sent_before} were sent before.")
    for count, what in (
        (len(plan.gone), "cases have gone from the export, and are closed as unknown"),
        (len(plan.back), "cases that had gone are open again"),
        (plan.newer_cases, "cases that it lacks stay open, as they are newer than it"),
        (plan.too_old, "events are taken as sent, as they are older than the sync state goes back"),
        (plan.in_the_future, "events lie in the future, and wait for a later sync. See --timezone"),
    ):
        if count:
            say(f"{count} {what}.")
    if plan.export:
        say(f"Open cases are judged as of {to_datetime(plan.export.time):%F %T} UTC.")
    else:
        say("This export is no newer than an earlier one, so no time passes for the open cases.")
