"""The simulated service desk under a full SLA, and its results worked out with no product code."""

from collections import defaultdict
from datetime import UTC, datetime

from forecase.config.keywords import pairs
from forecase.config.settings import Rules
from forecase.simulation import simulate

WAIT = "Wait for customer"
MORNING = datetime(2026, 1, 27, 10, tzinfo=UTC)  # a Tuesday
TARGETS = {
    "response": {"stop": ["Triage"], "allowed": "30m"},
    "fix": {
        "start": ["Triage"],
        "stop": ["Resolve"],
        "reopen": ["Rework"],
        "pause": [WAIT],
        "resume": ["Investigate"],
        "cancel": ["Order part"],
        "when": {"team": ["Network", "hardware"]},
        "allowed": "12h",
        "by": "priority",
        "allowed_by": {"high": "6h"},
        "threshold": 0.5,
    },
}
RULES = Rules(
    deadline="2d",
    working_hours=("Mon-Fri 08:00-17:00",),
    pause_activity=(WAIT,),
    end_activity=("Close",),
    target=tuple(pairs(TARGETS)),
    label=("team",),
)


def desk_events(cases, **how):
    """With no deadlines of their own, so that the rules decide."""
    events = simulate(cases, **how)
    for event in events:
        event.deadline = None
    return events


def working_hours(time):
    days, seconds = divmod(time, 86_400)
    weeks, weekday = divmod(days + 3, 7)
    return (weeks * 5 + min(weekday, 5)) * 9 + (weekday < 5) * min(max(seconds / 3_600 - 8, 0), 9)


def results(events, hours=working_hours):
    """By case and target, for whole cases of the simulated flow."""
    cases, found = defaultdict(list), {}
    for event in events:
        cases[event.case_id].append(event)
    for case_id, own in cases.items():
        names, times = [e.activity for e in own], [hours(e.time) for e in own]
        # The working hours after each event.
        spent = [(name, b - a) for name, a, b in zip(names, times, times[1:], strict=False)]

        def judge(target, used, allowed, is_cancelled=False):
            is_late = used > allowed + 1e-7
            result = ["met", "missed", "cancelled", "late, then cancelled"][
                2 * is_cancelled + is_late
            ]
            found[case_id, target] = result  # noqa: B023

        judge("default", sum(each for name, each in spent if name != WAIT), 18)
        judge("response", spent[0][1], 0.5)
        if own[0].attributes["team"] != "Accounts":
            idle = ("Open", WAIT, "Resolve", "Order part")
            rework = max((at for at, name in enumerate(names) if name == "Rework"), default=0)
            allowed = 6 if own[0].attributes["priority"] == "high" else 12
            used = sum(each for name, each in spent if name not in idle)
            judge("fix", used, allowed, "Order part" in names[rework:])
    return found
