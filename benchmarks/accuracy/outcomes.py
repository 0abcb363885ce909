"""python -m benchmarks.accuracy.outcomes FOLDER: outcomes' Brier scores, beside LightGBM's.

The truth is read straight from the log. Every event before a test case's outcome or end is scored.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.accuracy.boosted_trees import TreeInputs
from benchmarks.accuracy.cuts import FOLD_SPLITS, Cut, find_sources
from forecase.cli.console import table
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.train.pipeline import train_model

OUTCOMES = {
    "bpic2012_a": {"A_APPROVED": "approved", "A_DECLINED": "declined", "A_CANCELLED": "cancelled"},
    "sepsis": {"Return ER": "return", "Admission IC": "intensive care"},
}


def true_outcomes(events: Sequence[Event], names: Mapping[str, str]) -> pd.Series:
    """By each undecided event's place: the number of its outcome, or the one after those."""
    log = pd.DataFrame([(each.case_id, each.activity) for each in events], columns=["case", "step"])
    reached = log["step"].map({step: place for place, step in enumerate(names)})
    by_case = reached.groupby(log["case"])
    return by_case.transform("first").fillna(len(names))[by_case.ffill().isna()].astype(int)


def brier_scores(cut: Cut, names: Mapping[str, str]) -> dict[str, float]:
    outcomes = tuple(f"{name}={step}" for step, name in names.items())
    model = train_model(cut.history, Recipe(all_finished=True, outcomes=outcomes), "cpu").model
    chances = {
        name: np.array(
            [
                list(each.outcomes.values())
                for batch in Monitor(model, baseline=name == "lookup").follow(cut.test)
                for each in batch.predictions
            ]
        )
        for name in ("default", "lookup")
    }
    answers = true_outcomes(cut.history, names)
    chances["LightGBM"] = TreeInputs(cut).classify(answers, len(names) + 1, cut.test)[:, :-1]
    truth = true_outcomes(cut.test, names)
    happened = np.eye(len(names) + 1)[truth, :-1]
    return {name: np.square(each[truth.index] - happened).mean() for name, each in chances.items()}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--log", "logs", multiple=True, default=list(OUTCOMES))
@click.option(
    "--split", "splits", multiple=True, type=click.Choice(FOLD_SPLITS), default=FOLD_SPLITS
)
def main(folder: Path, logs: tuple[str, ...], splits: tuple[str, ...]) -> None:
    for log in logs:
        events = dict(find_sources(folder))[log].read()
        found = pd.DataFrame(
            {each: brier_scores(Cut(events, each), OUTCOMES[log]) for each in splits}
        )
        found["mean"] = found.mean(axis=1)
        rows = [(split, *(f"{value:.4f}" for value in own)) for split, own in found.items()]
        print(table([(log, *found.index), *rows]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
