"""What a case is shown as, with no server."""

from forecase.config.settings import Rules
from forecase.events.event import to_datetime
from forecase.models.monitor.monitor import Monitor
from forecase.reporting.desk import Desk
from forecase.reporting.rows import rows_of
from forecase.stream.desk_reader import DeskReader
from forecase.stream.page.detail import look_up
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.transaction import CaseTransaction
from forecase.times import DAY
from tests.stream.page.desk import NOW, ticket
from tests.support.desk import WAIT


def test_a_case_closed_by_its_silence_has_no_forecast(model):
    store, monitor = MemoryStore(), Monitor(model.amended(ends_are_named=False), clock="events")
    transaction = CaseTransaction.begin(store, ["T-1"])
    monitor.advance(ticket("T-1", "Network", 1, ("Open", 2), ("Close", 0)), transaction.cases)
    assert monitor.check(transaction.cases, NOW + 100 * DAY).predictions[-1].inferred
    store.write(transaction.prepare(monitor, DAY))

    detail = look_up(Desk(monitor, DeskReader(store), NOW + 100 * DAY), store, "T-1")
    assert (detail.state, detail.forecast) == ("taken_as_finished", None)
    assert detail.ended == to_datetime(NOW) and detail.reasons[1].startswith("taken as finished")
    # This store has no table of names, so they come from the model.
    assert [each.activity for each in detail.events] == ["Open", "Close"]


def test_a_paused_cases_deadline_moves_on_between_checks(model):
    rules = Rules(deadline="2d", pause_activity=("Wait for customer",))
    monitor, waiting = Monitor(model, rules, "events"), {}
    monitor.advance(ticket("T-1", "Network", None, ("Open", 24), ("Wait for customer", 0)), waiting)
    (row,) = rows_of(monitor, waiting, NOW + 5 * DAY)
    assert (row.paused, row.deadline) == (True, to_datetime(NOW + 6 * DAY))


def test_a_cases_page_marks_what_moved_each_clock_and_speaks_of_the_present(desk_model):
    steps = ["Open", "Triage", WAIT, *["Assign"] * 9, "Investigate", "Assign", "Resolve", "Rework"]
    events = ticket("T-1", "Network", None, *[(each, 5 - at / 4) for at, each in enumerate(steps)])
    for at, event in enumerate(events):
        event.attributes["priority"] = "high" if at >= 13 else "low"
    store, monitor = MemoryStore(), Monitor(desk_model, clock="events")
    transaction = CaseTransaction.begin(store, ["T-1"])
    monitor.advance(events, transaction.cases)
    monitor.check(transaction.cases, NOW + 20 * DAY)
    store.write(transaction.prepare(monitor, DAY))

    detail = look_up(Desk(monitor, DeskReader(store), NOW + 20 * DAY), store, "T-1")
    marks = [
        (event.position, each.kind, each.change)
        for event in detail.milestones + detail.events
        for each in event.effects
        if each.target == "fix"
    ]
    assert marks == [
        (2, "started", None),
        (3, "paused", None),
        (13, "resumed", None),
        (14, "changed", "priority from low to high"),
        (15, "stopped", None),
        (16, "reopened", None),
    ]
    assert detail.rules["fix"]["Allows"] == "6h, as priority is high"
    assert detail.rules["fix"]["Goes on at"] == "Investigate"
    assert detail.checked < to_datetime(NOW + 19 * DAY)
    for text in (detail.reasons[0], detail.targets[detail.target].text):
        days = round((detail.as_of - detail.deadline).total_seconds() / DAY)
        assert f"passed {days} days ago" in text
