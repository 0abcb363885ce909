"""Which cases are watched, and events whose times cannot be right."""

import pytest

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS, simulate
from forecase.times import DAY, HOUR, MINUTE
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig

NOW = BEGINS + 100 * DAY
YEAR = 365 * DAY


def stream(monitor, *timed, cases=None):
    """Each is an activity, its time and its record's time, both from `NOW`."""
    cases = {} if cases is None else cases
    events = [Event("c", name, NOW + at) for name, at, _ in timed]
    return monitor.advance(events, cases, [NOW + sent for _, _, sent in timed]), cases


def missed(monitor, cases, after):
    return [each.kind for each in monitor.check(cases, NOW + after).alerts].count("missed")


@pytest.fixture
def monitor(model):
    return Monitor(model, Rules(deadline="2d", threshold=1))


def test_a_watched_case_stays_watched_whatever_its_next_events_age(model):
    monitor = Monitor(model, Rules(threshold=1))
    _, cases = stream(monitor, ("Open", -30 * DAY, -30 * DAY), ("Triage", -8 * DAY, 0))
    assert cases["c"].due is not None


@pytest.mark.parametrize(("allowed", "is_watched"), [("30d", True), ("13d", True), ("11d", False)])
def test_an_old_event_is_watched_if_its_deadline_is_ahead_or_just_passed(
    model, allowed, is_watched
):
    monitor = Monitor(model, Rules(deadline=allowed))
    result, cases = stream(monitor, ("Open", -19 * DAY, 0))
    assert (
        sum(e.kind == "missed" for e in result.alerts) + missed(monitor, cases, YEAR) == is_watched
    )


@pytest.mark.parametrize("ahead", [3 * DAY, 70 * YEAR])
@pytest.mark.parametrize("wrong", [0, 1], ids=["first", "second"])
def test_an_event_from_the_future_happened_when_it_was_sent(monitor, ahead, wrong):
    timed = [
        (name, at * HOUR + ahead * (at == wrong), at * HOUR)
        for at, name in enumerate(["Open", "Triage", "Assign"])
    ]
    result, cases = stream(monitor, *timed)
    assert result.alerts == []
    assert result.predictions[-1].as_of.timestamp() == NOW + 2 * HOUR
    assert (missed(monitor, cases, 47 * HOUR), missed(monitor, cases, 50 * HOUR)) == (0, 1)


def test_clocks_may_differ_a_little_and_a_log_in_the_future_is_left_as_it_is(monitor):
    for ahead in (2 * MINUTE, YEAR):
        result, _ = stream(monitor, ("Open", ahead, 0), ("Triage", ahead + 60, 0))
        assert [each.as_of.timestamp() - NOW for each in result.predictions] == [ahead, ahead + 60]


def test_a_seeded_row_from_the_future_hides_no_later_event(monitor):
    cases = {}
    monitor.adopt(
        [([Event("c", "Open", NOW - HOUR), Event("c", "Triage", NOW + YEAR)], NOW)], cases
    )
    result, _ = stream(monitor, ("Assign", -MINUTE, 0), cases=cases)
    assert ([each.position for each in result.predictions], result.alerts) == ([3], [])


def test_a_delayed_event_does_not_move_as_of_back(monitor):
    _, cases = stream(monitor, ("Open", 0, 0))
    (checked,) = monitor.check(cases, NOW + DAY).predictions
    result, _ = stream(monitor, ("Triage", HOUR, DAY + 1), cases=cases)
    assert result.predictions[0].as_of == checked.as_of
    assert result.predictions[0].id != checked.id


@pytest.mark.parametrize("clock", ["wall", "events"])
@pytest.mark.parametrize("follow_up", ["Survey", "Never seen"])
def test_a_follow_up_to_a_forgotten_case_is_not_watched(clock, follow_up):
    events = simulate(60)
    # Now and then a survey is sent early, so the model knows it.
    surveyed = [
        e for at, e in enumerate(events) if e.end or (e.activity == "Assign" and at % 3 == 0)
    ]
    events += [Event(each.case_id, "Survey", each.time + 1) for each in surveyed]
    events.sort(key=lambda each: each.time)
    model = train_model(events, Recipe(), "cpu", config=TrainingConfig(max_rounds=0)).model
    assert "Survey" in model.encoder.vocabulary.names
    monitor = Monitor(model, Rules(deadline="1h"), clock)
    _, cases = stream(monitor, (follow_up, 0, 0))
    assert (cases["c"].due, missed(monitor, cases, YEAR)) == (None, 0)
    stream(monitor, ("Investigate", 60, 60), cases=cases)
    assert missed(monitor, cases, YEAR) == 1
