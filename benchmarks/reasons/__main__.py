"""python -m benchmarks.reasons [FOLDER]"""

from pathlib import Path

import click

from benchmarks.accuracy.cuts import find_sources
from benchmarks.alerts import DESKS, going_live
from benchmarks.reasons import planted
from benchmarks.reasons.ranking import judge_order
from forecase.cli.console import table
from forecase.models.card import Recipe
from forecase.train.pipeline import train_model

ATTRIBUTES = {
    "helpdesk": ("service_level", "service_type", "product", "customer", "workgroup"),
    "servicenow": ("category", "location", "assignment_group"),
}


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", default=100, help="Of the simulated process.")
def main(folder: Path | None, seed: int) -> None:
    """Judge reasons on a process with planted causes, and on the two desks' logs in FOLDER."""
    model = train_model(planted.simulate(3_000, seed)[0], planted.RECIPE, "cpu").model
    counts = planted.judge_alerts(model, 2_000, seed + 1)
    shares = [(name, n, f"{n / counts['alerts']:.1%}") for name, n in counts.items()]
    print(table([("planted causes", "", ""), *shares]), end="\n\n", flush=True)
    for log, rules in DESKS.items() if folder else ():
        recipe = Recipe(rules, (*rules.attributes, *ATTRIBUTES[log]))
        history, later = going_live(dict(find_sources(folder or Path()))[log].path, recipe)
        found = judge_order(train_model(history, recipe, "cpu").model, history, later)
        print(table([(log, ""), *found.items()]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
