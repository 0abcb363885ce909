"""Deadlines worked out here by the calendar. Berlin's clocks go forward on 29 March 2026."""

from dataclasses import replace
from datetime import datetime
from itertools import permutations
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.case.table import CaseTable
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.reasons.clock_text import describe_clock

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


def test_a_paused_case_is_never_missed(model):
    monitor, cases, opened = Monitor(model, RULES, "events"), {}, PAUSED[0]
    alerts = monitor.advance([opened, PAUSED[1]], cases).alerts
    alerts += monitor.check(cases, at("06-01 09:00")).alerts
    assert "missed" not in [each.kind for each in alerts]
    alerts = monitor.advance([event("06-01 09:00", "Investigate")], cases).alerts
    alerts += monitor.check(cases, at("06-01 12:01")).alerts
    assert alerts[-1].kind == "missed"


def test_half_a_rule_is_refused(model):
    with pytest.raises(ForecaseError, match="--sla-by"):
        Monitor(model, Rules(sla=("1=4h",)))


def test_a_sent_deadline_passes_in_a_pause_too(model):
    monitor, cases = Monitor(model, RULES, "events"), {}
    monitor.advance(
        [Event("c", "Open", PAUSED[0].time, deadline=at("03-02 13:00")), PAUSED[1]], cases
    )
    assert cases["c"].status == "paused"
    (alert,) = monitor.check(cases, at("03-03 09:00")).alerts
    assert (alert.kind, alert.as_of.timestamp()) == ("missed", at("03-02 13:00"))


def test_a_case_that_paused_after_its_deadline_is_overdue_also_when_seeded(model):
    monitor, cases = Monitor(model, RULES), {}
    monitor.adopt(
        [([PAUSED[0], event("03-02 15:00", "Wait for customer")], at("03-20 09:00"))], cases
    )
    assert (cases["c"].status, cases["c"].risk) == ("overdue", 1)
    (alert,) = monitor.check(cases, at("03-20 09:01")).alerts
    assert (alert.paused, alert.deadline.timestamp()) == (True, at("03-02 13:00"))
    assert (
        alert.reasons[0] == "its deadline passed 18 days ago; 6 of 4 working hours used, 106 paused"
    )


def test_no_time_passes_between_closing_and_opening(model):
    """Its time is used up as the office closes on Friday. On Saturday it can still be met."""
    monitor, cases = Monitor(model, RULES, "events"), {}
    monitor.advance([event("03-06 13:00", priority=1)], cases)
    assert "missed" not in [each.kind for each in monitor.check(cases, at("03-09 08:59")).alerts]
    alerts = monitor.check(cases, at("03-09 09:01")).alerts
    assert [(each.kind, each.deadline.timestamp()) for each in alerts] == [
        ("missed", at("03-06 17:00"))
    ]


@pytest.mark.parametrize(
    ("rules", "events", "due"),
    [
        pytest.param(
            {"end_activity": ("Resolve",), "reopen_activity": ("Rework",)},
            [
                event("03-02 09:00", priority=1),
                event("03-02 11:00", "Resolve"),
                event("03-05 10:00", "Rework"),
            ],
            "03-05 12:00",
            id="time spent resolved does not count",
        ),
        pytest.param(
            {"end_activity": ("Resolve",)},
            [
                event("03-02 09:00", priority=1),
                event("03-03 11:00", "Resolve"),
                event("03-03 12:00", "Close", 3),
            ],
            "03-02 13:00",
            id="the result is fixed when the clock stops",
        ),
        pytest.param(
            {"resume_activity": ("Investigate",)},
            [*PAUSED[:2], event("03-03 10:00", "Escalate"), PAUSED[2]],
            "03-04 17:00",
            id="only a resume ends the pause",
        ),
        pytest.param(
            {"sla": ("Urgent=4h",)},
            [
                event("03-02 09:00", priority=" URGENT"),
                event("03-02 10:00", "Triage", "NULL"),
                event("03-02 11:00", "Assign", "nan"),
            ],
            "03-02 13:00",
            id="letter case, and values that stand for none",
        ),
        pytest.param(
            {"sla_timezone": None, "timezone": "Europe/Berlin"},
            [event("03-02 09:00", priority=1)],
            "03-02 13:00",
            id="working hours follow the only zone that is named",
        ),
        pytest.param(
            {"timezone": "Asia/Tokyo"},
            [event("03-02 09:00", priority=1)],
            "03-02 13:00",
            id="their own zone wins",
        ),
    ],
)
def test_what_a_desk_expects_of_its_clock(model, rules, events, due):
    assert deadlines(model, events, replace(RULES, **rules))[-1] == due


@pytest.mark.parametrize(
    ("allowed", "until", "text"),
    [
        ("8h", "03-03 10:00", "6 of 8 working hours used, 3 paused"),
        ("1d", "03-03 10:00", "6 of 8 working hours used, 3 paused"),
        ("5d", "03-04 12:00", "2 of 5 working days used, 0.3 paused"),
        (
            "1h",
            "03-02 13:10",
            "its deadline passed 10 minutes ago; 70 of 60 working minutes used, 180 paused",
        ),
    ],
)
def test_text_speaks_of_the_time_as_it_was_agreed(model, allowed, until, text):
    monitor, cases = Monitor(model, replace(RULES, deadline=allowed)), {}
    events = [event("03-02 09:00"), event("03-02 09:50", "Wait for customer")]
    monitor.advance([*events, event("03-02 12:50", "Investigate"), event(until, "Escalate")], cases)
    clock = monitor.read_clocks(CaseTable.of(cases.values()), np.array([at(until)])).at(0, 0)
    assert describe_clock(monitor.sla.targets[0], clock, at(until)) == text
