"""Deadlines worked out here by the calendar. Berlin's clocks go forward on 29 March 2026."""

from dataclasses import replace
from datetime import datetime
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.monitor.monitor import Monitor

BERLIN = ZoneInfo("Europe/Berlin")
RULES = Rules(
    deadline="2d",
    sla_by="priority",
    sla=("1=4h", "3=5d"),
    working_hours=("Mon-Fri 09:00-17:00",),
    sla_timezone="Europe/Berlin",
    holidays="DE",
    pause_activity=("Wait for customer",),
)


def at(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=BERLIN).timestamp()


def event(when, activity="Open", priority=None):
    return Event("c", activity, at(when), attributes={"priority": priority})


def deadlines(model, events, rules=RULES):
    made = Monitor(model, rules).advance(events, {}).predictions
    assert {each.deadline_source for each in made} == {"sla"}
    return [f"{each.deadline.astimezone(BERLIN):%m-%d %H:%M}" for each in made]


@pytest.mark.parametrize(
    ("opened", "priority", "due"),
    [
        pytest.param("03-06 16:00", 1, "03-09 12:00", id="Friday afternoon"),
        pytest.param("03-06 20:00", 1, "03-09 13:00", id="Friday evening"),
        pytest.param("03-02 10:00", 3, "03-09 10:00", id="five working days"),
        pytest.param("03-02 10:00", 2, "03-04 10:00", id="the default"),
        pytest.param("04-02 15:00", "1", "04-07 11:00", id="Easter"),
        pytest.param("03-27 15:00", 1, "03-30 11:00", id="over the change of clocks"),
    ],
)
def test_working_time(model, opened, priority, due):
    assert deadlines(model, [event(opened, priority=priority)]) == [due]


def test_the_night_of_the_change_is_an_hour_short(model):
    rules = replace(RULES, working_hours=("Sat-Sun 00:00-24:00",))
    assert deadlines(model, [event("03-28 23:00", priority=1)], rules) == ["03-29 04:00"]


def test_a_change_of_priority_moves_the_deadline(model):
    events = [
        event("03-02 09:00", priority=3),
        event("03-02 10:00", "Triage"),
        event("03-02 11:00", "Escalate", 1),
    ]
    assert deadlines(model, events) == ["03-06 17:00", "03-06 17:00", "03-02 13:00"]


PAUSED = [
    event("03-02 09:00", priority=1),
    event("03-02 10:00", "Wait for customer"),
    event("03-04 14:00", "Investigate"),
    event("03-04 15:00", "Escalate"),
]


def test_a_pause_stops_the_clock_in_whatever_order_its_events_come(model):
    assert deadlines(model, PAUSED) == ["03-02 13:00", "03-02 13:00", "03-04 17:00", "03-04 17:00"]
    for events in permutations(PAUSED):
        assert Monitor(model, RULES).advance(events, {}).predictions[-1].deadline.timestamp() == at(
            "03-04 17:00"
        )


@pytest.mark.parametrize("sent_deadline", [None, at("03-02 13:00")])
def test_a_paused_case_is_never_missed(model, sent_deadline):
    monitor, cases = Monitor(model, RULES, "events"), {}
    opened = Event("c", "Open", PAUSED[0].time, deadline=sent_deadline, attributes={"priority": 1})
    alerts = monitor.advance([opened, PAUSED[1]], cases).alerts
    alerts += monitor.check(cases, at("06-01 09:00")).alerts
    assert "missed" not in [each.kind for each in alerts]
    alerts = monitor.advance([event("06-01 09:00", "Investigate")], cases).alerts
    alerts += monitor.check(cases, at("06-01 12:01")).alerts
    assert alerts[-1].kind == "missed"


def test_half_a_rule_is_refused(model):
    with pytest.raises(ForecaseError, match="--sla-by"):
        Monitor(model, Rules(sla=("1=4h",)))
