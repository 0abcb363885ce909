"""The registry's commands: models list and models use."""

from pathlib import Path

import click
import msgspec

from forecase.cli.console import print_json, say, table
from forecase.cli.options import json_option, registry_option
from forecase.errors import ForecaseError
from forecase.models.card import Card, show_score

_COLUMNS = {
    "next_activity_accuracy": "next activity",
    "next_time_mae_days": "next, days off",
    "remaining_mae_days": "remaining, days off",
}


@click.group()
def models() -> None:
    """List model versions, or choose the one to serve.

    Example: forecase models list --registry registry
    """


@models.command("list")
@registry_option
@json_option
def list_versions(registry: Path, as_json: bool) -> None:
    """List the versions, oldest first, with their scores on held-out cases.

    Example: forecase models list --registry registry --json
    """
    from forecase.models.registry import Registry

    if not registry.is_dir():
        raise ForecaseError(
            f"There is no registry at {registry}. Give --registry, or run forecase train."
        )
    versions = Registry(registry)
    cards, current = versions.cards(), versions.current()
    for version in sorted(set(versions.versions()) - {card.version for card in cards}):
        say(f"Version {version} cannot be read.")
    if as_json:
        print_json(
            [msgspec.to_builtins(card) | {"current": card.version == current} for card in cards]
        )
        return
    if not cards:
        versions.require_current()
    rows = [
        [
            card.version,
            _standing(card, current),
            card.events,
            *(show_score(name, card.scores.get(name)) for name in _COLUMNS),
        ]
        for card in cards
    ]
    print(table([["version", "", "events", *_COLUMNS.values()], *rows], left=2))


@models.command()
@click.argument("version")
@registry_option
def use(version: str, registry: Path) -> None:
    """Make a version current. Running workers load it within seconds.

    Example: forecase models use 20260301-0300-4be1 --registry registry
    """
    from forecase.models.registry import Registry

    Registry(registry).use(version)
    say(f"Version {version} is current.")


def _standing(card: Card, current: str | None) -> str:
    if card.version == current:
        return "current"
    if card.recalibrated_from:
        return "recalibrated"
    return "not promoted" if card.contest and not card.contest.won else ""
