"""What the monitor makes of the notices and marks that `sync` sends."""

import pytest
from msgspec.structs import replace

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.events.synced import BACK, GONE, LAST, MORE, SYNCED
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS
from forecase.times import DAY, HOUR

RULES = Rules(deadline="30d", target=("fix.allowed=30d", "reply.stop=Triage", "reply.allowed=1d"))
TICKET = [Event("c", "Open", BEGINS), Event("c", "Triage", BEGINS + HOUR)]
GOES, RETURNS = (Event("c", name, BEGINS + HOUR) for name in (GONE, BACK))


def test_a_gone_case_is_closed_with_no_result_no_alert_and_no_score(model):
    monitor, cases = Monitor(model, RULES, "events"), {}
    monitor.advance(TICKET, cases)
    result = monitor.advance([GOES, GOES, replace(GOES, case_id="never seen")], cases)
    (closed,) = result.predictions
    assert (closed.trigger, closed.gone, closed.position) == ("closed", True, 2)
    assert [each.status for each in closed.targets.values()] == ["cancelled", "met"]
    assert (result.alerts, result.errors, list(cases)) == ([], {}, ["c"])
    assert monitor.check(cases, BEGINS + 99 * DAY).predictions == []


@pytest.mark.parametrize("event", [RETURNS, Event("c", "Assign", BEGINS + DAY)])
def test_a_case_that_returns_is_open_and_its_clock_has_run_on(model, event):
    monitor, cases = Monitor(model, RULES, "events"), {}
    monitor.advance([*TICKET, GOES, event], cases)
    missed = [a for a in monitor.check(cases, BEGINS + 31 * DAY).alerts if a.kind == "missed"]
    assert [(each.target, each.deadline.timestamp(), each.gone) for each in missed] == [
        (name, BEGINS + 30 * DAY, False) for name in ("default", "fix")
    ]


def synced(*events):
    """One case's events, as one run of `sync` marks them."""
    marks = [MORE] * (len(events) - 1) + [LAST]
    return [replace(e, attributes={SYNCED: x}) for e, x in zip(events, marks, strict=True)]


def kinds(result):
    return [each.kind for each in result.alerts]


def test_an_old_open_case_is_watched_once_all_of_its_export_has_come(model):
    monitor, cases, now = Monitor(model, Rules(deadline="2h")), {}, BEGINS + 99 * DAY
    more, last = synced(*TICKET)
    monitor.advance([more], cases, [now])
    assert not cases["c"].live
    monitor.advance([last], cases, [now])
    assert kinds(monitor.check(cases, now, now))[-1] == "missed"

    cases, now = {}, BEGINS + DAY
    monitor.advance([more], cases, [now])
    assert cases["c"].live
    assert monitor.check(cases, now + DAY, exported_until=now - 1).predictions == []


@pytest.mark.parametrize("clock", ["wall", "events"])
@pytest.mark.parametrize("is_resolved", [True, False])
def test_no_time_passes_for_a_synced_case_but_with_an_export(model, clock, is_resolved):
    monitor, cases = Monitor(model, Rules(deadline="2h", threshold=1), clock), {}
    first, second = BEGINS + 1.5 * HOUR, BEGINS + DAY
    monitor.advance(synced(*TICKET), cases, [first] * 2)
    assert monitor.check(cases, second).predictions == []
    checks = monitor.check(cases, second, first).predictions
    assert BEGINS + HOUR < checks[-1].as_of.timestamp() <= first
    assert monitor.check(cases, second, first).predictions == []
    assert cases["c"].status != "overdue"

    resolved = synced(Event("c", "Close", BEGINS + 1.9 * HOUR, end=True))
    result = monitor.advance(resolved * is_resolved, cases, [second], True, second, second)
    assert kinds(result).count("missed") == (not is_resolved)


def test_a_live_event_puts_a_case_on_the_wall_clock(model):
    monitor, cases = Monitor(model, Rules(deadline="2h")), {}
    monitor.advance([*synced(TICKET[0]), TICKET[1]], cases, [BEGINS + HOUR] * 2)
    assert kinds(monitor.check(cases, BEGINS + 3 * HOUR))[-1] == "missed"


@pytest.mark.parametrize(("hours", "expected"), [(1.9, []), (3, ["missed"])])
def test_a_warning_that_its_own_export_has_overtaken_is_not_raised(model, hours, expected):
    ticket = [*TICKET, Event("c", "Close", BEGINS + hours * HOUR, end=True)]
    monitor, received = Monitor(model, Rules(deadline="2h")), [BEGINS + DAY] * 3
    assert kinds(monitor.advance(ticket, {}, received))[0] == "at_risk"
    assert kinds(monitor.advance(synced(*ticket), {}, received)) == expected


def test_new_rules_and_a_seed_apply_as_of_the_last_export(model):
    cases, exported, now = {}, BEGINS + 3 * HOUR, BEGINS + 9 * DAY
    Monitor(model, Rules(deadline="5d")).advance(
        synced(*TICKET), cases, [now] * 2, True, now, exported
    )
    monitor = Monitor(model, Rules(deadline="4d"))
    monitor.adopt([(TICKET, now)], cases)
    assert "missed" not in kinds(monitor.check(cases, now, exported))
    assert cases["c"].status != "overdue"
    assert kinds(Monitor(model, Rules(deadline="30m")).check(cases, now, exported)) == ["missed"]
