"""`evaluate`, which replays through Kafka under a name of its own."""

import json

import pytest

from forecase.config.settings import Rules
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.replay import round_trip
from forecase.stream.replay.sandbox import open_sandbox
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from tests.support.deployment import forecase, wait_until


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
