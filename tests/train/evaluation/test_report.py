"""The evaluation report, as Chromium shows it."""

import math
import re
from dataclasses import replace

import msgspec
import pandas as pd
import pytest

from forecase.config.settings import Rules
from forecase.models.monitor.monitor import Monitor
from forecase.reporting.charts import BOTTOM, LEFT, RIGHT, TOP, round_steps
from forecase.simulation import simulate
from forecase.train.evaluation.report import render_report
from forecase.train.evaluation.summary import evaluate_replies
from forecase.train.evaluation.tabulation import tabulate
from forecase.train.evaluation.thresholds import ThresholdScore
from tests.support.browser import watched_tab

MARKUP = '<img src=x onerror="alert(1)">'


def evaluate(model, events):
    monitor = Monitor(model, clock="events")
    outcomes = monitor.follow(events)
    predictions = [each for outcome in outcomes for each in outcome.predictions]
    evaluation = evaluate_replies(events, monitor, Rules(), False, lambda _: tabulate(predictions))
    return evaluation.with_pace([0.012, 0.012], 0.5)


@pytest.fixture(scope="module")
def evaluation(model):
    events = simulate(120, seed=1)
    events[1].activity = MARKUP
    return evaluate(model, events)


@pytest.fixture
def show(browser, tmp_path):
    """Open a report from a file, with scripts off. It may ask for nothing else."""
    file, asked = tmp_path / "report.html", set()
    with watched_tab(browser, java_script_enabled=False) as tab:
        tab.on("request", lambda request: asked.add(request.url))

        def show(evaluation, log_name="tickets.csv"):
            file.write_text(render_report(evaluation, log_name), encoding="utf-8")
            tab.goto(file.as_uri())
            return tab

        yield show
    assert asked == {file.as_uri()}


def texts(tab, selector):
    """A report never changes once it has loaded, so there is nothing to wait for or time out."""
    return [" ".join(each.split()) for each in tab.locator(selector).all_text_contents()]


def with_default(evaluation, **changes):
    return {"default": msgspec.structs.replace(evaluation.targets["default"], **changes)}


def cells(tab, section):
    rows = tab.locator(f"{section} tbody tr").all()
    return [[text.strip() for text in row.locator("th, td").all_text_contents()] for row in rows]


def test_it_shows_the_evaluations_figures(show, evaluation):
    tab = show(evaluation)
    both = evaluation.scores, evaluation.lookup_scores
    assert cells(tab, "#scores")[2][1:3] == [f"{each['remaining_mae_days']:.3f}" for each in both]
    (used,) = [each for each in evaluation.warnings if each.threshold == 0.7]
    (row,) = [each for each in cells(tab, ".warnings") if each[0] == "risk 0.7 (in use)"]
    assert used.caught and row[1] == f"{used.caught} of {used.late_cases}"
    assert row[3] == f"{used.false_alarms} of {used.cases_on_time}"
    counts = [int(each[1]) for each in cells(tab, ".calibration")]
    assert counts == evaluation.calibration["default"]["count"].tolist()
    assert cells(tab, "#by-position")[0][:2] == ["1", "120"]
    assert {each[0]: int(each[1]) for each in cells(tab, "#by-activity")} == dict(
        evaluation.by_activity["events"]
    )
    assert texts(tab, "#speed dd") == [f"{2 * evaluation.events:,}", *["12 ms"] * 3]
    (caveat,) = texts(tab, "#speed p")
    assert "paced by the worker's answers" in caveat and "in one process" in caveat
    assert tab.locator("figure svg").count() == 6
    assert texts(tab, "header time")[0].startswith("5 Jan 2026")
    assert "a risk of 70%" in texts(tab, "#rules dd")
    assert texts(tab, "role=alert") == []


def test_it_names_the_better_of_each_score(show, evaluation):
    names = "next_activity_accuracy", "remaining_mae_days", "remaining_80_coverage", "risk_auc"
    own, rival = (0.9, 3.0, 0.99, 0.7), (0.8, 2.0, 0.78, 0.7)
    both = {
        "scores": dict(zip(names, own, strict=True)),
        "lookup_scores": dict(zip(names, rival, strict=True)),
    }
    changed = replace(evaluation, **both, targets=with_default(evaluation, **both))
    better = [each[3] for each in cells(show(changed), ".scores")]
    assert better == ["model", "", "lookup", "lookup", "", "", ""]


def test_a_point_is_drawn_where_its_figures_say(show, evaluation):
    bins = pd.DataFrame({"count": [8], "risk": [0.25], "late": [0.75]}, index=[2])
    tab = show(replace(evaluation, calibration={"default": bins}))
    point = tab.locator(".calibration g.model circle")
    assert float(point.get_attribute("cx")) == LEFT + (RIGHT - LEFT) / 4
    assert float(point.get_attribute("cy")) == TOP + (BOTTOM - TOP) / 4
    assert cells(tab, ".calibration") == [["20 to 30%", "8", "25%", "75%"]]


def test_names_stay_text(show, evaluation):
    tab = show(evaluation, "</title><script>.csv")
    assert texts(tab, "h1") == ["</title><script>.csv"]
    assert MARKUP in [each[0] for each in cells(tab, "#by-activity")]
    assert tab.locator("img, script").count() == 0


def test_it_warns_of_cases_that_the_model_was_trained_on(show, model):
    (warning,) = texts(show(evaluate(model, simulate(3))), "role=alert")
    assert "trained on 3 of these 3 cases" in warning


def test_missing_figures_are_dashes_and_empty_tables_are_explained(show, model, evaluation):
    unknown = replace(
        evaluation,
        scores=dict.fromkeys(evaluation.scores, math.nan),
        lookup_scores=dict.fromkeys(evaluation.scores),
        targets=with_default(evaluation, warnings=[ThresholdScore(0.7, 0, 0, None, 0, 0)]),
        events_a_second=math.nan,
        latency_seconds={"p50": math.nan},
        by_position=evaluation.by_position * math.nan,
        by_activity=evaluation.by_activity * math.nan,
    )
    empty = replace(
        unknown,
        targets=with_default(evaluation, warnings=[]),
        calibration={"default": pd.DataFrame()},
        **{name: pd.DataFrame() for name in ("by_position", "by_activity")},
    )
    for each in (evaluate(model, simulate(1, seed=1)[:1]), unknown, empty):
        tab = show(each)
        assert not re.search(r"\b(nan|None|inf)\b", tab.locator("body").inner_html())
    assert {tuple(row[1:]) for row in cells(tab, "#scores")} == {("-", "-", "")}
    assert texts(tab, "#by-activity p") == ["No event could be scored."]
    assert texts(tab, "figure") == []


@pytest.mark.parametrize(
    ("top", "steps"),
    [(0, [0, 0.2, 0.4, 0.6, 0.8, 1]), (0.003, [0, 0.001, 0.002, 0.003]), (101, [0, 50, 100, 150])],
)
def test_axes_have_round_steps(top, steps):
    assert round_steps(top) == steps
