"""The train command."""

from pathlib import Path

import click

from forecase.cli.console import printable, progress
from forecase.cli.options import (
    all_finished_option,
    attribute_option,
    device_option,
    logs_argument,
    option,
    registry_option,
    seed_option,
    settings,
)
from forecase.cli.tables import cases_table, importance_table, score_table, target_tables
from forecase.config.parsers import one_of, outcome_pair
from forecase.config.settings import LogOptions, Rules
from forecase.events.erased import ErasedCases
from forecase.models.card import Card, Recipe
from forecase.models.clustering import METHODS, parse_clusters
from forecase.offline.inputs import read_for_training
from forecase.train.presets import MODELS, choose_design

LISTED_ENDS = 5


@click.command()
@logs_argument
@registry_option
@all_finished_option
@attribute_option
@option(
    "--outcome",
    "An outcome to give the chance of, and an activity that decides it. Repeatable.",
    outcome_pair,
    metavar="NAME=ACTIVITY",
    multiple=True,
)
@option(
    "--model",
    f"One of {', '.join(MODELS)}.",
    one_of(*MODELS),
    metavar="NAME",
    default="default",
    show_default=True,
)
@option("--paper", "Use the settings of the model's paper, to compare with it.")
@option(
    "--clusters",
    f"One Att-Bi-CQRNN for each of K clusters, by {', '.join(METHODS)}.",
    parse_clusters,
    metavar="METHOD:K",
)
@option("--pretrained", "Start XLNet from these weights.", str, metavar="NAME_OR_DIR")
@settings("rules", Rules)
@seed_option
@device_option
@settings("reading", LogOptions)
def train(
    logs: tuple[Path, ...],
    registry: Path,
    all_finished: bool,
    attribute: tuple[str, ...],
    outcome: tuple[str, ...],
    model: str,
    paper: bool,
    clusters: tuple[str, int] | None,
    pretrained: str | None,
    rules: Rules,
    seed: int,
    device: str,
    reading: LogOptions,
) -> None:
    """Train a new model version. The first one becomes current, unless an attribute leaks.

    Once it is current, the registry remembers the rules given here for the other commands.
    Retraining keeps the choice of model too.

    Example: forecase train tickets.csv --registry registry --end-activity Resolved
    """
    from forecase.models.registry import Registry

    recipe = Recipe(
        rules, attribute, all_finished, seed, model, paper, clusters, pretrained, outcome
    )
    choose_design(recipe)  # refuses options that do not go together, before the log is read
    events = ErasedCases.load(registry, *logs).drop_from(read_for_training(logs, reading, recipe))
    versions = Registry(registry)
    versions.prepare()
    from forecase.train.pipeline import train_model

    with progress("Training") as report:
        trained = train_model(events, recipe, device, report)
    versions.add(trained.model)

    card = trained.model.card
    print(cases_table(card), _ends(card), sep="\n\n", end="\n\n")
    print(
        score_table("on held-out cases", {"model": card.scores, "lookup": card.lookup_scores}),
        end="\n\n",
    )
    print(target_tables(trained.targets), importance_table(card), sep="\n\n", end="\n\n")
    use = f"forecase models use {card.version} --registry {registry}"
    if versions.current() == card.version:
        print(f"Version {card.version} is current.")
    elif card.leaks:
        names = printable(", ".join(card.leaks))
        print(f"Stored, but it is not current, as these attributes leak: {names}.")
        print(f"Train without them. If they are known from a case's start, run: {use}")
    else:
        print(f"Stored. To serve it: {use}")


def _ends(card: Card) -> str:
    """The remaining time and the risk count up to these."""
    if not card.ends:
        return "No case was taken as finished. Name the end with --end-activity."
    steps = [f"{step} ({count})" for step, count in card.ends.items()]
    more = f" and {len(steps) - LISTED_ENDS} other steps" * (len(steps) > LISTED_ENDS)
    how = (
        "as named"
        if card.ends_are_named
        else "as the log shows. If your deadline is about an earlier step, name it with "
        "--end-activity"
    )
    return printable(f"Cases end at {', '.join(steps[:LISTED_ENDS])}{more}, {how}.")
