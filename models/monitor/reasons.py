"""Plain facts behind a target's status, each of which a person can check against the log."""

import math

import numpy as np

from forecase.models.baseline import LOOKUP_LEVELS
from forecase.models.case.state import TOTAL
from forecase.models.distribution import UNSEEN
from forecase.models.model import Model
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.sla.clock import BY_SLA, NO_DEADLINE
from forecase.models.sla.status import Reading
from forecase.models.sla.targets import Phase, Target
from forecase.times import HOUR, MINUTE, describe_duration

_HALF, _MOST = (int(np.abs(LOOKUP_LEVELS - level).argmin()) for level in (0.5, 0.9))
_MANY_REPEATS = 3
_UNITS = {"w": "week", "d": "day", "h": "hour", "m": "minute", "s": "second"}


def explain(model: Model, snapshot: CaseSnapshot, target: Target, clock: Reading) -> list[str]:
    """The first reason says how the clock stands."""
    state, lookup, vocabulary = snapshot.state, model.lookup, model.encoder.vocabulary
    step = vocabulary.name(state.activity, state.lifecycle)
    silence = state.scored_at - state.time
    reasons = [describe_clock(target, clock, state.scored_at)]
    if state.is_gone:
        return [f"gone from the export of open cases after {step}, so its result is unknown"]
    if snapshot.is_inferred_end:
        quiet = describe_duration(silence)
        return [*reasons, f"taken as finished after {quiet} of quiet since {step}"]
    if not clock.applies or clock.phase >= Phase.STOPPED:
        return reasons
    if snapshot.step == UNSEEN:
        return [*reasons, f"its last step, {step}, was never seen in training"]

    if silence > max(lookup.gaps.item(snapshot.step, _HALF), 1):
        usual = describe_duration(lookup.gaps.item(snapshot.step, _MOST))
        reasons.append(
            f"quiet for {describe_duration(silence)} after {step}; "
            f"9 in 10 cases move within {usual}"
        )
    # The table counts plain time until the case's end, which says nothing of any other clock.
    is_plain = target.calendar.is_continuous and not (target.rules.pause or target.rules.stop)
    needed = lookup.remaining.item(snapshot.step, _HALF)
    if (is_plain or clock.source != BY_SLA) and not clock.is_late and needed:
        usual = describe_duration(needed)
        reasons.append(f"after {step}, half of the cases that go on need more than {usual}")
    count, key = max((count, key) for key, count, _ in TOTAL.iter_unpack(state.totals))
    if count >= _MANY_REPEATS and (name := vocabulary.names[vocabulary.place(key)]):
        reasons.append(f"{name} has happened {count} times")
    return reasons


def describe_clock(target: Target, clock: Reading, now: float) -> str:
    """In the terms in which the time was agreed."""
    if not clock.applies:
        return "the target does not apply"
    if clock.phase == Phase.CANCELLED:
        return "cancelled, so neither met nor missed"
    has_stopped = clock.phase == Phase.STOPPED
    if has_stopped and not clock.is_certain:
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


def _time_used(target: Target, clock: Reading) -> str:
    """Such as "6 of 8 working hours used, 3 paused"."""
    calendar = target.calendar
    sizes = {"w": calendar.week_seconds, "d": calendar.day_seconds, "h": HOUR, "m": MINUTE, "s": 1}
    units = list(sizes)[list(sizes).index(target.units.get(clock.allowed, "h")) :]
    # One hour is told in minutes, and one day in hours.
    unit = next((each for each in units if clock.allowed >= 2 * sizes[each]), "s")

    def count(seconds: float, round_up: bool = False) -> str:
        """Rounded away from the time allowed, so that it never reads as the wrong side of it."""
        tenths = round(10 * seconds / sizes[unit], 6)
        return f"{(math.ceil(tenths) if round_up else math.floor(tenths)) / 10:,.10g}"

    name = f"{'' if calendar.is_continuous else 'working '}{_UNITS[unit]}s"
    text = f"{count(clock.used, clock.is_late)} of {count(clock.allowed)} {name} used"
    return text if count(clock.paused) == "0" else f"{text}, {count(clock.paused)} paused"
