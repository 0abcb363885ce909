"""The demo: train, serve and replay in one process, with no server installed."""

import socket
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from forecase.cli.console import progress, say
from forecase.cli.options import all_finished_option, device_option, seed_option, settings
from forecase.cli.stream_commands.evaluate import given_or_embedded
from forecase.cli.tables import prediction_line, score_table
from forecase.config.settings import KafkaOptions, LogOptions, Rules, WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.messages import Prediction
from forecase.models.card import Recipe
from forecase.offline.inputs import read_for_training

SIMULATED_CASES = 2_000
TRAINING_SHARE = 0.8
STREAM_SECONDS = 12
LINES_A_SECOND = 4


@click.command()
@click.argument("log", required=False, type=click.Path(path_type=Path))
@all_finished_option
@seed_option
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions, only=["redis", "http"])
@settings("sign_in", SignInOptions, only=["proxy_signs_in"])
@settings("kafka", KafkaOptions)
@settings("reading", LogOptions)
def demo(
    log: Path | None,
    all_finished: bool,
    seed: int,
    device: str,
    rules: Rules,
    worker: WorkerOptions,
    sign_in: SignInOptions,
    kafka: KafkaOptions,
    reading: LogOptions,
) -> None:
    """Train on a log's earlier cases, stream the later ones, and score the predictions.

    With no LOG, it simulates a service desk. It needs no server unless --kafka or --redis is given.

    Example: forecase demo
    """
    from forecase.models.case.update import without_repeats
    from forecase.models.registry import Registry
    from forecase.simulation import simulate
    from forecase.stream.model_reloader import ModelReloader
    from forecase.stream.replay.round_trip import RoundTrip
    from forecase.train.evaluation.summary import evaluate_replies
    from forecase.train.evaluation.tabulation import tabulate
    from forecase.train.pipeline import train_model

    _free(worker.http)  # fail now, and not after training
    if log is None:
        recipe = Recipe(
            Rules(label=("team",), threshold=rules.threshold), ("team", "priority"), seed=seed
        )
        events = simulate(SIMULATED_CASES, seed, finish=False)
    else:
        recipe = Recipe(rules, all_finished=all_finished, seed=seed)
        events = list(without_repeats(read_for_training([log], reading, recipe)))
    earlier, later = _split(events)

    with TemporaryDirectory(prefix="forecase-demo-") as folder:
        registry = Registry(Path(folder))
        with progress(f"Training on {len(earlier)} events") as report:
            registry.add(train_model(earlier, recipe, device, report).model)
        models = ModelReloader.load(registry, Rules(), "events", device, follows=False)

    with given_or_embedded("demo", models, kafka, worker, _free(worker.http), sign_in) as sandbox:
        say(f"Streaming {len(later)} events through Kafka. Some of the predictions:")
        trip = RoundTrip(sandbox, later, rate=len(later) / STREAM_SECONDS)
        predicted = tabulate(_showing_some(trip), models.monitor.sla.names)
        evaluation = evaluate_replies(
            later, models.monitor, Rules(), recipe.all_finished, lambda _: predicted
        )
        columns = {"model": evaluation.scores, "lookup": evaluation.lookup_scores}
        print(
            "\n" + score_table(f"score on {evaluation.cases} streamed cases", columns), flush=True
        )
        if sys.stdin.isatty() and sys.stdout.isatty():
            with suppress(KeyboardInterrupt):
                say(f"\nThe open cases are at http://{sandbox.http}/ until you press Ctrl-C.")
                # Not `join`: once interrupted, it takes the thread for ended, and waits no more.
                while sandbox.worker.is_alive():
                    time.sleep(0.5)


def _split(events: list[Event]) -> tuple[list[Event], list[Event]]:
    cases = list(dict.fromkeys(event.case_id for event in events))
    earlier = set(cases[: int(len(cases) * TRAINING_SHARE)])
    if not earlier:
        raise ForecaseError("The log has only one case. Check --case.")
    return (
        [event for event in events if event.case_id in earlier],
        [event for event in events if event.case_id not in earlier],
    )


def _free(address: str) -> str:
    """The address itself, or another port on that host if a worker or a demo already has it."""
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in int(port), 0:
        with (
            suppress(OSError),
            socket.create_server((host.strip("[]"), each), family=family) as free,
        ):
            return f"{host}:{free.getsockname()[1]}"
    raise ForecaseError(f"--http {address} is not an address of this machine. Try 127.0.0.1:8066.")


def _showing_some(predictions: Iterable[Prediction]) -> Iterator[Prediction]:
    """Prints them no faster than they can be read."""
    shown_at = 0.0
    for prediction in predictions:
        if prediction.trigger == "event" and time.monotonic() - shown_at > 1 / LINES_A_SECOND:
            shown_at = time.monotonic()
            print(prediction_line(prediction), flush=True)
        yield prediction
