"""python -m benchmarks.speed [--log LOG] [PART...]"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.speed.burst import time_burst
from benchmarks.speed.comparison import compare
from benchmarks.speed.desk import desk_rules
from benchmarks.speed.latency import time_answers
from benchmarks.speed.scale import add_cases, add_workers, check_silences, time_rebuild, weigh_cases
from benchmarks.speed.stage import Stage
from deploy.servers import Redis, StockKafka
from forecase.cli.console import progress, table
from forecase.logs import read_log
from forecase.models.card import Recipe
from forecase.models.registry import Registry
from forecase.simulation import simulate
from forecase.train.pipeline import train_model

PARTS = {
    "rivals": compare,
    "latency": time_answers,
    "silences": check_silences,
    "burst": time_burst,
    "workers": add_workers,
    "cases": add_cases,
    "rebuild": time_rebuild,
    "state": weigh_cases,
}
SIMULATED_CASES = 20_000
TRAINING_EVENTS = 20_000
# Records are stamped with their events' times, and Kafka refuses one from the future.
LONG_AGO = 1e9


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--log",
    type=click.Path(exists=True, path_type=Path),
    help="A log, or a folder whose largest log is taken.  [default: a simulated one]",
)
@click.option("--models", type=Path, help="A folder in which to keep that log's models.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(parts: tuple[str, ...], log: Path | None, models: Path | None, rounds: int) -> None:
    """Measure a worker on Apache Kafka and Redis, which are started for the purpose."""
    if log and log.is_dir():
        log = max(log.iterdir(), key=lambda each: each.stat().st_size)
    events = list(read_log(log).events()) if log else simulate(SIMULATED_CASES, begins=LONG_AGO)
    for event in events:
        event.end = False  # so that an event has one prediction, and its case stays open
    with TemporaryDirectory() as name:
        folder = Path(name)
        for kind, recipe in {"plain": Recipe(), "desk": Recipe(desk_rules(events))}.items():
            if not (registry := (models or folder) / kind).exists():
                with progress("Training") as report:
                    model = train_model(events[:TRAINING_EVENTS], recipe, "cpu", report).model
                Registry(registry).add(model)
        with StockKafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:
            stage = Stage(kafka.address, redis.url, (models or folder) / "plain", events)
            for part in parts or PARTS:
                print(table(list(PARTS[part](stage, rounds))), end="\n\n", flush=True)


main()
