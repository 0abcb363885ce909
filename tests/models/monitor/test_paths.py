from itertools import pairwise

import pytest

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS, FLOW
from forecase.times import HOUR
from tests.support.desk import working_hours

TICKETS = {
    "new": ["Open"],
    "escalated": ["Open", "Triage", "Assign", "Investigate", "Escalate", "Order part"],
    "done": ["Open", "Triage", "Resolve", "Close"],
}


def paths(model, names=tuple(TICKETS), rules=None):
    monitor, cases = Monitor(model, rules), {}
    attributes = {"team": "Network", "priority": "normal"}
    events = [
        Event(name, step, BEGINS + (9 + at) * HOUR, end=step == "Close", attributes=attributes)
        for name in names
        for at, step in enumerate(TICKETS[name])
    ]
    last = {each.case_id: each for each in monitor.advance(events, cases).predictions}
    snapshots = monitor.last_snapshots(cases)
    return dict(zip(cases, monitor.likely_paths(snapshots), strict=True)), last


def test_a_path_follows_the_process_to_its_end(model):
    found, last = paths(model)
    assert [each.activity for each in found["escalated"]] == ["Resolve", "Close"]
    assert found["done"] == []
    steps = ["Open", *(each.activity for each in found["new"])]
    assert steps[:4] == ["Open", "Triage", "Assign", "Investigate"] and steps[-1] == "Close"
    assert all(after in [each[0] for each in FLOW[before]] for before, after in pairwise(steps))
    chances = {each.activity: each.probability for each in reversed(found["new"])}
    assert chances["Assign"] == pytest.approx(0.85, abs=0.1) and chances["Close"] == 1
    times = [last["new"].as_of, *(each.time for each in found["new"])]
    assert times == sorted(times) and times[-1] == last["new"].expected_end
    assert (times[1] - times[0]).total_seconds() == last["new"].next_event_seconds.p50


def test_a_path_depends_on_its_own_case_alone(model):
    assert paths(model, ["escalated"])[0]["escalated"] == paths(model)[0]["escalated"]


def test_it_stops_at_an_end_that_is_named_later(model):
    found, _ = paths(model, rules=Rules(end_activity=("Resolve",)))
    assert found["new"][-1].activity == "Resolve"


def test_its_steps_fall_in_working_hours(desk_model):
    for step in paths(desk_model)[0]["new"]:
        assert working_hours(step.time.timestamp() + 1) > working_hours(step.time.timestamp() - 1)
