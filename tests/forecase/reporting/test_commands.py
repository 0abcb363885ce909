"""`cases`, `report` and their functions in Python."""

import json

import pandas as pd
import pytest

import forecase
from tests.support.browser import watched_tab
from tests.support.commands import refusal, succeed
from tests.support.desk import MORNING

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def arguments(desk_model, desk_log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forecase.save_model(desk_model, "registry")
    return desk_log, "--as-of", f"{MORNING:%Y-%m-%d %H:%M}"


def test_cases_lists_those_open_at_the_time_and_python_has_the_same(
    arguments, desk_model, desk_log
):
    events = forecase.read_log(desk_log).query("timestamp <= @MORNING")
    still_open = set(events["case_id"]) - set(events.query("activity == 'Close'")["case_id"])
    listed = json.loads(succeed("cases", *arguments, "--json", "--sort", "deadline").stdout)
    frame = forecase.open_cases(desk_model, desk_log, as_of=MORNING, sort="deadline")
    assert [each["case_id"] for each in listed["cases"]] == frame["case_id"].tolist()
    assert set(frame["case_id"]) == still_open and frame["deadline"].is_monotonic_increasing
    # Later events play no part.
    pd.testing.assert_frame_equal(
        forecase.open_cases(desk_model, events, as_of=MORNING, sort="deadline"), frame
    )
    lines = succeed("cases", *arguments, "--where", "label.team=Network").stdout.splitlines()
    assert len(lines) - 1 == (frame["labels.team"] == "Network").sum() > 0
    none = forecase.open_cases(desk_model, events, where={"label.team": "Nobody"})
    assert none.query("status == 'at_risk'")["labels.team"].empty


def test_the_report_and_pythons_frames_agree(arguments, desk_model, desk_log):
    report = json.loads(succeed("report", *arguments, "--json").stdout)
    asked = {"model": desk_model, "log": desk_log, "as_of": MORNING}
    results, alerts = forecase.results(**asked), forecase.alerts(**asked)
    for (target, status), count in results.value_counts(["target", "status"]).items():
        assert report["targets"][target][status] == count
    warned = alerts.query("kind == 'at_risk' and target == 'fix'")["case_id"]
    missed = results.query("status == 'missed' and target == 'fix'")
    assert missed["case_id"].isin(warned).sum() == report["targets"]["fix"]["alerts"]["caught"] > 0
    assert forecase.outlook(**asked)["week_high"][0] == report["outlook"]["week"]["high"]


def test_evaluate_scores_the_warnings_that_the_results_show(desk_model, desk_log):
    scores = forecase.evaluate(desk_model, desk_log).set_index(["target", "score"])
    results = forecase.results(desk_model, desk_log).query("target == 'response'")
    warned = results.groupby("status")["notice_seconds"].count()
    own = scores.loc["response", "model"]
    assert (own["caught"], own["false_alarms"]) == (warned["missed"], warned["met"])
    assert own["late_cases"] == (results["status"] == "missed").sum() > 0
    assert scores.loc[("", "next_activity_accuracy"), ["model", "lookup"]].between(0.5, 1).all()


def test_the_report_is_one_page_that_names_its_rules_and_dates(arguments, browser, tmp_path):
    log = tmp_path / "marked.csv"
    log.write_text(arguments[0].read_text().replace("Hardware", MARKUP))
    (tmp_path / "forecase.toml").write_text('to = "archive"')
    summary = succeed("report", log, *arguments[1:]).stdout.splitlines()
    asked, address = set(), (tmp_path / "report.html").as_uri()
    with watched_tab(browser, viewport={"width": 390, "height": 800}) as tab:
        tab.on("request", lambda request: asked.add(request.url))
        tab.goto(address)
        assert tab.locator("header time").first.text_content() == "27 Jan 2026, 10:00"
        assert "6h if priority is high; otherwise 12h" in tab.locator("#rules").text_content()
        _, _, missed, share, *_ = summary[1].split()
        assert tab.locator("#target-default .tile strong").all_text_contents()[:2] == [
            share,
            missed,
        ]
        assert MARKUP in tab.locator("th").all_text_contents() and not tab.locator("img").count()
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        tab.set_viewport_size({"width": 688, "height": 800})  # A4, within its margins
        tab.emulate_media(media="print")
        assert tab.evaluate("document.documentElement.scrollWidth") == 688
    assert asked == {address}


@pytest.mark.parametrize(
    ("command", "flags", "advice"),
    [
        ("cases", ["--as-of", "yesterday"], "is not a time"),
        ("cases", ["--as-of", "2001-01-01"], "The log begins at 2026-01-05"),
        ("cases", ["--sort", "colour"], "sort must be one of"),
        ("cases", ["--where", "team=Network"], "Did you mean 'label.team'?"),
        ("cases", ["--ticket-url", "javascript:{case_id}"], "https://HOST/browse/{case_id}"),
        ("cases", ["--ticket-url", "https://{case_id}/"], "https://HOST/browse/{case_id}"),
        ("report", ["--where", "status=fine"], "There is no parameter 'status'"),
        ("report", ["--to", "registry/current.json"], "would destroy it"),
    ],
)
def test_a_mistake_is_refused_with_advice(arguments, command, flags, advice):
    assert advice in refusal(command, arguments[0], *flags)
