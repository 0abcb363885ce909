import json
import pkgutil
import re
import subprocess
import sys

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import forecase
from forecase.config.settings import Rules
from forecase.models.registry import Registry
from forecase.train import pipeline
from tests.support.commands import call, succeed
from tests.support.sources import ROOT

MANUAL = ROOT / "docs" / "python.md"
PM4PY = {
    "case_id": "case:concept:name",
    "activity": "concept:name",
    "timestamp": "time:timestamp",
    "resource": "org:resource",
}


def test_the_manuals_example_runs(tickets):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    exec(example, names := {})
    log = names["log"]
    still_open = set(log["case_id"]) - set(log.query("activity == 'Close'")["case_id"])
    assert set(names["work"]["case_id"]) == still_open
    assert_frame_equal(forecase.predict(names["model"], tickets), names["predictions"])


def test_training_gets_what_it_gets_from_the_command(tickets, monkeypatch):
    calls = []

    def note(events, recipe, device, *_, **how):
        calls.append((events, recipe, device, how))
        raise forecase.ForecaseError("noted")

    monkeypatch.setattr(pipeline, "train_model", note)
    options = {"end_activity": "Close", "attribute": "team", "seed": 7, "device": "cpu"}
    options |= {"model": "cqrnn", "clusters": "kmeans:2", "outcome": "hard=Escalate"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    call("train", tickets, "--all-finished", *flags)
    with pytest.raises(forecase.ForecaseError, match="noted"):
        forecase.train_model(tickets, all_finished=True, **options)
    by_command, by_function = calls
    assert by_command == by_function


def test_predictions_are_those_of_the_command(tickets, registry, model):
    tickets.write_text(pd.read_csv(tickets).drop(columns="deadline").to_csv(index=False))
    flags = ["--clock", "events", "--sla-by", "priority", "--sla", "high=4h", "--deadline", "2d"]
    printed = list(map(json.loads, succeed("predict", tickets, *flags).stdout.splitlines()))
    frame = forecase.predict(
        model, tickets, clock="events", sla_by="priority", sla={"high": "4h"}, deadline="2d"
    )
    assert set(frame["trigger"]) >= {"event", "silence"}
    for row, message in zip(frame.itertuples(), printed, strict=True):
        assert (row.id, row.deadline_risk) == (message["id"], message["deadline_risk"])
        assert row.deadline == pd.Timestamp(message["deadline"])
        assert row.remaining_seconds_p90 == message["remaining_seconds"]["p90"]
        listed = [tuple(each.values()) for each in message["next_activities"]]
        assert list(row.next_activities.items()) == listed
        assert row.next_probability == listed[0][1]


def test_an_outcome_must_name_an_activity_of_the_log(tickets):
    with pytest.raises(forecase.ForecaseError, match="Did you mean 'Escalate'"):
        forecase.train_model(tickets, outcome={"hard": ["Escalated"]})
    with pytest.raises(forecase.ForecaseError, match="not written as NAME=ACTIVITY"):
        forecase.train_model(tickets, outcome="hard=")


def test_each_open_case_has_a_path_and_each_prediction_its_outcomes(tickets, desk_model):
    paths = forecase.likely_paths(desk_model, tickets)
    assert set(paths["case_id"]) == set(forecase.open_cases(desk_model, tickets)["case_id"])
    assert set(paths.groupby("case_id")["activity"].last()) == {"Close"}
    one = forecase.likely_paths(desk_model, tickets, case_id=paths["case_id"][0])
    assert_frame_equal(one, paths[paths["case_id"] == paths["case_id"][0]])
    with pytest.raises(forecase.ForecaseError, match="No open case is named 'T-0'"):
        forecase.likely_paths(desk_model, tickets, case_id="T-0")
    chances = forecase.predict(desk_model, tickets).groupby("activity")["outcomes.escalated"]
    assert chances.min()["Escalate"] == 1 and 0.1 < chances.mean()["Open"] < 0.4


def test_a_pm4py_frame_is_read_like_the_file_and_left_alone(tickets, model):
    frame = pd.read_csv(tickets, parse_dates=["timestamp", "deadline"]).rename(columns=PM4PY)
    frame["time:timestamp"] = frame["time:timestamp"].dt.tz_convert("Europe/Madrid")
    before = frame.copy()
    assert_frame_equal(forecase.read_log(frame), forecase.read_log(str(tickets)))
    assert_frame_equal(forecase.predict(model, frame), forecase.predict(model, tickets))
    assert_frame_equal(frame, before)


def test_a_log_that_was_read_reads_again_as_the_same():
    columns = {"Ticket": "007", "case:concept:name": "a", "Step": "Open", "activity": "b"}
    frame = pd.DataFrame([columns | {"time": "2026-03-02 09:00", "end": "soon"}])
    log = forecase.read_log(frame, case="Ticket", activity="Step", timezone="Europe/Madrid")
    assert list(log.iloc[0, :3]) == ["007", "Open", pd.Timestamp("2026-03-02 08:00Z")]
    assert list(log.columns[8:]) == ["other:case:concept:name", "other:activity", "other:end"]
    assert_frame_equal(forecase.read_log(log), log)


def test_a_saved_model_becomes_current_if_it_is_the_first_or_on_request(model, tmp_path):
    first, second = forecase.save_model(model, tmp_path), model.amended(version="second")
    assert forecase.save_model(second, str(tmp_path)) == "second"
    assert Registry(tmp_path).current() == first
    assert forecase.load_model(tmp_path, "second").card.recipe.rules == Rules(label=("team",))
    forecase.save_model(second, tmp_path, use=True)
    assert forecase.load_model(tmp_path).card.version == "second"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"end_activities": ["Close"]}, "Did you mean 'end_activity'?"),
        ({"end_activity": "close"}, "Did you mean 'Close'?"),
        ({"attributes": ["team"]}, "Did you mean 'attribute'?"),
        ({"attribute": "Team"}, "Did you mean 'team'?"),
        ({"deadline": 14}, "write one like 90s"),
        ({"all_finished": "no"}, "True or False"),
        ({"threshold": 70}, "such as 0.7"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
    ],
)
def test_a_mistaken_option_is_refused_with_advice(tickets, options, advice):
    with pytest.raises(forecase.ForecaseError, match=re.escape(advice)):
        forecase.train_model(tickets, **options)


def test_an_argument_of_the_wrong_kind_is_refused_with_advice(tickets, model):
    with pytest.raises(forecase.ForecaseError, match="path or a pandas DataFrame"):
        forecase.read_log([{"case_id": "1"}])
    with pytest.raises(forecase.ForecaseError, match="a model first"):
        forecase.predict(tickets, model)


def test_no_submodule_can_replace_a_function():
    submodules = {each.name for each in pkgutil.iter_modules(forecase.__path__)}
    assert not set(forecase.__all__) & {*submodules, "models", "stream", "train"}


def test_the_package_loads_only_what_is_used(tickets):
    program = """
import sys, forecase
assert not {"numpy", "msgspec", "click"} & set(sys.modules)
forecase.read_log("tickets.csv")
assert not {"torch", "click"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
