"""The cluster command, which sorts a log's cases into kinds and describes each."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from forecase.cli.console import print_json, printable, say, table
from forecase.cli.options import Parsed, json_option, log_argument, option, seed_option, settings
from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.models.clustering import METHODS, cluster_traces, parse_clusters
from forecase.times import describe_duration

if TYPE_CHECKING:
    from forecase.models.clustering.description import ClusterSummary

SHOWN_STEPS = 12


@click.command()
@log_argument
@option(
    "--clusters",
    f"A method ({', '.join(METHODS)}) and the most clusters to make.",
    parse_clusters,
    metavar="METHOD:K",
    default="kmeans:3",
    show_default=True,
)
# The first name is the key in forecase.toml. The key `to` is the archive, which these would spoil.
@click.option(
    "--sub-logs",
    "--to",
    "folder",
    type=Parsed(Path),
    envvar="FORECASE_SUB_LOGS",
    metavar="DIR",
    help="Write each cluster's events there, as cluster-N.parquet.",
)
@json_option
@seed_option
@settings("reading", LogOptions)
def cluster(
    log: Path,
    clusters: tuple[str, int],
    folder: Path | None,
    as_json: bool,
    seed: int,
    reading: LogOptions,
) -> None:
    """Sort a log's cases into clusters of like traces, and describe each.

    Example: forecase cluster tickets.csv --clusters actitrac:4 --to clusters
    """
    from forecase.logs import read_log
    from forecase.models.clustering.description import describe
    from forecase.models.clustering.sub_logs import CaseTraces, write_sub_logs

    if folder and (found := next(folder.rglob("*.parquet"), None)):
        raise ForecaseError(
            f"{folder} already holds {found.name}, which would be overwritten or mixed up with "
            "the new clusters. Give --to a folder with no Parquet files."
        )
    if folder and folder.resolve().is_relative_to(log.resolve()):
        raise ForecaseError(
            f"{folder} is inside the log {log}, which the clusters would spoil. Give another --to."
        )
    method, count = clusters
    events = read_log(log, reading, attributes=None if folder else ())
    cases = CaseTraces.of(events)
    labels = cluster_traces(cases.traces, method, count, seed)
    whole, parts = describe(cases.traces, cases.seconds, labels)
    if len(parts) < count:
        say(f"{method} finds only {len(parts)} of the {count} clusters that were asked for.")
    if folder:
        paths = write_sub_logs(events, labels[cases.of_event], folder)
        say(f"Wrote {', '.join(path.name for path in paths)} in {folder}.")
    if as_json:
        listed = [{"cluster": at, **msgspec.structs.asdict(each)} for at, each in enumerate(parts)]
        print_json({"method": method, "log": whole, "clusters": listed})
        return
    print(_overview(whole, parts))
    for label, part in enumerate(parts):
        print("\n" + _details(label, part))


def _overview(whole: "ClusterSummary", parts: list["ClusterSummary"]) -> str:
    heading = ["cluster", "cases", "share", "variants", "median time", "median events", "fitness"]
    rows = [
        [
            name,
            f"{each.cases:,}",
            f"{each.cases / whole.cases:.0%}",
            f"{each.variants:,}",
            describe_duration(each.median_seconds),
            f"{each.median_events:g}",
            f"{each.fitness:.3f}",
        ]
        for name, each in [*enumerate(parts), ("all", whole)]
    ]
    return table([heading, *rows])


def _details(label: int, part: "ClusterSummary") -> str:
    runs = [(step, len(list(run))) for step, run in groupby(part.commonest_variant)]
    steps = [step if times == 1 else f"{step} (x{times})" for step, times in runs[:SHOWN_STEPS]]
    if hidden := sum(times for _, times in runs[SHOWN_STEPS:]):
        steps.append(f"and {hidden:,} more")
    lines = [
        f"Cluster {label}",
        f"  commonest variant ({part.commonest_variant_cases:,} of {part.cases:,}): "
        + " > ".join(steps),
        *(
            f"  {'more' if each.share > each.share_elsewhere else 'less'} {each.activity}: "
            f"in {each.share:.0%} of its cases, and {each.share_elsewhere:.0%} of the others"
            for each in part.distinctive_activities
        ),
    ]
    return "\n".join(map(printable, lines))
