"""The list's filters and order, against the full rows of every open case."""

from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecase.models.monitor.monitor import Monitor
from forecase.offline.desk import LogRun
from forecase.reporting.query import LIST, OPEN_STATUSES, SORTS, Query
from forecase.times import DAY, HOUR
from tests.stream.page.desk import NOW, ticket
from tests.support.desk import MORNING


def rows_for(run, start=0, size=None, **parameters):
    desk = run.desk()
    listed = desk.work_list(Query.read(parameters.items(), run.monitor.rules, LIST))
    return desk.page(listed, start, size), listed


def passes(row, asked):
    targets = [
        each
        for name, each in row.targets.items()
        if each.status in OPEN_STATUSES and asked.get("target", name) == name
    ]
    status = targets[0].status if "target" in asked and targets else row.status
    if "due_within" in asked:
        soon = MORNING + timedelta(hours=int(asked["due_within"][:-1]))
        targets = [e for e in targets if e.status in ("fine", "at_risk") and e.deadline <= soon]
        status = min((each.status for each in targets), default=None)
    own = {f"label.{name}": each or "(none)" for name, each in row.labels.items()}
    own |= {"status": status, "activity": row.activity, "assignee": row.assignee or "(none)"}
    return (
        all(own.get(name, value) == value for name, value in asked.items())
        and asked.get("q", "").upper() in row.case_id
        and bool(targets or not {"target", "due_within"} & asked.keys())
    )


@settings(max_examples=150)
@given(data=st.data())
def test_filters_and_totals_agree_with_the_rows(run, data):
    everything, _ = rows_for(run, sort="case")
    choices = {
        "status": OPEN_STATUSES,
        "target": run.monitor.sla.names,
        "due_within": ["4h", "48h"],
        "label.team": ["Network", "Hardware", "(none)"],
        "label.priority": ["high", "normal"],
        "activity": sorted({each.activity for each in everything}),
        "assignee": sorted({each.assignee or "(none)" for each in everything}),
        "q": ["t-1", "7"],
    }
    names = data.draw(st.lists(st.sampled_from(list(choices)), max_size=3, unique=True))
    asked = {name: data.draw(st.sampled_from(choices[name])) for name in names}
    rows, listed = rows_for(run, sort="case", **asked)
    assert {e.case_id for e in rows} == {e.case_id for e in everything if passes(e, asked)}
    assert all(each.target == asked.get("target", each.target) for each in rows)
    for status, count in Counter(each.status for each in rows).items():
        assert listed.totals()[status] == count


@pytest.mark.parametrize("sort", [*SORTS[1:], "label.team"])
@pytest.mark.parametrize("reverse", ["false", "true"])
def test_each_column_sorts_and_pages_hold_each_case_once(run, sort, reverse):
    def key(row):
        texts = {"label.team": row.labels["team"], "assignee": row.assignee}
        others = {"case": row.case_id, "risk": -row.deadline_risk}
        others["status"] = ["overdue", "at_risk", "fine", "paused"].index(row.status)
        others |= {name: (not text, text.casefold()) for name, text in texts.items()}
        return others[sort] if sort in others else getattr(row, sort)

    rows, _ = rows_for(run, sort=sort, reverse=reverse)
    keys = list(map(key, rows))
    assert len(set(keys)) > 1 and keys == sorted(keys, reverse=reverse == "true")
    pages = (rows_for(run, at, 7, sort=sort, reverse=reverse)[0] for at in range(0, len(rows), 7))
    assert [row for page in pages for row in page] == rows


def test_a_target_that_can_be_saved_is_not_hidden_by_one_that_is_overdue(run):
    def statuses(row):
        return {each.status for each in row.targets.values()}

    rows, _ = rows_for(run)
    both = [row for row in rows if statuses(row) >= {"overdue", "at_risk"}]
    lost = [row for row in rows if not statuses(row) & {"fine", "at_risk", "paused"}]
    assert "at_risk" in {row.status for row in both}
    assert lost and rows[-len(lost) :] == lost


def test_urgency_and_risk_decide_together_and_what_is_lost_comes_last(model):
    monitor, cases = Monitor(model, clock="events"), {}
    stuck = ("Open", 30), ("Escalate", 25), ("Order part", 24)
    events = [
        *ticket("long overdue", "", -20, ("Open", 600)),
        *ticket("just overdue", "", -0.1, *stuck),
        *ticket("made up", "", None, ("Open", 1)),
        *ticket("safe", "", 200, ("Open", 1)),
        *ticket("risky tomorrow", "", 1, *stuck),
        *ticket("due in minutes", "", 0.7 * HOUR / DAY, ("Open", 9), ("Resolve", 0.1)),
    ]
    monitor.advance(events, cases, now=NOW)
    rows, _ = rows_for(LogRun(monitor, NOW, cases, {}))
    assert [each.case_id for each in rows] == list(reversed(cases))
    assert rows[0].deadline_risk < rows[1].deadline_risk
