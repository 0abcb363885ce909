"""Says how an SLA clock stands, in the terms in which its time was agreed."""

import math
from functools import lru_cache

from forecase.models.sla.clock import BY_SLA, NO_DEADLINE
from forecase.models.sla.status import Reading
from forecase.models.sla.targets import Phase, Target
from forecase.times import HOUR, MINUTE, describe_duration

_UNITS = {"w": "week", "d": "day", "h": "hour", "m": "minute", "s": "second"}


def describe_clock(target: Target, clock: Reading, now: float) -> str:
    if not clock.applies:
        return "the target does not apply"
    if clock.phase == Phase.CANCELLED:
        return "cancelled, so neither met nor missed"
    has_stopped = clock.phase == Phase.STOPPED
    if has_stopped and not clock.is_certain:
        if clock.is_late and clock.source == BY_SLA:
            return f"ended with at least {_time_used(target, clock)}"
        return "ended, but its earlier events were not seen, so its result is unknown"
    if clock.source == BY_SLA:
        used = ("" if clock.is_certain else "at least ") + _time_used(target, clock)
        if has_stopped:
            return f"{'missed' if clock.is_late else 'met'}, with {used}"
        return f"{_passed('deadline', clock, now)}; {used}" if clock.is_late else used
    deadline = "made-up deadline" if clock.source == NO_DEADLINE else "deadline"
    if has_stopped:
        margin = describe_duration(abs(clock.allowed - clock.used))
        return f"ended {margin} {'after' if clock.is_late else 'before'} its {deadline}"
    if clock.is_late:
        return _passed(deadline, clock, now)
    left = describe_duration(clock.deadline - now)
    if clock.source == NO_DEADLINE:
        return f"{left} left until its {deadline}"
    allowed = f"of the {describe_duration(clock.allowed)} allowed"
    return f"{left} left {'until its deadline' if clock.allowed <= 0 else allowed}"


def _passed(deadline: str, clock: Reading, now: float) -> str:
    ago = now - clock.deadline
    return f"its {deadline} passed {f'{describe_duration(ago)} ago' if ago >= 1 else 'just now'}"


def describe_time_allowed(target: Target, allowed: float) -> str:
    """Such as "8 working hours"."""
    size, name = _unit(target, allowed)
    return f"{round(allowed / size, 1):,.10g} {name}"


def _time_used(target: Target, clock: Reading) -> str:
    """Such as "6 of 8 working hours used, 3 paused"."""
    size, name = _unit(target, clock.allowed)

    def count(seconds: float, round_up: bool = False) -> str:
        """Rounded away from the time allowed, so that it never reads as the wrong side of it."""
        tenths = round(10 * seconds / size, 6)
        return f"{(math.ceil(tenths) if round_up else math.floor(tenths)) / 10:,.10g}"

    text = f"{count(clock.used, clock.is_late)} of {count(clock.allowed)} {name} used"
    return text if count(clock.paused) == "0" else f"{text}, {count(clock.paused)} paused"


@lru_cache(maxsize=256)
def _unit(target: Target, allowed: float) -> tuple[float, str]:
    """Its seconds and its name. One hour is told in minutes, and one day in hours."""
    calendar = target.calendar
    sizes = {"w": calendar.week_seconds, "d": calendar.day_seconds, "h": HOUR, "m": MINUTE, "s": 1}
    units = list(sizes)[list(sizes).index(target.units.get(allowed, "h")) :]
    unit = next((each for each in units if allowed >= 2 * sizes[each]), "s")
    return sizes[unit], f"{'' if calendar.is_continuous else 'working '}{_UNITS[unit]}s"
