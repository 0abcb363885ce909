"""The evaluate command, which joins a replay through the stream with training's scoring."""

import logging
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forecase.cli.console import print_json, progress, say
from forecase.cli.options import (
    all_finished_option,
    device_option,
    json_option,
    log_argument,
    option,
    registry_option,
    settings,
)
from forecase.cli.report_files import check_report_path, write_report
from forecase.cli.tables import retraining_tables, score_table, target_tables
from forecase.config.settings import KafkaOptions, LogOptions, Rules, WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.messages import Prediction
from forecase.offline.inputs import read_for_predicting
from forecase.times import parse_duration

if TYPE_CHECKING:
    from forecase.stream.model_reloader import ModelReloader
    from forecase.stream.replay.sandbox import Sandbox
    from forecase.train.evaluation.summary import Evaluation


@click.command()
@log_argument
@registry_option
@option("--report", "Write a report as one HTML file.", Path, metavar="FILE.html")
@option(
    "--retrain-every",
    "Walk forward through the log, and retrain this often.",
    parse_duration,
    metavar="30d",
)
@json_option
@all_finished_option
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions, only=["redis"])
@settings("kafka", KafkaOptions)
@settings("reading", LogOptions)
def evaluate(
    log: Path,
    registry: Path,
    report: Path | None,
    retrain_every: float | None,
    as_json: bool,
    all_finished: bool,
    device: str,
    rules: Rules,
    worker: WorkerOptions,
    kafka: KafkaOptions,
    reading: LogOptions,
) -> None:
    """Replay a log through Kafka and a worker, and score what comes back.

    It needs no server unless --kafka or --redis is given, and never touches a live process.
    With --retrain-every, give the training log too: only the new cases are scored, with no replay.

    Example: forecase evaluate last-month.csv --registry registry --report report.html
    """
    from forecase.models.case.update import without_repeats
    from forecase.models.registry import Registry
    from forecase.stream.model_reloader import ModelReloader
    from forecase.train.evaluation.report import render_report

    if report is not None:
        check_report_path(report)
    if retrain_every and all_finished:
        raise ForecaseError(
            "Some cases are open in each round of --retrain-every. Leave out --all-finished."
        )
    # No refusal: a desk's settings file names its servers for every command.
    if retrain_every and (_is_given("kafka") or _is_given("redis")):
        say("--retrain-every replays nothing, so the given Kafka and Redis are not used.")
    models = ModelReloader.load(Registry(registry), rules, "events", device, follows=False)
    events = list(without_repeats(read_for_predicting(log, reading, models.monitor).events()))
    if retrain_every:
        evaluation = _walk_forward(events, models, rules, retrain_every, device)
    else:
        evaluation = _replay(events, models, rules, all_finished, kafka, worker)

    if report is not None:
        write_report(report, render_report(evaluation, log.name))
    if as_json:
        print_json(evaluation.as_json())
        return
    columns = {"model": evaluation.scores, "lookup": evaluation.lookup_scores}
    if retraining := evaluation.retraining:
        columns = {"retrained": evaluation.scores, "left alone": retraining.left_alone_scores}
    print(score_table(f"on {evaluation.cases} cases", columns), end="\n\n")
    print(
        retraining_tables(evaluation, retraining)
        if retraining
        else target_tables(evaluation.targets)
    )


def _replay(
    events: list[Event],
    models: "ModelReloader",
    rules: Rules,
    all_finished: bool,
    kafka: KafkaOptions,
    worker: WorkerOptions,
) -> "Evaluation":
    import pandas as pd

    from forecase.models.monitor.monitor import Monitor
    from forecase.stream.model_reloader import ModelReloader
    from forecase.stream.replay.round_trip import RoundTrip
    from forecase.train.dataset.prefixes import case_starts
    from forecase.train.evaluation.backtest import Backtest
    from forecase.train.evaluation.summary import evaluate_replies
    from forecase.train.evaluation.tabulation import tabulate

    monitor = models.monitor
    # The worker answers the events. The silence checks, which are far more, are made here.
    serving = Monitor(monitor.model, rules)
    models = ModelReloader(serving, None, lambda _: serving)
    known = monitor.model.knows(case_starts(events))
    if any(known):
        say(
            f"Warning: the model was trained on {sum(known)} of these {len(known)} cases, so the "
            "scores flatter it. Evaluate on later cases."
        )
    logging.getLogger("forecase.stream.worker.http").setLevel(logging.WARNING)
    latencies, seconds = array("d"), 0.0
    with (
        given_or_embedded("evaluate", models, kafka, worker, "127.0.0.1:0") as sandbox,
        progress("Replaying") as advance,
    ):

        def predict(part: Backtest) -> pd.DataFrame:
            nonlocal seconds
            trip = RoundTrip(sandbox, part.events)

            def replies() -> Iterator[Prediction]:
                for prediction in trip:
                    advance((len(latencies) + len(trip.latencies)) / len(events))
                    yield prediction

            answers = tabulate(replies(), monitor.sla.names)
            sandbox.forget({each.case_id for each in part.events})
            latencies.extend(trip.latencies)
            seconds += trip.seconds
            return pd.concat([answers, part.predict(monitor, at_events=False)], ignore_index=True)

        evaluation = evaluate_replies(events, monitor, rules, all_finished, predict)
    return evaluation.with_pace(latencies, seconds)


def _walk_forward(
    events: list[Event], models: "ModelReloader", rules: Rules, every: float, device: str
) -> "Evaluation":
    from forecase.train.evaluation.summary import evaluate_replies
    from forecase.train.evaluation.tabulation import tabulate
    from forecase.train.walk_forward import WalkForward

    monitor = models.monitor
    walk = WalkForward(monitor.model, rules, events, every, device)
    with progress("Walking forward") as advance:
        predicted = tabulate(walk.predictions(advance), monitor.sla.names)
    return evaluate_replies(walk.events, monitor, rules, False, lambda _: predicted, walk.rounds)


def _is_given(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source not in (None, click.core.ParameterSource.DEFAULT)


@contextmanager
def given_or_embedded(
    purpose: str,
    models: "ModelReloader",
    kafka: KafkaOptions,
    worker: WorkerOptions,
    http: str,
    sign_in: SignInOptions = SignInOptions(),
) -> Iterator["Sandbox"]:
    from forecase.stream.replay.sandbox import open_sandbox

    servers = kafka if _is_given("kafka") else None, worker.redis if _is_given("redis") else None
    with open_sandbox(purpose, models, *servers, http, sign_in) as sandbox:
        yield sandbox
