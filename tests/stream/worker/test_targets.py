"""Named targets through real workers: alerts, gauges, the page, Alertmanager and changed rules."""

import json
import time
from collections import Counter

import pytest

from forecase.events.event import Event
from forecase.models.registry import Registry
from forecase.times import HOUR
from tests.stream.page.desk import case, cases, sheet
from tests.support.alertmanager import alertmanager_in, held
from tests.support.commands import export, succeed
from tests.support.deployment import wait_until
from tests.support.desk import WAIT, desk_events, results


@pytest.fixture
def registry(tmp_path, desk_model):
    (registry := Registry(tmp_path / "registry")).add(desk_model)
    return registry


def test_the_threshold_table_is_what_a_worker_alerts(deployment, tmp_path):
    events = desk_events(150, seed=4)
    log = export(tmp_path / "later.csv", events)
    report = json.loads(
        succeed("evaluate", log, "--registry", deployment.registry, "--json").stdout
    )

    worker = deployment.serve("--clock", "events")
    deployment.send(events)
    deployment.expect(150, trigger="closed")
    assert worker.stop() == 0
    alerts = [json.loads(each) for each in set(deployment.everything("alerts"))]
    truth = results(events)
    for target, scores in report["targets"].items():
        (row,) = [each for each in scores["warnings"] if each["threshold"] == scores["threshold"]]
        warned = {e["case_id"] for e in alerts if (e["target"], e["kind"]) == (target, "at_risk")}
        ended = Counter(result for (_, name), result in truth.items() if name == target)
        of_warned = Counter(truth[each, target] for each in warned)
        assert (row["late_cases"], row["cases_on_time"]) == (ended["missed"], ended["met"])
        assert (row["caught"], row["false_alarms"]) == (of_warned["missed"], of_warned["met"])
        assert row["caught"]
    assert report["targets"].keys() == {"default", "response", "fix"}


def test_targets_reach_people_and_follow_a_change_of_rules(deployment, tmp_path):
    def ticket(case_id, *steps):
        attributes = {"team": "Network", "priority": "odd", "tier": "gold"}
        return [Event(case_id, e, now - ago * HOUR, attributes=attributes) for e, ago in steps]

    def serve(allowed, *more, **how):
        targets = ["reply.stop=Triage", f"reply.allowed={allowed}"]
        flags = [f"--target={each}" for each in targets]
        return deployment.serve("--working-hours=", "--deadline=90d", *flags, *more, **how)

    def firing():
        return sorted((e["labels"]["case_id"], e["labels"]["target"]) for e in held(alertmanager))

    now, worker = time.time(), serve("1h")
    events = [
        *ticket("unanswered", ("Open", 2)),
        *ticket("waiting", ("Open", 9), ("Triage", 8.5), (WAIT, 8)),
    ]
    deployment.send(events)
    with alertmanager_in(tmp_path / "alertmanager") as alertmanager:
        shared = [*deployment.flags, "--redis", deployment.redis_url]
        deployment.start("forward", *shared, "--alertmanager", alertmanager.url)
        wait_until(lambda: firing() == [("unanswered", "reply")])
        assert held(alertmanager)[0]["annotations"]["summary"].endswith("deadline for reply")
        wait_until(lambda: worker.metric("forecase_cases_paused") == 1)
        assert worker.metric("forecase_targets_open", target="reply", status="overdue") == 1
        assert worker.metric("forecase_targets_open", target="default") == 2
        rows = {each["case_id"]: each for each in cases(worker)["cases"]}
        assert (rows["unanswered"]["status"], rows["unanswered"]["target"]) == ("overdue", "reply")
        assert [each["target"] for each in sheet(worker, status="paused")] == ["default"]
        reply = case(worker, "waiting")["targets"]["reply"]
        assert (reply["status"], reply["text"]) == ("met", "met, with 30 of 60 minutes used")
        assert reply["text"] in worker.get("/case?id=waiting")[1]
        assert worker.stop() == 0

        # No event comes, and no check is due for hours.
        new_rules = "60d", "--sla-by=tier", "--sla=silver=1h"
        worker = serve(*new_rules)
        deployment.expect(1, "alerts", case_id="unanswered", target="reply", kind="recovered")
        wait_until(lambda: firing() == [])
    wait_until(lambda: worker.metric("forecase_cases_needing_seeding") == 2)
    assert "until you run forecase seed" in worker.output
    assert "The rules have changed" in worker.get("/")[1]
    deployment.send(ticket("waiting", ("Investigate", 0)))
    wait_until(lambda: worker.metric("forecase_cases_needing_seeding") == 1)
    assert "--sla names no time for the tier 'gold'" in worker.output

    other = serve("1h")
    wait_until(lambda: other.metric("forecase_rules_differ") == 1)
    assert "The workers have different rules" in other.output
