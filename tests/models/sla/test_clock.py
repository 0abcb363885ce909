"""The SLA clock against a slow one that goes through every minute, and shares no code with it."""

from datetime import UTC, datetime

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.models.case.backfill import merge_exports
from forecase.models.case.layout import RECENT_EVENTS
from forecase.models.case.state import Case, decode_case, encode_case
from forecase.models.case.table import CaseTable
from forecase.models.case.update import CaseUpdater
from forecase.models.sla.status import ABSENT, FINE, STATUSES, next_level, read_clocks, status_of

THURSDAY = datetime(2026, 3, 5, tzinfo=UTC).timestamp()
RULES = Rules(
    deadline="6h",
    sla_by="priority",
    sla=("high=2h",),
    working_hours=("Mon-Fri 09:00-17:00",),
    pause_activity=("Wait",),
    end_activity=("Close",),
    reopen_activity=("Revive",),
    target=tuple(
        f"fix.{each}"
        for each in [
            *("start=Triage", "stop=Resolve", "reopen=Rework", "cancel=Duplicate"),
            *("pause=Wait", "resume=Work", "when.channel=phone", "allowed=9h"),
            *("by=priority", "allowed_by.HIGH=3h", "working_hours=Mon-Sun 06:00-22:00"),
        ]
    ),
)
ACTIVITIES = ["Triage", "Resolve", "Rework", "Duplicate", "Close", "Revive", "Note"]


def slowly(events, until, named):
    """The status, the minutes used and allowed, and the deadline, as minutes since Thursday."""

    def is_working(minute):
        day, hour = divmod(minute // 60, 24)
        return 6 <= hour < 22 if named else (day + 3) % 7 < 5 and 9 <= hour < 17

    state, is_over, values, agreed, ticks = "waiting" if named else "running", False, {}, {}, []
    coming = sorted(events, key=lambda each: each.time)
    for minute in range(minute_of(coming[0].time), until + 1):
        while coming and minute_of(coming[0].time) == minute:
            event = coming.pop(0)
            name, ends = event.activity, event.end or event.activity == "Close"
            values |= {k: v.lower() for k, v in event.attributes.items() if v not in (None, "NULL")}
            if is_over and (ends or name not in ("Revive", "Rework")):
                continue
            is_over = ends
            if state == "waiting" and name != "Triage":
                continue
            if state in ("stopped", "cancelled") and (ends or name != ("Revive", "Rework")[named]):
                continue
            agreed, stopped_at = dict(values), minute
            if named and name == "Resolve":
                state = "stopped"
            elif ends or (named and name == "Duplicate"):
                state = "cancelled" if named else "stopped"
            elif name == "Wait" or (named and state == "paused" and name != "Work"):
                state = "paused"
            else:
                state = "running"
        if minute < until and state == "running" and is_working(minute):
            ticks.append(minute + 1)

    has_stopped = state in ("stopped", "cancelled")
    terms = agreed if has_stopped else values
    if state == "waiting" or (named and terms.get("channel") != "phone"):
        return None
    allowed = 60 * [[6, 2], [9, 3]][named][terms.get("priority") == "high"]
    used, minute = len(ticks), stopped_at if has_stopped else until
    runs_out_now = used == allowed and state == "running" and is_working(until)
    is_late = used > allowed or (runs_out_now and until > max(minute_of(e.time) for e in events))
    while len(ticks) < allowed:
        ticks += [minute + 1] * is_working(minute)
        minute += 1
    while_open = "overdue" if is_late else "paused" if state == "paused" else "fine"
    status = {"stopped": "missed" if is_late else "met", "cancelled": "cancelled"}
    # With its time used to the second, a clock that stood still may go by either end of that.
    is_exact = used == allowed or (used > allowed and ticks[allowed] > ticks[allowed - 1] + 1)
    return status.get(state, while_open), used, allowed, None if is_exact else ticks[allowed - 1]


def minute_of(time):
    return round((time - THURSDAY) / 60)


@st.composite
def arrivals(draw):
    """A case's events in the order in which they arrive, none later than the state reaches."""
    count, minute, events = draw(st.sampled_from([3, 6, 11, 25, 90])), 8 * 60, []
    # Long cases must mostly pause and go on, or they would end before their milestones fold.
    names = ["Wait", "Work"] * (1 + count // 8) + ACTIVITIES + ["Triage", "Rework", "Revive"]
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    for _ in range(count):
        minute += int(random.choice([0, 7, 30, 60, 60, 600 if count < 90 else 15]))
        attributes = {
            "priority": random.choice([None, None, "High", "high", "low", "NULL"]),
            "channel": random.choice([None, "phone", "Phone", "phone", "mail"]),
        }
        attributes = {name: each and str(each) for name, each in attributes.items()}
        time, ends = THURSDAY + 60.0 * minute, bool(random.random() < 0.03)
        events.append(Event("c", str(random.choice(names)), time, end=ends, attributes=attributes))
    delays = random.choice([0, 0, 0, 2.5, RECENT_EVENTS / 2], count)
    order = np.argsort(np.arange(count) + delays, kind="stable")
    return [events[at] for at in order], minute + draw(st.sampled_from([0, 1, 45, 60, 4_000]))


def check(updater, case, events, until):
    clocks = read_clocks(updater.sla, CaseTable.of([case]), np.array([THURSDAY + 60.0 * until]))
    for named, reading in enumerate(clocks.rows[0]):
        status = status_of(reading, next_level(FINE, reading.verdict, 0, 0.7, False))
        if (expected := slowly(events, until, named)) is None:
            assert status == ABSENT
            continue
        clock = clocks.at(0, named)
        assert (STATUSES[status], clock.used / 60, clock.allowed / 60) == expected[:3]
        # Once its oldest milestones are folded, a case no longer knows when it became late.
        if expected[3] is not None and not (len(case.list("carried")) and clock.is_late):
            assert minute_of(clock.deadline) == expected[3]


@settings(max_examples=400)
@given(arrivals())
def test_the_clock_counts_every_working_minute_in_any_order_of_arrival(arrival):
    (events, until), updater, case = arrival, CaseUpdater(RULES), Case()
    for event in events:
        updater.apply([event], {"c": case})
        case = decode_case(encode_case(case))
    check(updater, case, events, until)
    assert len(encode_case(case)) < 2_000


@settings(max_examples=150)
@given(arrivals(), st.floats(0, 1), st.floats(0, 1))
def test_an_export_of_the_earlier_events_completes_the_clock(arrival, begins, overlap):
    events = list({each.time: each for each in sorted(arrival[0], key=lambda e: e.time)}.values())
    updater, case, first = CaseUpdater(RULES), Case(), int(begins * (len(events) - 1))
    updater.apply(events[first:], {"c": case})
    least = max(first, len(events) - RECENT_EVENTS, 1)
    exported = events[: least + int(overlap * (len(events) - least))]
    merge_exports(updater, {"c": exported}, {"c": case})
    check(updater, case, events, arrival[1])
