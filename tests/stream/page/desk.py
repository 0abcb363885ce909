"""A small service desk, and ways to ask a worker about it."""

import csv
import io
import json
from urllib.parse import urlencode

from forecase.events.event import Event, to_datetime
from forecase.simulation import BEGINS
from forecase.times import DAY, HOUR

NOW = BEGINS + 10 * DAY + 12 * HOUR  # 15 January 2026, noon
MARKUP = '<img src=x onerror="alert(1)">&id=ü#/'
FORMULA = '=HYPERLINK("x")<script>alert(2)</script>'
# More than the worker reads from the store at once.
QUEUED = 1_100
OPEN = QUEUED + 5
TICKETS = "https://desk.example/browse/"


def ticket(case_id, team, days_left, *steps, ends=False, by=""):
    """Each step is an activity and how many hours ago it happened."""
    deadline = None if days_left is None else NOW + days_left * DAY
    events = [
        Event(case_id, name, NOW - hours * HOUR, by, deadline=deadline, attributes={"team": team})
        for name, hours in steps
    ]
    events[-1].end = ends
    return events


DESK = [
    *ticket("T-late", "Network", -2, ("Open", 148), ("Triage", 146), ("Assign", 144)),
    *ticket(
        "T-tight", "Hardware", 1 / 24, ("Open", 30), ("Escalate", 25), ("Order part", 24), by="Zoë"
    ),
    *ticket("T-long", "Network", 300, ("Open", 20), *[("Assign", 15 - n) for n in range(14)]),
    *ticket("T-typical", "Network", None, ("Open", 1)),
    *ticket("T-done", "Network", -3, ("Open", 120), ("Resolve", 98), ("Close", 96), ends=True),
    *ticket(MARKUP, "@team", 200, ("Open", 3), (FORMULA, 2)),
    *[event for n in range(QUEUED) for event in ticket(f"Q-{n:04}", "Accounts", 100, ("Open", 0))],
]


def stamp(seconds):
    return f"{to_datetime(seconds):%Y-%m-%dT%H:%M:%SZ}"


def fetch(worker, path, **parameters):
    status, text = worker.get(f"{path}?{urlencode(parameters)}")
    assert status == 200, text
    return text


def cases(worker, **parameters):
    return json.loads(fetch(worker, "/api/cases", **parameters))


def ids(worker, **parameters):
    return [each["case_id"] for each in cases(worker, **parameters)["cases"]]


def case(worker, case_id):
    return json.loads(fetch(worker, "/api/case", id=case_id))


def sheet(worker, **parameters):
    text = fetch(worker, "/cases.csv", **parameters)
    assert text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(text[1:])))
