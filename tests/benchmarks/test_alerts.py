import re
from functools import partial

from click.testing import CliRunner

from benchmarks import alerts
from forecase.simulation import simulate
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig
from tests.support.commands import export


def test_the_rule_misses_no_late_case_and_the_model_is_held_to_its_false_alarms(
    tmp_path, monkeypatch
):
    untrained = partial(train_model, schedule=TrainingConfig(max_rounds=0))
    monkeypatch.setattr(alerts, "train_model", untrained)
    export(tmp_path / "desk.csv", simulate(150))
    ran = CliRunner().invoke(alerts.main, [str(tmp_path), "--log=desk"], catch_exceptions=False)

    rows = re.findall(r"(\d+)% of \d+ .* (\d+) of \d+$", ran.stdout, re.MULTILINE)
    warned, false_alarms = ([int(each) for each in column] for column in zip(*rows, strict=True))
    assert (len(rows), warned[0]) == (4, 100)
    assert max(false_alarms[1:3]) <= false_alarms[0]
