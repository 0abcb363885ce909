"""The results as columns, a row for each log."""

from collections.abc import Sequence

import pandas as pd

from benchmarks.accuracy.running import Result

ACCURACY, NEXT_TIME, REMAINING = (
    "next_activity_accuracy",
    "next_time_mae_days",
    "remaining_mae_days",
)
PINBALL, BRIER = "remaining_pinball_days", "risk_brier"


class Figures:
    """Results on one split, or their means over the folds that were run."""

    def __init__(self, results: Sequence[Result], splits: str) -> None:
        costs = ("training_seconds", "microseconds_an_event")
        self._figures = pd.DataFrame(
            [
                (each.log, each.split, each.contender, measure, value)
                for each in results
                if each.split.startswith(splits)
                for measure, value in (each.scores | {c: getattr(each, c) for c in costs}).items()
            ],
            columns=["log", "split", "contender", "measure", "value"],
        ).astype({"value": float})

    def of(self, measure: str, *contenders: str) -> pd.DataFrame:
        """A column a contender, from those cuts of each log that all of them have run."""
        figures = self._figures
        figures = figures[(figures["measure"] == measure) & figures["contender"].isin(contenders)]
        runs = figures.groupby(["log", "split"])["contender"].transform("size")
        means = figures[runs == len(contenders)].groupby(["log", "contender"])["value"].mean()
        return means.unstack().reindex(columns=contenders).rename_axis(columns=None)

    def one(self, measure: str, contender: str = "default") -> pd.Series:
        return self.of(measure, contender)[contender]

    def ratios(self, measure: str) -> pd.Series:
        """The default's error over LightGBM's."""
        pair = self.of(measure, "default", "LightGBM")
        errors = 1 - pair if measure == ACCURACY else pair
        return errors["default"] / errors["LightGBM"]
