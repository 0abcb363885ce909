import re
from functools import partial

from click.testing import CliRunner

from benchmarks import alerts
from forecase.config.settings import Rules
from forecase.simulation import simulate
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig
from tests.support.commands import export


def test_only_later_cases_are_scored_and_the_rule_misses_no_late_one(tmp_path, monkeypatch):
    untrained = partial(train_model, config=TrainingConfig(max_rounds=0))
    monkeypatch.setattr(alerts, "train_model", untrained)
    rules = Rules(deadline="2d", pause_activity=("Wait for customer",))
    monkeypatch.setitem(alerts.DESKS, "helpdesk", rules)
    events = simulate(200)
    for event in events:
        event.deadline = None
    export(tmp_path / "helpdesk.csv", events)
    ran = CliRunner().invoke(alerts.main, [str(tmp_path), "--log=helpdesk"], catch_exceptions=False)

    (counts,) = re.findall(r"75% of the time used +(\d+) of (\d+) .* of (\d+)$", ran.stdout, re.M)
    caught, late, on_time = map(int, counts)
    assert (caught, late + on_time) == (late, 70)
    assert late > 10
