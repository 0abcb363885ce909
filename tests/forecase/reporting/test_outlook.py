"""The outlook, against the rows' own risks and against what then happened."""

import pytest

from forecase.config.settings import LogOptions, Rules
from forecase.models.monitor.monitor import Monitor
from forecase.offline.desk import LogRun, run_log
from forecase.reporting.query import Query
from forecase.times import DAY, HOUR
from tests.stream.page.desk import NOW, ticket
from tests.support.desk import MORNING, WAIT


def test_it_adds_up_the_risks_of_what_is_due_and_holds_what_happened(run, desk_log):
    desk = run.desk()
    outlook, rows = desk.outlook(Query()), desk.page(desk.work_list(Query()))
    targets = [each for row in rows for each in row.targets.values()]
    for own, ends in ((outlook.today, outlook.today_ends), (outlook.week, outlook.week_ends)):
        due = [each for each in targets if each.deadline <= ends]
        running = sum(each.risk for each in due if each.status in ("fine", "at_risk"))
        paused = sum(each.risk for each in due if each.status == "paused")
        assert 0 < running - 0.01 <= own.expected <= running + paused + 0.01
    assert outlook.overdue == sum(each.status == "overdue" for each in targets)
    for groups in (outlook.by_target, *outlook.by_label.values()):
        total = sum(each.week.expected for each in groups.values())
        assert total == pytest.approx(outlook.week.expected, abs=0.03)
    assert desk.outlook(Query({"label.team": "(none)"})).week == outlook.by_label["team"][""].week

    later = run_log(run.monitor, desk_log, LogOptions(), outlook.week_ends, with_alerts=True).alerts
    listed = {(row.case_id, name) for row in rows for name in row.targets}
    missed = [e for e in later if e.kind == "missed" and e.as_of > MORNING]
    count = sum((each.case_id, each.target) in listed for each in missed)
    assert outlook.week.low <= count <= outlook.week.high


def test_days_are_the_slas_and_a_pause_makes_a_breach_less_likely_by_then(model):
    rules = Rules(deadline="10h", sla_timezone="Asia/Tokyo", pause_activity=(WAIT,))
    monitor, cases = Monitor(model, rules, "events"), {}
    events = [
        *ticket("T-1", "running", None, ("Open", 5)),
        *ticket("T-2", "paused", None, ("Open", 5), (WAIT, 0)),
    ]
    monitor.advance(events, cases)
    outlook = LogRun(monitor, NOW, cases, {}).desk().outlook(Query())
    # It is 21:00 on a Thursday there.
    ends = outlook.today_ends.timestamp(), outlook.week_ends.timestamp()
    assert ends == (NOW + 3 * HOUR, NOW + 3 * HOUR + 3 * DAY)
    assert (outlook.today.expected, outlook.today.high) == (0, 0)
    by_team = outlook.by_label["team"]
    assert by_team["running"].week.expected == round(cases["T-1"].risk, 2)
    assert 0 < by_team["paused"].week.expected < 0.95 * cases["T-2"].risk
