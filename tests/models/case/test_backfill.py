"""Seeding, however the export and the topic overlap, and whichever comes first."""

from hypothesis import given
from hypothesis import strategies as st

from forecase.events.event import Event
from forecase.events.overlap import join_logs
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS
from forecase.times import DAY
from tests.support.audit import prefix

ACTIVITIES = ["Open", "Triage", "Assign", "Investigate", "Escalate", "Resolve"]


@st.composite
def overlaps(draw, gaps):
    """A case, where its export ends, where the topic begins, and how far that is read by then."""
    time, events = BEGINS, []
    for at, gap in enumerate(draw(st.lists(st.sampled_from(gaps), min_size=2, max_size=30))):
        events.append(Event("c", ACTIVITIES[at % 6], time := time + gap))
    exported = draw(st.integers(1, len(events)))
    topic_begins = draw(st.integers(0, exported))
    return events, exported, topic_begins, draw(st.integers(topic_begins, len(events)))


@given(overlaps(gaps=[60.0, 3_600.0]), st.integers(1, 2))
def test_no_event_counts_twice(model, overlap, seedings):
    events, exported, topic_begins, read = overlap
    monitor, whole, cases = Monitor(model, baseline=True), {}, {}
    expected = monitor.advance(events, whole).predictions

    monitor.advance(events[topic_begins:read], cases)
    for _ in range(seedings):
        monitor.adopt([(events[:exported], BEGINS)], cases)
    assert monitor.advance(events[read:], cases).predictions == expected[max(read, exported) :]
    assert prefix(cases["c"]) == prefix(whole["c"])


def test_ties_at_the_end_of_the_export_are_counted(model):
    events = [Event("c", "Open", BEGINS), *[Event("c", "Assign", BEGINS + 60)] * 3]
    monitor, cases = Monitor(model), {}
    monitor.adopt([(events[:3], BEGINS)], cases)
    assert monitor.advance(events[:2], cases).predictions == []
    monitor.adopt([(events[:3], BEGINS)], cases)
    assert [each.position for each in monitor.advance(events[2:], cases).predictions] == [4]
    assert join_logs([[*events[1:], Event("d", "Open", BEGINS + 61)], events[:3]])[:-1] == events


def test_an_export_without_fractions_of_a_second_still_matches(model):
    live = [Event("c", "Open", BEGINS + 0.25), Event("c", "Triage", BEGINS + 60.5)]
    exported = [Event("c", each.activity, each.time // 1) for each in live]
    for before, after in ((live, []), ([], live)):
        monitor, cases = Monitor(model), {}
        monitor.advance(before, cases)
        monitor.adopt([(exported, BEGINS)], cases)
        monitor.advance(after, cases)
        assert cases["c"].position == 2


def test_a_case_that_was_already_late_is_counted_but_not_alerted(model):
    monitor, cases = Monitor(model), {}
    monitor.adopt([([Event("c", "Open", BEGINS, deadline=BEGINS + DAY)], BEGINS + 50 * DAY)], cases)
    assert cases["c"].status == "overdue"
    later = monitor.check(cases, BEGINS + 500 * DAY)
    assert (len(later.predictions), later.alerts) == (1, [])


def test_a_seeded_case_recovers_only_from_an_alert_that_was_raised(model):
    def kinds(activity, days):
        event = Event("c", activity, BEGINS + 2 * DAY, deadline=BEGINS + days * DAY)
        return [each.kind for each in monitor.advance([event], cases).alerts]

    monitor, cases = Monitor(model), {}
    monitor.adopt([([Event("c", "Open", BEGINS, deadline=BEGINS + DAY)], BEGINS + 2 * DAY)], cases)
    assert kinds("Triage", 500) == []
    assert kinds("Assign", 1) == ["missed"]
    assert kinds("Investigate", 500) == ["recovered"]
