"""Silence checks, closing and alerts."""

from itertools import pairwise

import numpy as np
import pytest

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.models.monitor.monitor import Monitor
from forecase.models.sla.status import BY_RISK, STATUSES, alert_levels
from forecase.simulation import BEGINS, simulate
from forecase.times import DAY, HOUR, WEEK

MONDAY = BEGINS + 9 * HOUR


def ticket(*activities, deadline=MONDAY + 6 * DAY):
    labels = {"team": "Network", "priority": "normal"}
    return [
        Event("c", name, MONDAY + at * HOUR, deadline=deadline, attributes=labels)
        for at, name in enumerate(activities)
    ]


def left_alone(model, events, days, rules=None):
    monitor, cases = Monitor(model, rules, "events"), {}
    monitor.advance(events, cases)
    return monitor.check(cases, MONDAY + days * DAY), cases["c"], monitor


def test_a_silent_case_goes_at_risk_and_then_misses(model):
    outcome, case, _ = left_alone(model, ticket("Open", "Triage", "Assign"), days=30)
    at_risk, missed = outcome.alerts
    assert (at_risk.kind, missed.kind, missed.labels) == ("at_risk", "missed", {"team": "Network"})
    assert at_risk.as_of < missed.as_of == missed.deadline
    assert at_risk.factors[0].kind == missed.factors[0].kind == "silence"
    assert missed.reasons[1].startswith("quiet for 6 days after Assign; half of the cases move")
    assert case.due is not None, "it is stalled, and stays open"
    assert 20 <= len(outcome.predictions) <= 25


def test_a_new_deadline_or_an_end_in_time_recovers(model):
    for event in (
        Event("c", "Investigate", MONDAY + 5.95 * DAY, deadline=MONDAY + 60 * DAY),
        Event("c", "Close", MONDAY + 5.95 * DAY, end=True),
    ):
        _, case, monitor = left_alone(model, ticket("Open", "Triage", "Assign"), days=7)
        assert [each.kind for each in monitor.advance([event], {"c": case}).alerts] == ["recovered"]


def test_a_late_event_does_not_take_back_a_miss(model):
    _, case, monitor = left_alone(model, ticket("Open", "Triage"), days=7)
    result = monitor.advance([Event("c", "Resolve", MONDAY + 3 * HOUR)], {"c": case})
    assert result.alerts == []
    assert (case.status, case.risk, result.predictions[0].deadline_risk) == ("overdue", 1, 1)


def test_risk_that_wavers_around_the_threshold_does_not_flap():
    risk = np.array([0.69, 0.7, 0.6, 0.72, 0.5, 0.3, 0.69])
    levels = alert_levels(np.full(risk.shape, BY_RISK), risk, 0.7, np.arange(7) == 0)
    assert [STATUSES[each] for each in levels] == ["fine", *["at_risk"] * 4, "fine", "fine"]


def test_every_late_case_is_missed_once_and_no_alert_repeats(model):
    events = simulate(300, seed=3)
    alerts = [
        each for outcome in Monitor(model, clock="events").follow(events) for each in outcome.alerts
    ]
    late = {key for key, own in by_case(events).items() if own[-1].time > own[0].deadline}
    assert sorted(each.case_id for each in alerts if each.kind == "missed") == sorted(late)
    for own in by_case(alerts).values():
        assert own[0].kind != "recovered"
        assert all(first.kind != second.kind for first, second in pairwise(own))


def test_a_typical_deadline_raises_no_alert(model):
    outcome, case, _ = left_alone(model, ticket("Open", deadline=None), days=90)
    assert (outcome.alerts, case.status) == ([], "overdue")


@pytest.mark.parametrize(("delay", "is_live"), [(60, True), (2 * WEEK, False), (-WEEK - 1, False)])
def test_by_the_wall_clock_only_recent_events_are_followed(model, delay, is_live):
    monitor, cases = Monitor(model), {}
    monitor.advance(ticket("Open"), cases, [MONDAY + delay])
    checks = monitor.check(cases, MONDAY + 20 * DAY).predictions
    assert [each.as_of.timestamp() for each in checks] == [MONDAY + 20 * DAY] * is_live


def test_where_no_end_is_named_closure_is_inferred_and_undone(model_without_named_ends):
    model = model_without_named_ends
    outcome, case, monitor = left_alone(model, ticket("Open", "Triage", "Resolve"), days=300)
    closed = outcome.predictions[-1]
    assert (closed.trigger, closed.inferred, closed.deadline_risk, case.due) == (
        "closed",
        True,
        0,
        None,
    )
    assert closed.as_of > closed.expected_end, "Resolve does not always end a case, so it waited"
    assert outcome.alerts == []

    (reopened,) = monitor.advance(
        [Event("c", "Rework", MONDAY + 301 * DAY)], {"c": case}
    ).predictions
    assert (reopened.position, case.status) == (4, "overdue")

    assert left_alone(model, ticket("Open", "Triage"), days=3_000)[1].due is not None
    named = Rules(end_activity=("Close",))
    assert left_alone(model, ticket("Open", "Triage", "Resolve"), 300, named)[1].due is not None
