"""Who takes part. Each is trained on a cut's history, and then answers for its test cases."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from msgspec import structs

from benchmarks.accuracy.boosted_trees import BoostedTrees
from benchmarks.accuracy.cuts import Cut
from benchmarks.accuracy.variants import by_svr_alone, by_whole_trace
from forecase.config.settings import Rules
from forecase.events.messages import Prediction
from forecase.models.card import Recipe
from forecase.models.clustering import METHODS
from forecase.models.model import Model
from forecase.models.monitor.monitor import Monitor
from forecase.models.sla.status import read_clocks
from forecase.models.sla.targets import Sla
from forecase.train.evaluation.ground_truth import join_ground_truth
from forecase.train.evaluation.tabulation import tabulate
from forecase.train.pipeline import train_model
from forecase.train.presets import MODELS, choose_design

CLUSTERS = 3


class Training:
    """The product's own training, with a recipe's options and perhaps a change to its networks."""

    def __init__(self, changes: dict[str, Any] | None = None, **options: Any) -> None:
        self._recipe, self._changes = Recipe(**options), changes or {}

    def __call__(self, cut: Cut) -> Model:
        design = [
            (replace(part, **self._changes), how) for part, how in choose_design(self._recipe)
        ]
        how = {"all_finished": cut.split != "live", "attributes": cut.attributes}
        return train_model(
            cut.history, structs.replace(self._recipe, **how), "cpu", design=design
        ).model


def _by_monitor(model: Model, cut: Cut, baseline: bool = False) -> list[Prediction]:
    outcomes = Monitor(model, baseline=baseline).follow(cut.test)
    return [each for outcome in outcomes for each in outcome.predictions]


class Contender(NamedTuple):
    """Neighbours with the same `train` share one trained model."""

    train: Callable[[Cut], Any]
    predict: Callable[[Any, Cut], list[Prediction]] = _by_monitor


def answered(predictions: list[Prediction], cut: Cut) -> pd.DataFrame:
    prefixes = cut.backtest.prefixes
    names = prefixes.states.text("activity")
    read = partial(read_clocks, Sla(Rules()))  # every test case is sent its deadline
    predicted = tabulate(predictions)
    rows = join_ground_truth(prefixes, cut.backtest.censoring, predicted, names, read).at_events
    assert len(rows) == sum(not each.end for each in cut.test), "some events have no prediction"
    return rows[rows["as_of"] >= cut.goes_live]


_DEFAULT = Training()
_CLUSTERED = Training(model="cqrnn", paper=True, clusters=("kmeans", CLUSTERS))
_SSMF = Training(model="ssmf", paper=True)

# What a user can choose, and the rivals.
OFFERED = {
    "default": Contender(_DEFAULT),
    "lookup": Contender(_DEFAULT, lambda model, cut: _by_monitor(model, cut, baseline=True)),
    "LightGBM": Contender(BoostedTrees, lambda trees, cut: trees.predict(cut.test)),
    **{name: Contender(Training(model=name)) for name in MODELS if name != "default"},
    **{
        f"cqrnn --clusters {method}:{CLUSTERS}": Contender(
            Training(model="cqrnn", clusters=(method, CLUSTERS))
        )
        for method in METHODS
    },
}
ABLATIONS = {
    f"no {piece}": Contender(Training({"without": (piece,)}, model="cqrnn", paper=True))
    for piece in ("convolution", "attention", "second direction")
}
CONTENDERS = {
    **OFFERED,
    "cgan --paper": Contender(Training(model="cgan", paper=True)),
    "cqrnn --paper": Contender(Training(model="cqrnn", paper=True)),
    **ABLATIONS,
    "clusters by prefix": Contender(_CLUSTERED),
    "clusters by whole trace": Contender(_CLUSTERED, by_whole_trace),
    "ssmf --paper": Contender(_SSMF),
    "SVR alone": Contender(_SSMF, by_svr_alone),
    "LSTM alone": Contender(Training({"kind": "cgan"}, model="ssmf", paper=True)),
    "xlnet --paper": Contender(Training(model="xlnet", paper=True)),
}
