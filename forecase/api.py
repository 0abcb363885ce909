"""Read a log, train and predict from Python, by the same code as the commands.

Keywords are the commands' options: `end_activity="Close"` is `--end-activity Close`. A mistake
raises `ForecaseError`. PyTorch is imported only once a model is needed.
"""

from collections.abc import Iterable
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from forecase import logs
from forecase.config.keywords import read_keywords, read_many, read_one, read_switch
from forecase.config.parsers import device_name, one_of, seed_number
from forecase.config.settings import LogOptions, Rules, WorkerOptions
from forecase.errors import ForecaseError
from forecase.models.card import Recipe
from forecase.models.clustering import parse_clusters
from forecase.models.registry import Registry
from forecase.offline.inputs import read_for_training
from forecase.offline.prediction_frame import prediction_frame
from forecase.train.presets import MODELS

if TYPE_CHECKING:
    from forecase.models.model import Model

__all__ = ["ForecaseError", "load_model", "predict", "read_log", "save_model", "train_model"]

Location = str | PathLike[str]
Log: TypeAlias = Location | pd.DataFrame


def read_log(log: Log, **options: Any) -> pd.DataFrame:
    """A file, archive or DataFrame as one row an event, in time order.

    The columns are an event's fields, and then the log's other columns as text.
    """
    (reading,) = read_keywords(options, LogOptions)
    return logs.read_log(_source(log), reading, attributes=None).to_frame()


def train_model(
    log: Log,
    *,
    attribute: str | Iterable[str] = (),
    all_finished: bool = False,
    model: str = "default",
    paper: bool = False,
    clusters: str | None = None,
    pretrained: Location | None = None,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> "Model":
    """Train as `forecase train` does. The scores on held-out cases are in `.card.scores`."""
    own = train_model.__kwdefaults__ or ()
    rules, reading = read_keywords(options, Rules, LogOptions, beside=own)
    recipe = Recipe(
        rules,
        read_many("attribute", attribute),
        read_switch("all_finished", all_finished),
        read_one("seed", seed, seed_number),
        read_one("model", model, one_of(*MODELS)),
        read_switch("paper", paper),
        read_one("clusters", clusters, parse_clusters) if clusters else None,
        str(pretrained) if pretrained else None,
    )
    device = read_one("device", device, device_name)
    events = read_for_training([_source(log)], reading, recipe)
    from forecase.train import pipeline

    return pipeline.train_model(events, recipe, device).model


def save_model(model: "Model", registry: Location, *, use: bool = False) -> str:
    """Store a model, and return its version. The first with no flagged leak becomes current."""
    versions, version = Registry(_path(registry)), model.card.version
    if version not in versions.versions():
        versions.add(model)
    if use:
        versions.use(version)
    return version


def load_model(registry: Location, version: str | None = None, *, device: str = "auto") -> "Model":
    """A registry's current model, or another of its versions."""
    return Registry(_path(registry)).load(version, read_one("device", device, device_name))


def predict(model: "Model", log: Log, *, clock: str = "wall", **options: Any) -> pd.DataFrame:
    """What `forecase predict` prints, as one row a prediction."""
    from forecase.models.model import Model
    from forecase.offline.predict import predict_log

    if not isinstance(model, Model):
        raise ForecaseError("Give predict a model first: one from train_model or load_model.")
    rules, reading = read_keywords(options, Rules, LogOptions, beside=["clock"])
    (worker,) = read_keywords({"clock": clock}, WorkerOptions)
    batches = predict_log(model, _source(log), reading, rules, worker.clock)
    return prediction_frame(chain.from_iterable(batches))


def _source(log: Log) -> Path | pd.DataFrame:
    if isinstance(log, pd.DataFrame):
        return log
    if isinstance(log, str | PathLike):
        return _path(log)
    raise ForecaseError(
        f"A log is a path or a pandas DataFrame, and this is of type {type(log).__name__}. "
        "Convert it first, as with pm4py.convert_to_dataframe(log) or log.to_pandas()."
    )


def _path(location: Location) -> Path:
    return Path(location).expanduser()
