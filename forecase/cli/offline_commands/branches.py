"""The command that opens up an SSMF model: branches."""

from pathlib import Path

import click

from forecase.cli.console import print_json, table
from forecase.cli.options import json_option, log_argument, option, registry_option, settings
from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.pseudonyms import key_id_of
from forecase.offline.inputs import read_events
from forecase.times import describe_duration


@click.command()
@log_argument
@click.argument("case_id")
@registry_option
@option("--model-version", "Another version than the current one.", str, metavar="VERSION")
@json_option
@settings("reading", LogOptions)
def branches(
    log: Path,
    case_id: str,
    registry: Path,
    model_version: str | None,
    as_json: bool,
    reading: LogOptions,
) -> None:
    """Show the steps that can still follow in a case, with an SSMF model's chances and times.

    Example: forecase branches tickets.csv T-1990 --registry registry
    """
    from forecase.models.monitor.ssmf_branches import list_branches
    from forecase.models.registry import Registry

    model = Registry(registry).load(model_version)
    model.card.check_pseudonym_key(key_id_of(reading.pseudonym_key))
    events = read_events([log], reading, model.rules, model.card.recipe.attributes)
    if not (own := [event for event in events if event.case_id == case_id]):
        raise ForecaseError(f"{log} has no case {case_id!r}. Check its spelling, and --case.")
    found = list_branches(model, own)
    if as_json:
        print_json(found)
        return
    rows = [
        [
            each.activity or "(end)",
            f"{each.chance_next:.0%}",
            f"{each.chance_reached:.0%}",
            describe_duration(each.seconds),
        ]
        for each in found
    ]
    print(table([[f"after {own[-1].activity}", "comes next", "comes at all", "in"], *rows]))
