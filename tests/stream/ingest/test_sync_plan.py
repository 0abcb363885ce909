"""What `sync` decides to publish, with a list in place of the topic."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.sla.targets import Sla
from forecase.stream.ingest.sync_plan import ExportTerms, plan_sync
from forecase.stream.ingest.sync_state import SYNC_FORMAT, SyncState

SLA = Sla(Rules(end_activity=("Close",), reopen_activity=("Reopen",)))
NOW = 10_000


def new_state():
    return SyncState(SYNC_FORMAT, "desk.events")


def sync(state, export, open_only=False, may_close=0, crash_after=None, at=None):
    export = sorted(export, key=lambda event: event.time)
    plan = plan_sync(state, export, NOW, ExportTerms(60, open_only, may_close, at))
    notice = [plan.export.notice()] if plan.export else []
    state.note([*plan.messages, *notice][:crash_after], SLA)
    return plan


def facts(events):
    return Counter((each.case_id, each.activity, each.time) for each in events)


def opened(*cases):
    return [Event(str(each), "Open", float(each)) for each in cases]


def ids(events):
    return {int(each.case_id) for each in events}


events = st.builds(Event, st.sampled_from("ab"), st.sampled_from("XY"), st.integers(0, 6))
windows = st.tuples(st.integers(0, 6), st.integers(0, 6), st.none() | st.integers(0, 5))


@given(st.lists(events, max_size=25), st.lists(windows, max_size=6))
def test_each_event_is_published_once_through_any_overlaps_orders_and_crashes(log, exports):
    state, published = new_state(), []
    for first, last, crash_after in [*exports, (0, 6, None)]:
        export = [each for each in log if first <= each.time <= last]
        published += sync(state, export, crash_after=crash_after).events[:crash_after]
    assert facts(published) == facts(log)
    assert len({(each.case_id, each.event_id) for each in published}) == len(log)


def test_an_export_to_the_second_repeats_no_live_event_and_the_future_waits():
    state = new_state()
    state.note([Event("1", "Open", 1.25)], SLA)
    plan = sync(state, opened(1, 2, 2 * NOW))
    assert (ids(plan.events), plan.sent_before, plan.in_the_future) == ({2}, 1, 1)


def test_only_open_cases_go_and_they_may_come_back():
    state = new_state()
    ends = [Event(each, "Close", 5.0) for each in "12"]
    sync(state, [*opened(1, 2, 3, 4), *ends, Event("2", "Reopen", 6.0)])
    assert ids(sync(state, opened(4, 7), open_only=True).gone) == {2, 3}
    assert sync(state, opened(4, 7), open_only=True).messages == []
    stale = sync(state, opened(3, 4), open_only=True)
    assert (stale.messages, stale.newer_cases) == ([], 1)
    assert ids(sync(state, opened(3, 4, 7), open_only=True).back) == {3}
    assert {name for name, case in state.cases.items() if case.is_open} == {"3", "4", "7"}


def test_only_a_newer_export_that_was_sent_whole_moves_the_time():
    state = new_state()
    assert sync(state, opened(1, 5), crash_after=2).export == (5, NOW + 60)
    assert sync(state, opened(1, 5, 2 * NOW)).export == (5, NOW + 60)
    assert sync(state, opened(1, 5)).export is sync(state, opened(3)).export is None
    assert sync(state, opened(1, 5), at=900).export == (900, NOW + 60)
    for wrong in (400, 2 * NOW):
        with pytest.raises(ForecaseError, match="not between"):
            sync(state, opened(1_000), at=wrong)
    (gone,) = sync(state, opened(3, 5), open_only=True, at=950).gone
    assert (gone.case_id, gone.time) == ("1", 900)


def test_a_truncated_export_closes_nothing_but_a_busy_day_does():
    state = new_state()
    sync(state, opened(*range(20)), open_only=True)
    with pytest.raises(ForecaseError, match=r"3 cases where 20 were open.*--may-close 18"):
        sync(state, opened(0, 1, 20), open_only=True)
    assert len(sync(state, opened(*range(20, 40)), open_only=True).gone) == 20
    assert len(sync(state, opened(40), open_only=True, may_close=20).gone) == 20


def test_the_state_is_bounded_and_what_it_forgot_is_not_published_again(tmp_path):
    state, path = new_state(), tmp_path / "desk.sync"
    for day in range(100):
        sync(state, opened(0, day + 1))
        state.forget({"0", str(day + 1)}, before=day - 8, keeps_open=False)
    state.save(path)
    state = SyncState.load(path, "desk.events")
    assert len(state.cases) == 11
    assert ids(sync(state, opened(*range(102))).events) == {101}

    with pytest.raises(ForecaseError, match=r"belongs to desk\.events"):
        SyncState.load(path, "other.events")
    SyncState(SYNC_FORMAT + 1, "desk.events").save(path)
    with pytest.raises(ForecaseError, match="Upgrade forecase"):
        SyncState.load(path, "desk.events")
    path.write_text("case,activity")
    with pytest.raises(ForecaseError, match="no sync state"):
        SyncState.load(path, "desk.events")
