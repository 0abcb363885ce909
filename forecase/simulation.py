"""A made-up service desk, with branches, rework, office hours, stalls and deadlines."""

import math
import random
from collections.abc import Iterator
from datetime import UTC, datetime

from forecase.events.event import Event
from forecase.times import DAY, HOUR

BEGINS = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
OPENS, CLOSES = 8 * HOUR, 17 * HOUR
TICKETS_A_DAY = 25

# For each activity: what may follow, its weight, and the median working hours until it does.
FLOW = {
    "Open": [("Triage", 1, 0.4)],
    "Triage": [("Assign", 85, 0.8), ("Resolve", 15, 0.3)],
    "Assign": [("Investigate", 90, 2.5), ("Assign", 10, 3.0)],
    "Investigate": [("Resolve", 55, 3.0), ("Wait for customer", 25, 1.0), ("Escalate", 20, 2.0)],
    "Wait for customer": [("Investigate", 80, 11.0), ("Resolve", 20, 18.0)],
    "Escalate": [("Investigate", 35, 7.0), ("Order part", 35, 4.0), ("Resolve", 30, 9.0)],
    "Order part": [("Resolve", 1, 26.0)],
    "Resolve": [("Close", 88, 1.5), ("Rework", 12, 2.0)],
    "Rework": [("Investigate", 1, 2.0)],
}
TEAM_PACE = {"Accounts": 0.7, "Network": 1.0, "Hardware": 1.5}
# For each priority: its share of the tickets, its pace, and the days allowed.
PRIORITIES = {"high": (2, 0.5, 3), "normal": (6, 1.0, 6), "low": (2, 1.6, 10)}
STALLING_SHARE = 0.04


def simulate(
    cases: int, seed: int = 0, begins: float = BEGINS, pace: float = 1.0, finish: bool = True
) -> list[Event]:
    """Events in time order. Unless all cases `finish`, the log stops as the last one opens."""
    chance = random.Random(seed)
    events: list[Event] = []
    opened = begins
    for number in range(1, cases + 1):
        opened = _after_working(opened, chance.expovariate(TICKETS_A_DAY / (CLOSES - OPENS)))
        events += _ticket(f"T-{seed * 1_000_000 + number}", opened, pace, chance)
    return sorted((each for each in events if finish or each.time <= opened), key=lambda e: e.time)


def _ticket(case_id: str, time: float, pace: float, chance: random.Random) -> Iterator[Event]:
    team = chance.choice(list(TEAM_PACE))
    (priority,) = chance.choices(list(PRIORITIES), [share for share, _, _ in PRIORITIES.values()])
    _, urgency, days = PRIORITIES[priority]
    attributes = {"team": team, "priority": priority}
    activity = "Open"
    yield Event(
        case_id, activity, time, "portal", deadline=time + days * DAY, attributes=attributes
    )
    while activity in FLOW:
        options = FLOW[activity]
        ((activity, _, hours),) = chance.choices(options, [weight for _, weight, _ in options])
        hours *= pace * TEAM_PACE[team] * urgency * chance.lognormvariate(0, 0.5)
        if chance.random() < STALLING_SHARE:
            hours += chance.uniform(10, 60)
        time = _after_working(time, hours * HOUR)
        desk = f"{team.lower()}-{chance.randint(1, 4)}"
        yield Event(case_id, activity, time, desk, end=activity == "Close", attributes=attributes)


def _after_working(time: float, seconds: float) -> float:
    day, within = divmod(time, DAY)
    while True:
        is_weekday = (day + 3) % 7 < 5  # 1970 began on a Thursday
        within = max(within, OPENS)
        left = max(CLOSES - within, 0) if is_weekday else 0
        if seconds < left:
            return float(math.ceil(day * DAY + within + seconds))
        day, within, seconds = day + 1, 0, seconds - left
