import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecase.config.settings import Rules
from forecase.config.targets import MAX_ATTRIBUTES
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.case.layout import MAX_TOTALS, RECENT_EVENTS
from forecase.models.case.state import encode_case
from forecase.models.case.update import CaseUpdater, without_repeats
from tests.support.audit import prefix


def case_of(events, rules=Rules(), attributes=()):
    CaseUpdater(rules, attributes).apply_all(events, cases := {})
    return cases["c"]


def times(case):
    return case.list("recent")["time"].tolist()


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
    assert after.list("recent").tolist() == before.list("recent").tolist()
    assert (after.position, after.list("totals").tolist()[0][1:]) == (31, (31, 39.0))


def test_an_event_id_repeats_only_within_the_last_events():
    first = Event("c", "A", 0.0, event_id="x")
    others = [Event("c", "B", 1.0)] * RECENT_EVENTS
    assert without_repeats([first, *others[1:], first]) == [first, *others[1:]]
    assert without_repeats([first, *others, first]) == [first, *others, first]


def test_state_stops_growing():
    case = case_of(Event("c", f"A{at}", float(at), "r", event_id=str(at)) for at in range(100_000))
    assert case.position == 100_000
    assert len(case.list("totals")) == MAX_TOTALS
    assert len(encode_case(case)) < 1_200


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
    assert case.list("recent") == case_of([Event("c", "A", 1.0)]).list("recent")


def test_more_attributes_than_a_case_keeps_are_refused():
    names = [f"a{at}" for at in range(MAX_ATTRIBUTES + 1)]
    event = Event("c", "A", 1.0, attributes={name: name.upper() for name in names})
    assert len(case_of([event], attributes=names[1:]).attributes) == MAX_ATTRIBUTES
    with pytest.raises(ForecaseError, match="name 101 attributes"):
        case_of([event], attributes=names)


@pytest.mark.parametrize(
    "damage", [lambda record: record[:-1], lambda record: b"\x7f" + record[1:]]
)
def test_a_damaged_record_is_not_read(damage):
    case = case_of([Event("c", "A", 1.0)])
    case.record = damage(case.record)
    with pytest.raises(ValueError, match="damaged"):
        CaseUpdater(Rules()).apply([Event("c", "B", 2.0)], {"c": case})
