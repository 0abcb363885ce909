"""What a case is shown as, with no server."""

from forecase.config.settings import Rules
from forecase.events.event import to_datetime
from forecase.models.monitor.monitor import Monitor
from forecase.stream.page.detail import look_up
from forecase.stream.page.rows import rows_of
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.transaction import CaseTransaction
from forecase.times import DAY
from tests.stream.page.desk import NOW, ticket


def test_a_case_closed_by_its_silence_has_no_forecast(model):
    store, monitor = MemoryStore(), Monitor(model.amended(ends_are_named=False), clock="events")
    transaction = CaseTransaction.begin(store, ["T-1"])
    monitor.advance(ticket("T-1", "Network", 1, ("Open", 2), ("Close", 0)), transaction.cases)
    assert monitor.check(transaction.cases, NOW + 100 * DAY).predictions[-1].inferred
    store.write(transaction.prepare(monitor, DAY))

    detail = look_up(store, monitor, "T-1", NOW + 100 * DAY)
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
