"""python -m benchmarks.alerts FOLDER: how well late cases are warned of, beside a plain rule.

The rule warns of a case that is still open when 75% of its time is used. It has to be told when a
case ends, so here the last event of every case says so, to the model too.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from msgspec.structs import replace

from benchmarks.accuracy.cuts import Cut, find_sources
from forecase.cli.console import table
from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.sla.status import DEFAULT_THRESHOLD
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.thresholds import ThresholdScore, score_thresholds
from forecase.train.pipeline import train_model

LOGS = ("helpdesk", "bpic2012_w_complete", "bpic2013_incidents")
RULE_SHARE = 0.75


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--log", "logs", multiple=True, default=LOGS, show_default=True)
def main(folder: Path, logs: tuple[str, ...]) -> None:
    sources = dict(find_sources(folder))
    for log in logs:
        cut = Cut(_with_ends(sources[log].read()), "fold0")
        model = train_model(cut.history, Recipe(all_finished=True), "cpu").model
        backtest = Backtest.of_log(cut.test, model, Rules(), all_finished=True)
        answers = backtest.run(model, silences=True)
        (rule,) = score_thresholds(_by_the_rule(answers.at_events), [1])
        (by_default,) = score_thresholds(answers.at_all_moments, [DEFAULT_THRESHOLD])
        rows = {
            f"{RULE_SHARE:.0%} of the time is used": rule,
            "with silence checks": _as_quiet_as(rule, answers.at_all_moments),
            "without them": _as_quiet_as(rule, answers.at_events),
            "with them, by default": by_default,
        }
        headings = [log, "threshold", "late, and warned", "median days ahead", "false alarms"]
        cells = [[name, *_cells(each)] for name, each in rows.items()]
        print(table([headings, *cells]), end="\n\n")


def _with_ends(events: list[Event]) -> list[Event]:
    last = {event.case_id: event for event in events}
    return [replace(event, end=event is last[event.case_id]) for event in events]


def _by_the_rule(moments: pd.DataFrame) -> pd.DataFrame:
    """One moment a case, with a risk of 1 if it is still open then."""
    cases = moments.groupby("case_id", as_index=False).last()
    as_of = cases["start"] + RULE_SHARE * (cases["deadline"] - cases["start"])
    return cases.assign(as_of=as_of, risk=(cases["ends_at"] > as_of).astype(float))


def _as_quiet_as(rule: ThresholdScore, moments: pd.DataFrame) -> ThresholdScore:
    """At the lowest threshold that raises no more false alarms than the rule."""
    weighed = score_thresholds(moments, (np.arange(1, 102) / 100).tolist())
    return next(each for each in weighed if each.false_alarms <= rule.false_alarms)


def _cells(warnings: ThresholdScore) -> list[str]:
    return [
        f"{warnings.threshold:g}",
        f"{warnings.caught / warnings.late_cases:.0%} of {warnings.late_cases}",
        f"{warnings.median_warning_days or 0:.1f}",
        f"{warnings.false_alarms} of {warnings.cases_on_time}",
    ]


if __name__ == "__main__":
    main()
