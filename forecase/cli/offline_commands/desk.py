"""The cases and report commands, which answer from a log what the live page answers."""

from collections.abc import Collection, Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forecase.cli.console import print_json, progress, say, table
from forecase.cli.options import (
    device_option,
    json_option,
    log_argument,
    option,
    registry_option,
    settings,
)
from forecase.cli.report_files import check_report_path, write_report
from forecase.config.parsers import pair
from forecase.config.settings import LogOptions, Rules, WorkerOptions
from forecase.times import parse_moment

if TYPE_CHECKING:
    from forecase.models.monitor.monitor import Monitor
    from forecase.offline.report import Report
    from forecase.reporting.query import Query
    from forecase.reporting.rows import Row

DEFAULT_REPORT = Path("report.html")

as_of_option = option(
    "--as-of", "Leave out later events.  [default: the last event]", parse_moment, metavar="TIME"
)
where_option = option(
    "--where",
    "A filter, as the page takes it. Repeatable.",
    pair,
    metavar="NAME=VALUE",
    multiple=True,
)


@click.command()
@log_argument
@as_of_option
@option("--sort", "risk, deadline or another column.  [default: urgency]", str, metavar="COLUMN")
@option("--reverse", "Sort the other way round.")
@where_option
@json_option
@registry_option
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions, only=["ticket_url"])
@settings("reading", LogOptions)
def cases(
    log: Path,
    as_of: datetime | None,
    sort: str | None,
    reverse: bool,
    where: tuple[str, ...],
    as_json: bool,
    registry: Path,
    device: str,
    rules: Rules,
    worker: WorkerOptions,
    reading: LogOptions,
) -> None:
    """List a log's open cases, with what can still be saved first.

    Example: forecase cases tickets.csv --where due_within=4h --where label.team=Network
    """
    from forecase.offline.desk import run_log
    from forecase.reporting.query import FILTERS

    monitor = _load(registry, device, rules)
    query = _read_query(where, monitor, FILTERS).ordered(sort, reverse, monitor.rules)
    with progress("Reading", beside_data=True) as advance:
        desk = run_log(monitor, log, reading, as_of, True, advance).desk(worker.ticket_url)
    if as_json:
        print_json(desk.listing(query, is_paged=False))
        return
    if rows := desk.page(desk.work_list(query)):
        print(_work_table(rows, monitor))
    zone = monitor.sla.targets[0].calendar.zone
    when = datetime.fromtimestamp(desk.open_cases.now, zone)
    say(f"{len(rows)} of {len(desk.open_cases)} open cases, as of {when:%Y-%m-%d %H:%M %Z}.")


@click.command()
@log_argument
# With no variable or key, as `to` is the archive's folder there.
@click.option("--to", type=Path, metavar="FILE.html", help=f"[default: {DEFAULT_REPORT}]")
@as_of_option
@where_option
@json_option
@registry_option
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions, only=["ticket_url"])
@settings("reading", LogOptions)
def report(
    log: Path,
    to: Path | None,
    as_of: datetime | None,
    where: tuple[str, ...],
    as_json: bool,
    registry: Path,
    device: str,
    rules: Rules,
    worker: WorkerOptions,
    reading: LogOptions,
) -> None:
    """Write a log's record, outlook and most urgent cases as one HTML page.

    With --json, the page is written only if --to is given.

    Example: forecase report tickets.csv --to march.html --where from=2026-03 --where to=2026-03
    """
    from forecase.offline.desk import run_log
    from forecase.offline.report import Report
    from forecase.reporting.query import RECORD

    if path := to or (None if as_json else DEFAULT_REPORT):
        check_report_path(path)
    monitor = _load(registry, device, rules)
    query = _read_query(where, monitor, RECORD)
    with progress("Running the log") as advance:
        made = Report(
            run_log(monitor, log, reading, as_of, False, advance), query, worker.ticket_url
        )
    if as_json:
        print_json(made.as_json())
    else:
        print(_report_table(made))
    if path:
        write_report(path, made.as_html(log.name))
        say(f"Wrote {path}. Open it in a browser.")


def _load(registry: Path, device: str, rules: Rules) -> "Monitor":
    from forecase.models.monitor.monitor import Monitor
    from forecase.models.registry import Registry

    return Monitor(Registry(registry).load(device=device), rules, "events")


def _read_query(where: Iterable[str], monitor: "Monitor", taken: Collection[str]) -> "Query":
    from forecase.reporting.query import Query

    return Query.read((each.partition("=")[::2] for each in where), monitor.rules, taken)


def _work_table(rows: list["Row"], monitor: "Monitor") -> str:
    from forecase.reporting.rendering import percent

    zone = monitor.sla.targets[0].calendar.zone
    columns: dict[str, list[str]] = {
        "case": [each.case_id for each in rows],
        "target": [each.target for each in rows] * (len(monitor.sla.targets) > 1),
        "status": [each.status for each in rows],
        "risk": [f"{percent(each.deadline_risk):>4}" for each in rows],
        "deadline": [
            f"{each.deadline.astimezone(zone):%Y-%m-%d %H:%M}"
            + " (made up)" * (each.deadline_source == "typical")
            for each in rows
        ],
        "last activity": [each.activity for each in rows],
        "assignee": [each.assignee for each in rows],
        " / ".join(monitor.rules.label) + " ": [" / ".join(e.labels.values()) for e in rows],
        "ticket": [each.ticket_url or "" for each in rows],
        "why": [each.reason for each in rows],
    }
    shown = [[title, *cells] for title, cells in columns.items() if any(cells)]
    return table(zip(*shown, strict=True), left=len(shown))


def _report_table(made: "Report") -> str:
    from forecase.reporting.rendering import share

    rows = []
    for name, own in made.record.targets.items():
        ahead = made.outlook.by_target.get(name)
        if own.by_month or ahead:
            week = f"{ahead.week.low} to {ahead.week.high}" if ahead else 0
            counts = (ahead.open, ahead.overdue) if ahead else (0, 0)
            rows.append([name, own.met, own.missed, share(own.share_met), *counts, week])
    titles = ["target", "met", "missed", "share met", "open", "overdue", "more breaches this week"]
    return table([titles, *rows]) if rows else "No case has an agreed deadline. Set --deadline."
