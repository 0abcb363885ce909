"""inspect, predict and models."""

import json

import pandas as pd

from tests.support.commands import call, export, refusal, succeed
from tests.support.desk import desk_events


def test_inspect_counts_what_the_file_holds(tickets):
    rows = pd.read_csv(tickets)
    summary = json.loads(succeed("inspect", tickets, "--json").stdout)
    assert (summary["cases"], summary["events"]) == (40, len(rows))
    assert summary["activity_counts"] == rows["activity"].value_counts().to_dict()
    assert summary["first"] == rows["timestamp"][0].replace("+00:00", "Z")


def test_predict_prints_only_data_and_answers_every_event(tickets, registry, caplog):
    ran = call("predict", tickets)
    assert (ran.returncode, ran.stderr, caplog.messages) == (0, "", [])
    printed = pd.DataFrame(map(json.loads, ran.stdout.splitlines())).query("trigger == 'event'")
    assert list(printed["case_id"]) == list(pd.read_csv(tickets)["case_id"])


def test_predict_prints_the_alerts_that_a_worker_would_have_raised(tmp_path, registry):
    tickets, rules = export(tmp_path / "desk.csv", desk_events(40)), ("--deadline", "2d")
    alerts = list(
        map(json.loads, succeed("predict", tickets, "--alerts", *rules).stdout.splitlines())
    )
    rows = pd.read_csv(tickets, parse_dates=["timestamp"]).groupby("case_id")["timestamp"]
    late = rows.max() - rows.min() > pd.Timedelta(days=2)
    assert {each["case_id"] for each in alerts if each["kind"] == "missed"} >= set(late.index[late])
    assert late.sum() > 5 and any(each.get("factors") for each in alerts)


def test_predict_warns_of_names_that_the_log_lacks(tickets, registry, caplog):
    tickets.write_text(tickets.read_text().replace("priority", "Priority"))
    succeed("predict", tickets, "--end-activity", "close")
    assert caplog.messages == [
        "The model's attribute 'priority' is not in the log. Did you mean 'Priority'?",
        "--end-activity 'close' is not in the log. Did you mean 'Close'?",
    ]


def test_predict_counts_activities_that_the_model_has_not_seen(registry, tmp_path, caplog):
    (tmp_path / "other.csv").write_text(
        "case,activity,time,priority\n1,Open,2026-03-02,low\n1,Admit,2026-03-03,low\n"
    )
    assert len(succeed("predict", "other.csv").stdout.splitlines()) == 2
    (warning,) = caplog.messages
    assert warning.startswith("1 of 2 events have an activity that is new to the model.")


def test_models_are_listed_promoted_and_rolled_back(registry, model):
    def standing():
        cards = json.loads(succeed("models", "list", "--json").stdout)
        return {card["version"]: card["current"] for card in cards}

    first = model.card.version
    registry.add(model.amended(version="second"))
    assert standing() == {first: True, "second": False}
    succeed("models", "use", "second")
    assert standing() == {first: False, "second": True}
    rows = [line.split() for line in succeed("models", "list").stdout.splitlines()]
    assert ["second", "current", str(model.card.events)] in [row[:3] for row in rows]
    assert f"It has: {first}, second." in refusal("models", "use", "third")
    succeed("models", "use", first)
    assert registry.current() == first


def test_a_registry_of_damaged_versions_is_not_called_empty(registry):
    (registry.folder / "versions" / registry.current() / "card.json").write_text("{")
    assert succeed("models", "list").stderr == f"Version {registry.current()} cannot be read.\n"


def test_an_empty_registry_is_an_empty_list_for_programs():
    assert json.loads(succeed("models", "list", "--json", "--registry", ".").stdout) == []
