import msgspec
from hypothesis import given
from hypothesis import strategies as st

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.models.case.state import MAX_TOTALS, RECENT, RECENT_EVENTS, TOTAL, Case
from forecase.models.case.update import CaseUpdater
from tests.support.audit import prefix


def case_of(events, rules=Rules(), attributes=()):
    case, updater = Case(), CaseUpdater(rules, attributes)
    for event in events:
        updater.apply(case, event)
    return case


def times(case):
    return [time for time, _, _ in RECENT.iter_unpack(case.recent)]


@given(st.data(), st.lists(st.sampled_from("ABC"), min_size=1, max_size=30))
def test_the_order_of_arrival_does_not_change_the_prefix(data, activities):
    events = [Event("c", name, float(at), f"r{at}") for at, name in enumerate(activities)]
    assert prefix(case_of(data.draw(st.permutations(events)))) == prefix(case_of(events))


def test_tied_times_keep_their_order_of_arrival():
    case = case_of([Event("c", "A", 1.0), Event("c", "B", 2.0), Event("c", "C", 2.0)])
    assert (case.activity, times(case)) == ("C", [1.0, 2.0, 2.0])


def test_an_event_older_than_the_window_changes_only_the_totals():
    events = [Event("c", "A", float(at)) for at in range(10, 40)]
    before, after = case_of(events), case_of([*events, Event("c", "A", 11.5)])
    assert after.recent == before.recent
    assert (after.position, next(TOTAL.iter_unpack(after.totals))[1:]) == (31, (31, 39.0))


def test_an_event_id_repeats_only_within_the_last_events():
    first = Event("c", "A", 0.0, event_id="x")
    others = [Event("c", "B", 1.0)] * RECENT_EVENTS
    assert case_of([first, *others[1:]]).is_repeat(first)
    assert not case_of([first, *others]).is_repeat(first)
    assert not case_of([first, *others[1:]]).is_repeat(others[0])


def test_state_stops_growing():
    case = case_of(Event("c", f"A{at}", float(at), "r", event_id=str(at)) for at in range(100_000))
    assert case.position == 100_000
    assert len(case.totals) == MAX_TOTALS * TOTAL.size
    assert len(msgspec.msgpack.encode(case)) < 1_200


def test_a_late_event_does_not_replace_a_newer_deadline_or_label():
    newer = Event("c", "B", 5.0, deadline=50.0, attributes={"team": "new"})
    older = Event("c", "A", 1.0, deadline=10.0, attributes={"team": "old", "tier": 3})
    case = case_of([newer, older], Rules(label=("team", "tier")))
    assert (case.sent_deadline, case.attributes) == (50.0, {"team": "new", "tier": "3"})


def test_only_a_reopening_activity_restarts_an_ended_case():
    rules = Rules(end_activity=("Done+complete",), reopen_activity=("Back",))
    events = [
        Event("c", "Done", 1.0, lifecycle="start"),
        Event("c", "Done", 2.0, lifecycle="complete"),
        Event("c", "File", 3.0),
        Event("c", "Back", 4.0, lifecycle="complete"),
        Event("c", "Other", 5.0, end=True),
    ]
    assert [case_of(events[: n + 1], rules).ended_at for n in range(5)] == [None, 2, 2, None, 5]


def test_nothing_unused_is_kept():
    event = Event("c", "A", 1.0, "ann", attributes={"team": "x", "diagnosis": "private"})
    case = case_of([event], Rules(label=("team",), no_resources=True))
    assert (case.attributes, case.resource) == ({"team": "x"}, "")
    assert case.recent == case_of([Event("c", "A", 1.0)]).recent
