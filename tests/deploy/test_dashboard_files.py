"""The committed dashboards, and how they tie in with Grafana's provisioning."""

import json
import re

import pytest
import yaml

from deploy.dashboards import FOLDER, render

DASHBOARDS = {name: json.loads(text) for name, text in render().items()}


def test_the_committed_json_is_up_to_date():
    committed = {file.name: file.read_text() for file in FOLDER.iterdir()}
    assert committed.keys() == {"deadline-risk.json", "operations.json", "accuracy.json"}
    assert committed == render(), "Run: make dashboards"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_queries_ask_the_provisioned_source_about_one_process(name):
    provisioning = FOLDER.parent / "provisioning/datasources/prometheus.yml"
    (source,) = yaml.safe_load(provisioning.read_text())["datasources"]
    for panel in DASHBOARDS[name]["panels"]:
        for target in panel.get("targets", ()):
            assert target["datasource"] == {"type": source["type"], "uid": source["uid"]}
            assert not re.search(r'\bforecase_\w+\b(?!\{process="\$process")', target["expr"])


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_tile_the_page(name):
    panels = DASHBOARDS[name]["panels"]
    places = [panel["gridPos"] for panel in panels]
    cells = sorted(
        (each["y"] + down, each["x"] + across)
        for each in places
        for down in range(each["h"])
        for across in range(each["w"])
    )
    assert cells == [(y, x) for y in range(cells[-1][0] + 1) for x in range(24)]
    assert [panel["id"] for panel in panels] == list(range(1, len(panels) + 1))


def test_counts_and_bars_link_to_their_cases():
    links = {
        panel["title"]: link["url"].removeprefix("${cases_url:raw}")
        for panel in DASHBOARDS["deadline-risk.json"]["panels"]
        for link in panel["fieldConfig"]["defaults"].get("links", ())
    }
    activity, label = (f"{n}=${{__field.labels.{n}:percentencode}}" for n in ("activity", "label"))
    assert links == {
        "Open": "/",
        "Breaches expected today": "/outlook",
        "Breaches expected this week": "/outlook",
        "At risk": "/?status=at_risk",
        "Overdue": "/?status=overdue",
        "At risk, by last activity": f"/?status=at_risk&{activity}",
        "At risk, by team or label": f"/?status=at_risk&{label}",
        "Overdue, by last activity": f"/?status=overdue&{activity}",
        "Overdue, by team or label": f"/?status=overdue&{label}",
    }
