"""python -m benchmarks.alerts FOLDER: how well late cases are warned of, under a desk's SLA.

A model is trained on all that had happened when 65% of a log's cases had begun, and is scored on
the cases that began later, beside the rule that goes by the share of the time used.
"""

from dataclasses import replace
from pathlib import Path

import click

from benchmarks.accuracy.cuts import find_sources
from forecase.cli.tables import target_tables
from forecase.config.settings import LogOptions, Rules
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.sla.targets import Sla
from forecase.offline.inputs import read_events
from forecase.train.dataset.prefixes import case_starts
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.targets import score_targets
from forecase.train.pipeline import train_model

HISTORY_SHARE = 0.65
_OFFICE = Rules(working_hours=("Mon-Fri 08:00-18:00",))
# The logs do not state their SLAs, so these are made up, in the way that desks agree them.
DESKS = {
    "helpdesk": replace(
        _OFFICE,
        end_activity=("Resolve ticket", "Closed"),
        pause_activity=("Wait",),
        deadline="50h",
        sla_by="seriousness_2",
        sla=("Value 1=80h", "Value 3=30h", "Value 4=10h"),
    ),
    "servicenow": replace(
        _OFFICE,
        end_activity=("Resolved", "Closed"),
        pause_activity=tuple(
            f"Awaiting {each}" for each in ("User Info", "Vendor", "Problem", "Evidence")
        ),
        deadline="24h",
        sla_by="priority",
        sla=("1 - Critical=4h", "2 - High=8h", "4 - Low=40h"),
    ),
}


def going_live(log: Path, recipe: Recipe) -> tuple[list[Event], list[Event]]:
    """All that had happened by the day, and the events of the cases that began later."""
    events = read_events([log], LogOptions(), recipe.rules, recipe.attributes)
    starts = case_starts(events)
    goes_live = list(starts.values())[int(HISTORY_SHARE * len(starts))]
    history = [each for each in events if each.time < goes_live]
    return history, [each for each in events if starts[each.case_id] >= goes_live]


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--log", "logs", type=click.Choice(list(DESKS)), multiple=True, default=list(DESKS))
def main(folder: Path, logs: tuple[str, ...]) -> None:
    sources = dict(find_sources(folder))
    for log in logs:
        rules = DESKS[log]
        history, later = going_live(sources[log].path, recipe := Recipe(rules, rules.attributes))
        model = train_model(history, recipe, "cpu").model
        backtest = Backtest.of_log(later, model, Rules(), all_finished=False)
        runs = backtest.run(model, silences=True), backtest.run(model, baseline=True)
        print(log, target_tables(score_targets(Sla(rules), *runs)), "", sep="\n\n")


if __name__ == "__main__":
    main()
