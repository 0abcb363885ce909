import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.reasons import planted
from benchmarks.reasons.ranking import judge_order
from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.reasons.explainer import Explainer
from forecase.models.norms import Norms
from forecase.simulation import BEGINS
from forecase.times import DAY, HOUR, describe_duration
from forecase.train.pipeline import train_model
from tests.support.desk import WAIT

HISTORY, _ = planted.simulate(1_200, seed=0)
EVENTS, _ = planted.simulate(200, seed=1)


@pytest.fixture(scope="module")
def planted_model():
    return train_model(HISTORY, planted.RECIPE, "cpu").model


def alerts_of(model, events=EVENTS, rules=None, batch=4_096):
    monitor, cases = Monitor(model, rules, "events"), {}
    batches = (events[start : start + batch] for start in range(0, len(events), batch))
    return [each for some in batches for each in monitor.advance(some, cases).alerts]


def test_alerts_name_the_planted_cause_and_no_idle_attribute(planted_model):
    counts = planted.judge_alerts(planted_model, 400, seed=2)
    assert counts["alerts"] > 150
    assert counts["name the cause"] >= 0.9 * counts["alerts"]
    assert counts["name an idle attribute"] <= 0.05 * counts["alerts"]


def test_training_says_which_inputs_matter(planted_model):
    importance = planted_model.card.importance
    assert set(list(importance)[:3]) >= {"attribute product", "resources"}
    assert all(importance[f"attribute {name}"] < 0.01 for name in planted.IDLE)


def test_every_fact_can_be_checked_against_the_log(planted_model):
    cases, kinds = by_case(EVENTS), set()
    for alert in alerts_of(planted_model):
        past = cases[alert.case_id][: alert.position]
        last, moves = past[-1], list(pairwise(past))
        true = {
            "attribute": [f"{name} is {value}" for name, value in last.attributes.items()],
            "assignee": [f"last handled by {last.resource}"],
            "silence": [
                f"quiet for {describe_duration(alert.as_of.timestamp() - last.time)} "
                f"after {last.activity}"
            ],
            "wait": [
                f"waited {describe_duration(b.time - a.time)} between {a.activity} and {b.activity}"
                for a, b in moves
            ],
            "rework": [
                f"{name} has happened {sum(each.activity == name for each in past)} times"
                for name in ("Work", "Review")
            ],
            "age": [
                f"took {describe_duration(last.time - past[0].time)} to get to {last.activity}"
            ],
        }
        for factor in alert.factors:
            assert re.split("[;,]", factor.text)[0] in true[factor.kind]
            kinds.add(factor.kind)
        shares = [each.share for each in alert.factors]
        assert shares == sorted(shares, reverse=True) and 0 <= sum(shares) <= 1
        assert alert.reasons[1 : 1 + len(shares)] == [each.text for each in alert.factors]
        assert not (alert.kind == "recovered" and shares)
    assert kinds == set(true)


def test_the_norms_are_those_of_the_process(planted_model):
    texts = {each.text for alert in alerts_of(planted_model) for each in alert.factors}
    allowed = "which allows 12 hours; half of the cases are allowed 36 hours or more"
    assert f"priority is high, {allowed}" in texts
    assert "Work has happened 2 times; half of the cases that have it need it once" in texts
    assert planted_model.norms.duration == pytest.approx(20 * HOUR, rel=0.1)


def test_editing_the_log_confirms_that_the_first_reason_matters_most(planted_model):
    found = judge_order(planted_model, HISTORY, planted.simulate(600, seed=3)[0])
    assert int(found["checked, with two or more"]) >= 10
    assert float(found["mean fall by the first"]) > 2 * float(found["by the best of the others"])


def test_an_alert_has_one_content_in_any_batch(planted_model):
    assert alerts_of(planted_model, EVENTS[:600], batch=7) == alerts_of(planted_model, EVENTS[:600])


def test_without_resources_nobody_is_named(planted_model):
    assert "desk-" in str(alerts_of(planted_model))
    assert "desk-" not in str(alerts_of(planted_model, rules=Rules(no_resources=True)))


def test_events_that_raise_no_alert_are_not_explained(planted_model, monkeypatch):
    monkeypatch.setattr(Explainer, "explain", None)
    assert not alerts_of(planted_model, rules=Rules(deadline="90d", sla_by=""))


def test_a_model_with_no_norms_still_gives_reasons(planted_model):
    older = replace(planted_model.amended(importance={}), norms=Norms())
    named = {each.name for alert in alerts_of(older) for each in alert.factors}
    assert named >= {"product", planted.SLOW_DESK, "Work"}


def test_the_lookup_tables_risk_has_only_reasons_of_time(planted_model):
    batches = Monitor(planted_model, clock="events", baseline=True).follow(EVENTS)
    factors = [each for batch in batches for alert in batch.alerts for each in alert.factors]
    assert {each.kind for each in factors} >= {"silence", "wait"}
    assert not {each.name for each in factors} & {"product", planted.SLOW_DESK}


def explain(model, steps, hours_quiet=0, rules=None, deadline=None):
    """`steps` has each one's hours after midnight on a Monday."""
    monitor, cases = Monitor(model, rules), {}
    attributes = {"team": "Accounts", "priority": "normal"}
    monitor.advance(
        [
            Event("c", name, BEGINS + hours * HOUR, deadline=deadline, attributes=attributes)
            for name, hours in steps
        ],
        cases,
    )
    cases["c"].scored_at += hours_quiet * HOUR
    (explanation,) = monitor.explain(monitor.assess(monitor.last_snapshots(cases)), np.array([0]))
    return {each.kind: each for each in explanation.factors}


def test_a_wait_is_a_reason_only_as_far_as_the_clock_counted_it(desk_model):
    def share(middle, start, hours):
        steps = [("Open", 0), ("Triage", 0.3), ("Assign", 0.6), ("Investigate", 0.8), (middle, 0.9)]
        steps = [(name, start + at) for name, at in [*steps, ("Investigate", hours)]]
        wait = explain(desk_model, steps).get("wait")
        return wait.share if wait else 0

    assert share("Escalate", start=9, hours=30) > 0.4
    assert share(WAIT, start=9, hours=30) < 0.15
    assert share("Escalate", start=4 * 24 + 16, hours=64.5) < 0.15, "over a weekend"


def test_a_tight_deadline_is_a_reason_and_a_generous_one_leaves_none(model):
    steps = [("Open", 9), ("Triage", 9.3), ("Assign", 10)]
    (tight, *_) = explain(model, steps, deadline=BEGINS + 21 * HOUR).values()
    assert tight.text == "allowed 12 hours; half of the cases are allowed 6 days or more"
    assert not explain(model, steps, hours_quiet=30, deadline=BEGINS + 300 * DAY)
