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
        monitor.adopt([(events[:exported], events[exported - 1].time)], cases)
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


LATE = Event("c", "Open", BEGINS, deadline=BEGINS + DAY)


def test_a_case_that_was_already_late_is_alerted_once_at_its_first_check(model):
    monitor, cases = Monitor(model), {}
    monitor.adopt([([LATE], BEGINS + 50 * DAY)], cases)
    assert (cases["c"].status, cases["c"].due) == ("overdue", BEGINS + 50 * DAY)
    assert [each.kind for each in monitor.check(cases, BEGINS + 50 * DAY + 1).alerts] == ["missed"]
    assert monitor.check(cases, BEGINS + 500 * DAY).alerts == []


def test_a_case_that_ended_in_time_after_the_export_raises_no_alert(model):
    monitor, cases = Monitor(model), {}
    monitor.adopt([([LATE], BEGINS + 50 * DAY)], cases)
    waiting = [Event("c", "Resolve", BEGINS + 60), Event("c", "Close", BEGINS + 120, end=True)]
    assert monitor.advance(waiting, cases, now=BEGINS + 51 * DAY).alerts == []


def test_a_result_from_before_the_export_is_no_news(model):
    monitor, cases = Monitor(model), {}
    monitor.adopt([([LATE, Event("c", "Close", BEGINS + 2 * DAY, end=True)], BEGINS)], cases)
    assert monitor.advance([Event("c", "Survey", BEGINS + 3 * DAY)], cases).alerts == []
