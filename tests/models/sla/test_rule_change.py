"""Rules that change under open cases, and the rules that a registry remembers."""

from dataclasses import replace
from datetime import timedelta

import pytest

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS
from forecase.times import DAY, HOUR
from tests.support.desk import WAIT, desk_events

MONDAY = BEGINS + 9 * HOUR
RULES = Rules(deadline="20h", pause_activity=(WAIT,))


def ticket(*names):
    attributes = {"tier": "gold"}
    return [Event("c", e, MONDAY + at * HOUR, attributes=attributes) for at, e in enumerate(names)]


def changed(model, events, before, after, hours):
    """What the first look at a case gives, under new rules."""
    cases, monitor = {}, Monitor(model, after)
    Monitor(model, before).advance(events, cases, [each.time for each in events])
    return monitor.check(cases, MONDAY + hours * HOUR), cases["c"], monitor


@pytest.mark.parametrize(
    ("change", "due"),
    [
        ({"deadline": "30h"}, 31),
        ({"working_hours": ("Mon-Fri 09:00-17:00",)}, 2 * 24 + 5),
        ({"pause_activity": ("Triage", WAIT)}, 22),
        ({"pause_activity": ("",)}, 20),
    ],
)
def test_a_new_rule_reaches_an_open_case_at_once_and_counts_from_its_start(model, change, due):
    events = ticket("Open", "Triage", WAIT, "Investigate")
    result, case, _ = changed(model, events, RULES, replace(RULES, **change), hours=3.01)
    (made,) = result.predictions
    assert (made.deadline.timestamp() - MONDAY) / HOUR == due
    assert not case.needs_seeding


def test_a_longer_time_takes_back_a_miss_but_changes_no_result(model):
    short, events = Rules(deadline="1h"), ticket("Open", "Triage", "Assign")
    assert [e.kind for e in changed(model, events, short, Rules(deadline="90d"), 3)[0].alerts] == [
        "recovered"
    ]
    events[-1].end = True
    _, case, monitor = changed(model, events, short, Rules(deadline="90d"), 3)
    later = monitor.advance([Event("c", "Survey", MONDAY + DAY)], {"c": case}, [MONDAY + DAY])
    assert (later.alerts, later.predictions[0].deadline_risk) == ([], 1)


@pytest.mark.parametrize("later_events", [0, 30])
def test_a_new_end_closes_the_cases_that_had_reached_it(model, later_events):
    events = ticket("Open", "Triage", "Resolve", *["Note"] * later_events)
    before = Rules(deadline="40h", threshold=1)
    result, case, _ = changed(model, events, before, replace(before, end_activity=("Resolve",)), 99)
    assert [(each.trigger, each.deadline_risk) for each in result.predictions] == [("closed", 0)]
    assert (result.alerts, case.due, case.ended_at) == ([], None, MONDAY + 2 * HOUR)


@pytest.mark.parametrize(
    ("change", "events"),
    [
        ({"sla_by": "tier", "sla": ("gold=200h",)}, ticket("Open", "Triage")),
        ({"pause_activity": ("Assign",)}, ticket("Open", *["Assign"] * 9, *["Note"] * 12)),
    ],
)
def test_a_case_that_lacks_what_a_new_rule_needs_raises_no_alert_until_it_is_seeded(
    model, change, events
):
    before = Rules(deadline="25h", threshold=1)
    result, case, monitor = changed(model, events, before, replace(before, **change), hours=30)
    assert (result.alerts, case.needs_seeding) == ([], True)
    monitor.adopt([(events, MONDAY + 30 * HOUR)], {"c": case})
    assert (case.status, case.needs_seeding) == ("fine", False)
    alerts = monitor.check({"c": case}, MONDAY + 300 * HOUR).alerts
    assert [(each.deadline.timestamp() - MONDAY) / HOUR for each in alerts] in ([200], [34])


def test_an_end_that_the_model_was_not_trained_with_gives_true_risks(model):
    events = desk_events(400, seed=2)
    rules = Rules(deadline="3d", end_activity=("Triage",))
    made = Monitor(model, rules).advance(events, {}).predictions
    opening = [each for each in made if each.position == 1]
    assert sum(each.deadline_risk for each in opening) / len(opening) < 0.05
    assert max(each.remaining_seconds.p10 for each in opening) < 3 * DAY
    assert sorted(each.remaining_seconds.p50 for each in opening)[200] < HOUR


def test_an_end_that_the_model_cannot_see_past_is_refused(desk_model):
    with pytest.raises(ForecaseError, match=r"'Close' as an end.*train again"):
        Monitor(desk_model, Rules(end_activity=("Archive",)))


def test_rules_are_cleared_by_an_empty_value_and_do_not_roll_back(registry, model):
    def version(name, days, **rules):
        trained_at = model.card.trained_at + timedelta(days)
        return model.amended(version=name, trained_at=trained_at, recipe=Recipe(Rules(**rules)))

    registry.add(version("second", 1, deadline="3d", threshold=0.5))
    registry.add(version("trial", 2, deadline="1h"))
    assert registry.rules().deadline is None, "a version that is only stored changes nothing"
    registry.use("second")
    registry.use(model.card.version)
    rolled_back = registry.load()
    assert (rolled_back.card.version, rolled_back.rules.deadline) == (model.card.version, "3d")
    assert registry.load("trial").rules.deadline == "1h"
    assert Monitor(rolled_back, Rules(deadline="")).rules == Rules(threshold=0.5)
