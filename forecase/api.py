"""Read a log, train, predict and report from Python, by the same code as the commands.

Keywords are the commands' options: `end_activity="Close"` is `--end-activity Close`. A mistake
raises `ForecaseError`. PyTorch is imported only once a model is needed.
"""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from forecase import logs
from forecase.config.keywords import read_keywords, read_many, read_one, read_switch
from forecase.config.parsers import device_name, one_of, outcome_pair, seed_number
from forecase.config.settings import LogOptions, Rules, WorkerOptions
from forecase.errors import ForecaseError
from forecase.events.messages import Alert
from forecase.models.card import Recipe
from forecase.models.clustering import parse_clusters
from forecase.models.registry import Registry
from forecase.offline.inputs import read_for_predicting, read_for_training
from forecase.times import parse_moment
from forecase.train.presets import MODELS

if TYPE_CHECKING:
    from forecase.models.model import Model
    from forecase.models.monitor.monitor import Monitor
    from forecase.offline.desk import LogRun

__all__ = [
    "ForecaseError",
    "alerts",
    "evaluate",
    "likely_paths",
    "load_model",
    "open_cases",
    "outlook",
    "predict",
    "read_log",
    "results",
    "save_model",
    "train_model",
]

Location = str | PathLike[str]
Log: TypeAlias = Location | pd.DataFrame
Moment = str | date | None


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
    outcome: str | Iterable[str] | Mapping[str, str | list[str]] = (),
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
        read_many("outcome", outcome, outcome_pair),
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
    from forecase.offline.frames import prediction_frame
    from forecase.offline.predict import predict_log

    _check(model)
    rules, reading = read_keywords(options, Rules, LogOptions, beside=["clock"])
    (worker,) = read_keywords({"clock": clock}, WorkerOptions)
    batches = predict_log(model, _source(log), reading, rules, worker.clock)
    return prediction_frame(each for batch in batches for each in batch.predictions)


def open_cases(
    model: "Model",
    log: Log,
    *,
    as_of: Moment = None,
    sort: str | None = None,
    reverse: bool = False,
    where: Mapping[str, str] | None = None,
    ticket_url: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """What `forecase cases` lists, as one row a case, with what can still be saved first."""
    from forecase.offline.desk import run_log
    from forecase.offline.frames import struct_frame
    from forecase.reporting.query import FILTERS, Query
    from forecase.reporting.rows import Row

    monitor, reading = _monitor(model, options, open_cases.__kwdefaults__ or ())
    filters = (each.partition("=")[::2] for each in read_many("where", where or ()))
    query = Query.read(filters, monitor.rules, FILTERS)
    query = query.ordered(sort, read_switch("reverse", reverse), monitor.rules)
    (worker,) = read_keywords({"ticket_url": ticket_url}, WorkerOptions)
    desk = run_log(monitor, _source(log), reading, _moment(as_of), True).desk(worker.ticket_url)
    return struct_frame(Row, desk.page(desk.work_list(query)), monitor.rules.label)


def likely_paths(
    model: "Model",
    log: Log,
    *,
    case_id: str | Iterable[str] = (),
    as_of: Moment = None,
    **options: Any,
) -> pd.DataFrame:
    """The steps ahead of the open cases, or of those named, as one row a step."""
    from forecase.offline.desk import run_log
    from forecase.offline.frames import path_frame

    monitor, reading = _monitor(model, options, likely_paths.__kwdefaults__ or ())
    run = run_log(monitor, _source(log), reading, _moment(as_of), only_open=True)
    return path_frame(run.likely_paths(read_many("case_id", case_id)))


def outlook(model: "Model", log: Log, *, as_of: Moment = None, **options: Any) -> pd.DataFrame:
    """The breaches expected today and this week: in all, by target and by each label's values."""
    from forecase.offline.frames import outlook_frame
    from forecase.reporting.query import Query

    return outlook_frame(_run(model, log, as_of, options, only_open=True).desk().outlook(Query()))


def alerts(model: "Model", log: Log, *, as_of: Moment = None, **options: Any) -> pd.DataFrame:
    """The alerts that a worker would have raised, as one row an alert, in time order."""
    from forecase.offline.frames import struct_frame

    run = _run(model, log, as_of, options, with_alerts=True)
    in_order = sorted(run.alerts, key=lambda each: each.as_of)
    return struct_frame(Alert, in_order, run.monitor.rules.label)


def results(model: "Model", log: Log, *, as_of: Moment = None, **options: Any) -> pd.DataFrame:
    """What the record counts: one row for each case and target whose clock has stopped."""
    from forecase.offline.frames import result_frame

    run = _run(model, log, as_of, options)
    return result_frame(run.states, run.monitor.rules.label)


def evaluate(
    model: "Model", log: Log, *, all_finished: bool = False, **options: Any
) -> pd.DataFrame:
    """The scores of `forecase evaluate`, as one row a score. It needs no broker."""
    from forecase.train.evaluation.score_frame import score_frame

    monitor, reading = _monitor(model, options, ["all_finished"])
    all_finished = read_switch("all_finished", all_finished)
    rules, _ = read_keywords(options, Rules, LogOptions)
    events = read_for_predicting(_source(log), reading, monitor).events()
    return score_frame(events, monitor, rules, all_finished)


def _run(model: "Model", log: Log, as_of: Moment, options: dict[str, Any], **how: Any) -> "LogRun":
    from forecase.offline.desk import run_log

    monitor, reading = _monitor(model, options, ["as_of"])
    return run_log(monitor, _source(log), reading, _moment(as_of), **how)


def _monitor(
    model: "Model", options: dict[str, Any], beside: Iterable[str]
) -> tuple["Monitor", LogOptions]:
    from forecase.models.monitor.monitor import Monitor

    _check(model)
    rules, reading = read_keywords(options, Rules, LogOptions, beside=beside)
    return Monitor(model, rules, "events"), reading


def _check(model: object) -> None:
    from forecase.models.model import Model

    if not isinstance(model, Model):
        raise ForecaseError("Give a model first: one from train_model or load_model.")


def _moment(as_of: Moment) -> datetime | None:
    return None if as_of is None else read_one("as_of", as_of, parse_moment)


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
