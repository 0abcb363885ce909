"""python -m benchmarks.accuracy.suffixes FOLDER: how like the true suffix the likely path is."""

import random
from pathlib import Path
from statistics import mean

import click
from msgspec.structs import replace
from rapidfuzz.distance import OSA

from benchmarks.accuracy.cuts import FOLDS, Cut, find_sources
from forecase.cli.console import table
from forecase.events.overlap import by_case
from forecase.models.card import Recipe
from forecase.models.case.state import Cases
from forecase.models.monitor.monitor import Monitor
from forecase.train.pipeline import train_model

# The best of the methods in Rama-Maneiro's benchmark.
PUBLISHED = {"helpdesk": 0.91, "bpic2012": 0.41}


def similarities(cut: Cut, most_prefixes: int) -> tuple[float, float]:
    """Means over the test prefixes, with the end as a last step and without it."""
    monitor = Monitor(train_model(cut.history, Recipe(all_finished=True), "cpu").model)
    prefixes, cases = cut.backtest.prefixes, by_case(cut.test)
    rows = random.Random(0).sample(range(len(prefixes)), min(most_prefixes, len(prefixes)))
    states: Cases = {}
    ends = zip(prefixes.case_ids[rows], prefixes.states.column("position")[rows], strict=True)
    split = [(cases[case_id][:position], cases[case_id][position:]) for case_id, position in ends]
    events = [replace(e, case_id=str(at)) for at, (seen, _) in enumerate(split) for e in seen]
    monitor.advance(events, states)
    paths = monitor.likely_paths(monitor.last_snapshots(states))
    pairs = [
        ([step.activity for step in path], [event.activity for event in rest])
        for path, (_, rest) in zip(paths, split, strict=True)
    ]
    return (
        mean(OSA.normalized_similarity([*ours, ""], [*true, ""]) for ours, true in pairs),
        mean(OSA.normalized_similarity(*each) for each in pairs),
    )


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--log", "logs", multiple=True, default=list(PUBLISHED))
@click.option("--folds", type=click.IntRange(1, FOLDS), default=FOLDS)
@click.option("--prefixes", default=5_000, help="The most to score in a fold, drawn at random.")
def main(folder: Path, logs: tuple[str, ...], folds: int, prefixes: int) -> None:
    for log in logs:
        events = dict(find_sources(folder))[log].read()
        found = {f"fold{n}": similarities(Cut(events, f"fold{n}"), prefixes) for n in range(folds)}
        found["mean"] = mean(e[0] for e in found.values()), mean(e[1] for e in found.values())
        rows = [(name, *(f"{value:.3f}" for value in each)) for name, each in found.items()]
        best = "best published", str(PUBLISHED.get(log, "-")), ""
        print(table([(log, "with the end", "without"), *rows, best]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
