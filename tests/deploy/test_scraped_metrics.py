"""The dashboards' queries, the rules and the manual, against real workers and a real Prometheus."""

import json
import math
import re
import subprocess
import time
from string import Template

import pytest

from deploy.dashboards import FOLDER
from deploy.servers import require
from tests.deploy.compose import ROOT
from tests.support.deployment import wait_until

DASHBOARDS = {file.stem: json.loads(file.read_text()) for file in sorted(FOLDER.iterdir())}
TARGETS = {
    (name, panel["title"], target["refId"]): target
    for name, dashboard in DASHBOARDS.items()
    for panel in dashboard["panels"]
    for target in panel.get("targets", ())
}


def answer(scraped, dashboard, title, letter="A"):
    """A query's series with their last finite values, asked for in the way that Grafana would."""
    target = TARGETS[dashboard, title, letter]
    defaults = {each["name"]: each["query"] for each in DASHBOARDS[dashboard]["templating"]["list"]}
    query = Template(target["expr"]).substitute(
        defaults, process=scraped.process, __rate_interval="1m"
    )
    if target["instant"]:
        found = scraped.ask("query", query=query)["result"]
    else:
        now = time.time()
        found = scraped.ask("query_range", query=query, start=now - 300, end=now, step=1)["result"]
    series = []
    for each in found:
        values = [float(text) for _, text in each.get("values") or [each["value"]]]
        series += [(each["metric"], value) for value in values if math.isfinite(value)][-1:]
    return series


def exported(scraped):
    """Sample names, but a histogram under its own."""
    text = "".join(worker.get("/metrics")[1] for worker in scraped.workers)
    return set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))


@pytest.mark.parametrize("key", TARGETS, ids=": ".join)
def test_every_query_returns_data_with_the_labels_of_its_legend(scraped, key):
    series = wait_until(lambda: answer(scraped, *key))
    named = set(re.findall(r"{{(\w+)}}", TARGETS[key].get("legendFormat", "")))
    assert all(named <= labels.keys() for labels, _ in series)


def test_the_process_variable_offers_the_process(scraped):
    for dashboard in DASHBOARDS.values():
        query = dashboard["templating"]["list"][0]["query"]
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", query).groups()
        assert scraped.ask(f"label/{label}/values", **{"match[]": metric}) == [scraped.process]


def test_two_workers_count_each_case_once(scraped):
    last = {event.case_id: event for event in scraped.events}
    deadlines = {event.case_id: event.deadline for event in scraped.events if event.deadline}
    still_open = [event for event in last.values() if not event.end]
    now = scraped.events[-1].time
    overdue = [each.attributes["team"] for each in still_open if deadlines[each.case_id] <= now]
    expected = {team: overdue.count(team) for team in overdue}

    def shown():
        bars = answer(scraped, "deadline-risk", "Overdue, by team or label")
        return {labels["label"]: count for labels, count in bars}

    assert len(expected) > 1
    wait_until(lambda: shown() == expected)
    wait_until(lambda: answer(scraped, "deadline-risk", "Open") == [({}, len(still_open))])
    wait_until(lambda: answer(scraped, "operations", "Healthy workers") == [({}, 2)])
    wait_until(lambda: answer(scraped, "operations", "Partitions held") == [({}, 4)])


def test_accuracy_is_shown_by_version(scraped, model):
    ((labels, live),), (_,), ((_, held_out),) = (
        answer(scraped, "accuracy", "Next activity", letter) for letter in "ABC"
    )
    assert labels == {"model": model.card.version}
    assert held_out == pytest.approx(1 - model.card.scores["next_activity_accuracy"])
    assert live == pytest.approx(held_out, abs=0.1)


def test_only_the_rejections_raise_an_alert(scraped):
    firing = wait_until(lambda: answer(scraped, "operations", "Alerts firing"))
    assert firing == [({"alertname": "ForecaseMessagesRejected"}, 1)]

    def health():
        return {rule["health"] for each in scraped.ask("rules")["groups"] for rule in each["rules"]}

    wait_until(lambda: health() == {"ok"})


def test_rules_read_only_metrics_that_exist(scraped):
    text = "".join(file.read_text() for file in ROOT.glob("deploy/prometheus/rules/*.yml"))
    assert set(re.findall(r"(?<![\w:])forecase_\w+", text)) - exported(scraped) == set()


def test_the_manual_names_exactly_the_metrics_that_are_exported(scraped):
    manual = (ROOT / "docs/metrics.md").read_text()
    named = set(re.findall(r"`((?:forecase|process)_\w+)`", manual))
    # The client library exports the process's own figures only where there is a /proc.
    assert exported(scraped) - named == set()
    assert {name for name in named - exported(scraped) if name.startswith("forecase")} == set()


def test_metrics_follow_prometheus_conventions(scraped):
    text = scraped.workers[0].get("/metrics")[1]
    checked = subprocess.run(
        [require("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")
