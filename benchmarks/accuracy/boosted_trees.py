"""The rival: one LightGBM model a task, each stopped early on validation cases."""

from collections.abc import Sequence

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.accuracy.cuts import Cut
from forecase.events.event import Event, to_datetime
from forecase.events.messages import NextActivity, Prediction, Quantiles
from forecase.models.distribution import Flags, Floats
from forecase.times import DAY, HOUR

RECENT_EVENTS = 5
VALIDATION_SHARE = 0.15
MAX_TREES = 1_500
PATIENCE = 25
SETTINGS = {"learning_rate": 0.08, "num_leaves": 31, "num_threads": 1, "seed": 0, "verbose": -1}
# Without a penalty, the leaves for rare activities blow up and stop the classifier early.
CLASSIFIER = {"objective": "multiclass", "lambda_l2": 5.0}


class TreeInputs:
    """What the trees read of a cut's history, and the rows on which they are validated."""

    def __init__(self, cut: Cut) -> None:
        self._log = log = _frame(cut.with_deadlines(cut.history))
        self._activities, self._resources = (
            pd.Index(log[c].unique()) for c in ("activity", "resource")
        )
        cases = log.groupby("case_id", sort=False)
        # It is validated as it will be tested: on the latest cases, or on random ones.
        shuffled = np.random.default_rng(0).permutation(cases.ngroups)
        order = np.arange(cases.ngroups) if cut.split == "latest" else shuffled
        self._validates = order[cases.ngroup()] >= (1 - VALIDATION_SHARE) * cases.ngroups

    def classify(self, answers: pd.Series, classes: int, events: Sequence[Event]) -> Floats:
        """Learn the class of some of the history's rows, and give each event's probabilities."""
        known = self._inputs(self._log).loc[answers.index], answers, self._validates[answers.index]
        return _ask(_fit(CLASSIFIER | {"num_class": classes}, *known), self._inputs(_frame(events)))

    def _inputs(self, log: pd.DataFrame) -> pd.DataFrame:
        case, time = log["case_id"].factorize()[0], log["time"]
        activity = pd.Series(self._activities.get_indexer(log["activity"]))
        gap = time.groupby(case).diff()
        columns = {
            "named_resource": self._resources.get_indexer(log["resource"]),
            "position": time.groupby(case).cumcount() + 1,
            "elapsed": time - time.groupby(case).transform("first"),
            "hour": time % DAY / HOUR,
            "weekday": (time // DAY + 3) % 7,
        }
        for back in range(RECENT_EVENTS):
            columns[f"named_activity_{back}"] = activity.groupby(case).shift(back)
            columns[f"gap_{back}"] = gap.groupby(case).shift(back)
        for place in range(len(self._activities)):
            columns[f"count_{place}"] = (activity == place).groupby(case).cumsum()
        inputs = pd.DataFrame(columns)
        return inputs.where(inputs >= 0)  # a name that was never seen is missing


class BoostedTrees(TreeInputs):
    def __init__(self, cut: Cut) -> None:
        super().__init__(cut)
        log, validates = self._log, self._validates
        inputs, cases = self._inputs(log), log.groupby("case_id", sort=False)
        ends = cases["time"].transform("max")
        following = self._activities.get_indexer(cases["activity"].shift(-1)) + 1  # the end is 0
        gaps = (cases["time"].shift(-1) - log["time"]).fillna(0)
        classes = {"num_class": len(self._activities) + 1}
        self._step = _fit(CLASSIFIER | classes, inputs, following, validates)
        self._gap = _fit({"objective": "l1"}, inputs, gaps / DAY, validates)
        self._remaining = _fit({"objective": "l1"}, inputs, (ends - log["time"]) / DAY, validates)
        undecided = (log["time"] <= log["deadline"]).to_numpy()
        self._risk = _fit(
            {"objective": "binary"},
            _with_time_left(inputs, log)[undecided],
            (ends > log["deadline"])[undecided],
            validates[undecided],
        )

    def predict(self, events: Sequence[Event]) -> list[Prediction]:
        """It gives medians alone, so each interval is left starting at 0, and is not scored."""
        log = _frame(events)
        inputs, names = self._inputs(log), [None, *self._activities]
        steps = _ask(self._step, inputs).argmax(1)
        gaps, remaining = (
            (_ask(model, inputs).clip(min=0) * DAY).astype(int).tolist()
            for model in (self._gap, self._remaining)
        )
        risks = _ask(self._risk, _with_time_left(inputs, log)).tolist()
        return [
            Prediction(
                id="",
                trigger="event",
                case_id=event.case_id,
                position=position,
                activity=event.activity,
                as_of=to_datetime(event.time),
                next_activities=[NextActivity(names[step], 1.0)],
                next_event_seconds=Quantiles(0, gap, gap),
                remaining_seconds=Quantiles(0, left, left),
                expected_end=to_datetime(event.time + left),
                deadline=to_datetime(event.deadline or 0),
                deadline_source="event",
                deadline_risk=risk,
                model="LightGBM",
            )
            for event, position, step, gap, left, risk in zip(
                events, inputs["position"].tolist(), steps, gaps, remaining, risks, strict=True
            )
        ]


def _frame(events: Sequence[Event]) -> pd.DataFrame:
    columns = ["case_id", "activity", "time", "resource", "deadline"]
    return pd.DataFrame({name: [getattr(event, name) for event in events] for name in columns})


def _with_time_left(inputs: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    return inputs.assign(time_left=log["deadline"] - log["time"])


def _ask(model: lightgbm.Booster, inputs: pd.DataFrame) -> Floats:
    return np.asarray(model.predict(inputs, num_threads=1))


def _fit(
    task: dict[str, object], inputs: pd.DataFrame, answers: pd.Series, validates: Flags
) -> lightgbm.Booster:
    named = [column for column in inputs if column.startswith("named")]
    training = lightgbm.Dataset(inputs[~validates], answers[~validates], categorical_feature=named)
    validation = training.create_valid(inputs[validates], answers[validates])
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    return lightgbm.train(SETTINGS | task, training, MAX_TREES, [validation], callbacks=[stop])
