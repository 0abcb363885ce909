"""A process's SLA rules in words, for a case's page and for reports."""

from collections.abc import Iterable

from forecase.config.settings import Rules
from forecase.config.targets import TargetRules
from forecase.models.sla.targets import comparable


def describe_rules(rules: Rules) -> dict[str, list[tuple[str, str]]]:
    """By target: what each part of its rule is called, and what it says."""
    return {each.name: describe_target(each, rules) for each in rules.targets}


def describe_target(target: TargetRules, rules: Rules) -> list[tuple[str, str]]:
    times = [f"{time} if {target.by} is {value}" for value, time in _times(target).items()]
    if target.allowed:
        times.append(f"otherwise {target.allowed}" if times else target.allowed)
    if target.name == rules.targets[0].name:
        times.append(f"{'or until' if times else 'until'} a deadline sent with the case")
    wanted: dict[str, list[str]] = {}
    for name, _, value in (each.partition("=") for each in target.when):
        wanted.setdefault(name, []).append(value)
    hours, zone, holidays, days_off = target.calendar
    free = [f"the public holidays of {holidays}"] * bool(holidays) + list(days_off)
    parts = {
        "Applies if": " and ".join(f"{name} is {_either(own)}" for name, own in wanted.items()),
        "Allows": "; ".join(times),
        "Runs": f"{', '.join(hours)} ({zone})" if hours else "at all hours",
        "Except on": ", ".join(free),
        "Starts at": _either(target.start) or "the first event",
        "Pauses at": _either(target.pause),
        "Goes on at": _either(target.resume) or "any other activity" * bool(target.pause),
        "Stops at": _either(target.stop or rules.end_activity) or "the case's end",
        "Reopens at": _either(target.reopen),
        "Cancelled at": _either(target.cancel),
        "Warns at": f"a risk of {target.threshold:.0%}",
    }
    return [(title, text) for title, text in parts.items() if text]


def describe_allowance(target: TargetRules, attributes: dict[str, str]) -> str:
    """Which of its times a case is allowed, and why.

    >>> describe_allowance(TargetRules(by="tier", allowed_by=("Gold=4h",)), {"tier": "gold"})
    '4h, as tier is gold'
    """
    times = {comparable(value): time for value, time in _times(target).items()}
    value = attributes.get(target.by or "", "")
    allowed = times.get(comparable(value), target.allowed) or "no set time"
    return f"{allowed}, as {target.by} is {value or 'not set'}" if target.by else allowed


def _times(target: TargetRules) -> dict[str, str]:
    return {value: time for value, _, time in (each.rpartition("=") for each in target.allowed_by)}


def _either(names: Iterable[str]) -> str:
    *most, last = [*names] or [""]
    return f"{', '.join(most)} or {last}" if most else last
