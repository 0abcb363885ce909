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
VALIDATION_SHARE = 0.2
MAX_TREES = 1_500
PATIENCE = 25
MIN_CATEGORY_EVENTS = 30
LEVELS = (0.1, 0.5, 0.9)
# Without a penalty, the leaves for rare activities blow up and stop the classifier early.
SETTINGS = {"learning_rate": 0.08, "lambda_l2": 5.0, "feature_fraction": 0.8}
SETTINGS |= {"num_threads": 1, "seed": 0, "verbose": -1}
CLASSIFIER = {"objective": "multiclass", "num_leaves": 15}


class TreeInputs:
    """What the trees read of a cut's history, and the rows on which they are validated."""

    def __init__(self, cut: Cut) -> None:
        self._log = log = _frame(cut.with_deadlines(cut.finished_history))
        self._categories = {name: _common(_values(log, name)) for name in cut.attributes}
        self._activities, self._resources = (
            pd.Index(log[c].unique()) for c in ("activity", "resource")
        )
        cases = log.groupby("case_id", sort=False)
        # It is validated as it will be tested: on the latest cases, or on random ones.
        shuffled = np.random.default_rng(0).permutation(cases.ngroups)
        order = shuffled if cut.split.startswith("fold") else np.arange(cases.ngroups)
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
        inputs = inputs.where(inputs >= 0)  # a name that was never seen is missing
        for place, (name, common) in enumerate(self._categories.items()):
            values = _values(log, name)
            if common is None:
                inputs[f"attribute_{place}"] = pd.to_numeric(values, errors="coerce")
            else:
                inputs[f"named_attribute_{place}"] = values.map(common).astype(float)
        return inputs


class BoostedTrees(TreeInputs):
    def __init__(self, cut: Cut) -> None:
        super().__init__(cut)
        log, validates = self._log, self._validates
        inputs, cases = self._inputs(log), log.groupby("case_id", sort=False)
        ends = cases["time"].transform("max")
        following = self._activities.get_indexer(cases["activity"].shift(-1)) + 1  # the end is 0
        gaps = (cases["time"].shift(-1) - log["time"]).fillna(0)
        classes = {"num_class": len(self._activities) + 1}
        goes_on = ~log["end"].to_numpy()  # a flagged end needs no prediction

        def fit(task: dict[str, object], answers: pd.Series) -> lightgbm.Booster:
            return _fit(task, inputs[goes_on], answers[goes_on], validates[goes_on])

        self._step = fit(CLASSIFIER | classes, following)
        self._gap = fit({"objective": "l1"}, gaps / DAY)
        self._remaining = [
            fit({"objective": "quantile", "alpha": level}, (ends - log["time"]) / DAY)
            for level in LEVELS
        ]
        undecided = (log["time"] <= log["deadline"]).to_numpy() & goes_on
        self._risk = _fit(
            {"objective": "binary"},
            _with_time_left(inputs, log)[undecided],
            (ends > log["deadline"])[undecided],
            validates[undecided],
        )

    def predict(self, events: Sequence[Event]) -> list[Prediction]:
        log = _frame(events)
        inputs, names = self._inputs(log), [None, *self._activities]
        steps = _ask(self._step, inputs).argmax(1)
        gaps, *remaining = (
            (_ask(model, inputs).clip(min=0) * DAY).astype(int).tolist()
            for model in (self._gap, *self._remaining)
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
                remaining_seconds=Quantiles(*left),
                expected_end=to_datetime(event.time + left[1]),
                deadline=to_datetime(event.deadline or 0),
                deadline_source="event",
                deadline_risk=risk,
                model="LightGBM",
            )
            for event, position, step, gap, risk, *left in zip(
                events, inputs["position"].tolist(), steps, gaps, risks, *remaining, strict=True
            )
        ]


def _frame(events: Sequence[Event]) -> pd.DataFrame:
    columns = ["case_id", "activity", "time", "resource", "deadline", "end", "attributes"]
    return pd.DataFrame({name: [getattr(event, name) for event in events] for name in columns})


def _values(log: pd.DataFrame, name: str) -> pd.Series:
    """An attribute's latest value in its case."""
    sent = pd.Series([(each or {}).get(name) or None for each in log["attributes"]], dtype=object)
    return sent.groupby(log["case_id"]).ffill()


def _common(values: pd.Series) -> dict[str, int] | None:
    """The number of each common category, or None if the values are numbers."""
    if pd.to_numeric(values, errors="coerce").count() == values.count():
        return None
    counts = values.value_counts()
    return {each: at for at, each in enumerate(counts.index[counts >= MIN_CATEGORY_EVENTS])}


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
