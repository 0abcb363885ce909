"""A simulated process in which each late case has one known cause, and some attributes none."""

import random
from collections import Counter
from collections.abc import Iterator

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.events.messages import Alert, Factor
from forecase.models.card import Recipe
from forecase.models.model import Model
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS
from forecase.times import HOUR

IDLE = ("channel", "region", "customer", "amount")
RULES = Rules(deadline="36h", sla_by="priority", sla=("high=12h",), end_activity=("Close",))
RECIPE = Recipe(RULES, ("product", "priority", *IDLE))
CAUSES = ("product", "priority", "assignee", "stall", "rework")
CAUSE_SHARE = 0.06  # of the cases, for each
SLOW_DESK = "desk-0"


def simulate(cases: int, seed: int) -> tuple[list[Event], dict[str, str | None]]:
    """Events in time order, and each case's cause."""
    chance, events, causes = random.Random(seed), list[Event](), {}
    for number in range(cases):
        weights = [CAUSE_SHARE] * len(CAUSES) + [1 - CAUSE_SHARE * len(CAUSES)]
        (cause,) = chance.choices([*CAUSES, None], weights)
        causes[case_id := f"P-{seed}-{number}"] = cause
        events += _case(case_id, BEGINS + (number + chance.random()) * HOUR, cause, chance)
    return sorted(events, key=lambda each: each.time), causes


def _case(case_id: str, time: float, cause: str | None, chance: random.Random) -> Iterator[Event]:
    attributes = {
        "product": "legacy" if cause == "product" else f"product {chance.randrange(4)}",
        "priority": "high" if cause == "priority" else "normal",
        "channel": chance.choice(["mail", "phone", "portal"]),
        "region": f"region {chance.randrange(8)}",
        "customer": f"customer {chance.randrange(40)}",
        "amount": round(chance.lognormvariate(5, 1)),
    }
    desk = SLOW_DESK if cause == "assignee" else f"desk-{chance.randint(1, 8)}"
    rounds = chance.randint(4, 6) if cause == "rework" else 1
    steps = ["Open", "Triage", "Assign", *["Work", "Review"] * rounds, "Close"]
    stalls_after = chance.randrange(4) if cause == "stall" else None
    for at, step in enumerate(steps):
        resource = desk if at >= 2 else "front desk"
        yield Event(case_id, step, round(time), resource, attributes=attributes)
        pace = 2.7 if cause == "product" else 4 if resource == SLOW_DESK else 1
        time += 3.5 * HOUR * pace * chance.lognormvariate(0, 0.4)
        time += chance.uniform(20, 40) * HOUR * (at == stalls_after)


def names_the_cause(factor: Factor, cause: str | None) -> bool:
    if cause == "stall":
        return factor.kind in ("silence", "wait")
    return cause == (factor.name if factor.kind == "attribute" else factor.kind)


def judge_alerts(model: Model, cases: int, seed: int) -> Counter[str]:
    """Counts of the `at_risk` and `missed` alerts of new cases, and of what they named."""
    events, causes = simulate(cases, seed)
    batches = Monitor(model, clock="events").follow(events)
    alerts: list[Alert] = [e for batch in batches for e in batch.alerts if e.kind != "recovered"]
    counts = Counter(alerts=len(alerts))
    for alert in alerts:
        cause = causes[alert.case_id]
        named = [names_the_cause(each, cause) for each in alert.factors]
        counts["of a case with no planted cause"] += cause is None
        counts["name the cause"] += any(named)
        counts["name it first"] += any(named[:1])
        counts["name an idle attribute"] += any(each.name in IDLE for each in alert.factors)
    return counts
