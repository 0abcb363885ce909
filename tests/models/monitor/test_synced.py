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


def test_an_old_open_case_is_watched_once_all_of_its_export_has_come(model):
    monitor, cases, now = Monitor(model, Rules(deadline="2h")), {}, BEGINS + 99 * DAY
    more, last = (
        replace(e, attributes={SYNCED: x}) for e, x in zip(TICKET, (MORE, LAST), strict=True)
    )
    monitor.advance([more], cases, [now])
    assert not cases["c"].live
    monitor.advance([last], cases, [now])
    assert [each.kind for each in monitor.check(cases, now).alerts][-1] == "missed"

    cases, now = {}, BEGINS + DAY
    monitor.advance([more], cases, [now])
    assert cases["c"].live
    assert monitor.check(cases, now + 60).predictions == []


def test_a_miss_between_two_exports_is_taken_back(model):
    monitor, cases = Monitor(model, Rules(deadline="2h")), {}
    monitor.advance(TICKET, cases, [BEGINS + HOUR] * 2)
    assert monitor.check(cases, BEGINS + 3 * HOUR).alerts[-1].kind == "missed"
    resolved = Event("c", "Close", BEGINS + 1.5 * HOUR, end=True, attributes={SYNCED: LAST})
    result = monitor.advance([resolved], cases, [BEGINS + DAY])
    assert [each.kind for each in result.alerts] == ["recovered"]
    assert result.predictions[-1].deadline_risk == 0
