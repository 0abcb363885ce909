"""`evaluate`, which replays through Kafka under a name of its own."""

import json

import pandas as pd
import pytest
from msgspec.structs import replace

from forecase.cli.stream_commands import evaluate
from forecase.config.settings import KafkaOptions, Rules, WorkerOptions
from forecase.events.event import Event
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.replay import round_trip
from forecase.stream.replay.sandbox import open_sandbox
from forecase.times import DAY
from forecase.train.evaluation import backtest
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from forecase.train.evaluation.summary import evaluate_replies
from tests.support.deployment import forecase, wait_until
from tests.support.desk import desk_events


def test_it_scores_what_comes_back_and_leaves_the_servers_as_they_were(deployment, model, tmp_path):
    (log := tmp_path / "log.csv").write_text(forecase("simulate", "--cases", 60).stdout)
    done = forecase(
        *("evaluate", log, "--json", "--report", tmp_path / "report.html", *deployment.flags),
        *("--registry", deployment.registry, "--redis", deployment.redis_url),
    )
    assert done.returncode == 0, done.stderr
    assert "trained on 60 of these 60 cases" in done.stderr
    trial = Backtest.of_log(simulate(60, finish=False), model, Rules(), all_finished=False)
    assert score(trial.run(model).at_events).items() <= json.loads(done.stdout).items()
    assert "<svg" in (tmp_path / "report.html").read_text()

    assert deployment.everything("events") == deployment.everything() == []
    assert deployment.redis.keys("forecase-evaluate-*") == []
    wait_until(lambda: not any("forecase-evaluate" in name for name in deployment.topics()))


@pytest.mark.parametrize("ends_are_named", [True, False])
def test_a_log_in_parts_gets_the_scores_of_the_whole(desk_model, monkeypatch, ends_are_named):
    events = [
        replace(each, end=each.end and ends_are_named)
        for each in desk_events(150, seed=6, finish=False)
    ]
    monkeypatch.setattr(backtest, "PART_EVENTS", len(events) // 3)
    events += [Event(f"stray {at}", "Open", events[-1].time + 900 * DAY) for at in range(3)]
    monitor = Monitor(desk_model, clock="events")
    models = ModelReloader(monitor, None, lambda _: monitor)
    monkeypatch.setattr(evaluate, "_is_given", lambda _: False)
    assert len(backtest.split_log(events)) == 4
    in_parts = evaluate._replay(events, models, Rules(), False, KafkaOptions(), WorkerOptions())

    monkeypatch.undo()
    whole = evaluate_replies(events, monitor, Rules(), False, lambda part: part.predict(monitor))
    pace = {"events_a_second": None, "latency_seconds": {}}
    assert in_parts.as_json() | pace == whole.as_json()
    assert whole.scores["outcome_brier"] and len(whole.targets) > 1
    pd.testing.assert_frame_equal(in_parts.by_activity, whole.by_activity)


def test_an_unanswered_event_fails_it(registry, monkeypatch):
    advance, events = Monitor.advance, simulate(5, seed=3)

    def forget_one(self, some, *others):
        return advance(self, [each for each in some if each != events[-1]], *others)

    monkeypatch.setattr(Monitor, "advance", forget_one)
    models = ModelReloader.load(registry, Rules(), "events", "cpu", follows=False)

    with (
        open_sandbox("test", models, None, None, "127.0.0.1:0") as sandbox,
        pytest.raises(round_trip.UnansweredError, match=f"and 1 of {len(events)} events"),
    ):
        for _ in (trip := round_trip.RoundTrip(sandbox, events)):
            if len(trip.latencies) == len(events) - 1:
                monkeypatch.setattr(round_trip, "SILENCE_SECONDS", 0)
