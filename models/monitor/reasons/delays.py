"""Finds the ways in which a case has taken longer than a usual one. Each second is blamed once."""

from typing import NamedTuple, get_args

from forecase.compiled import Bytes, Record, Records, compiled, inlined
from forecase.events.messages import FactorKind
from forecase.models.case.packing import unpack
from forecase.models.distribution import UNSEEN, Floats, Integers
from forecase.models.features.vocabulary import KeyIndex, place_of
from forecase.models.monitor.reasons.counterfactuals import counted, read_waits
from forecase.models.sla.targets import SlaTable
from forecase.times import round_duration

KINDS: tuple[FactorKind, ...] = get_args(FactorKind)
ATTRIBUTE, ASSIGNEE, SILENCE, WAIT, REWORK, AGE, DEADLINE = range(7)
MAX_DELAYS = 4

_round_duration = inlined(round_duration)


class Usual(NamedTuple):
    """The median for each of the model's steps."""

    steps: KeyIndex
    waits: Floats  # after it
    repeats: Integers
    ages: Floats  # NaN where it is not known


@compiled
def find_delays(
    sla: SlaTable,
    usual: Usual,
    states: Bytes,
    histories: Records,
    room: Records,
    steps: Integers,
    waits: Floats,
    found: Records,
) -> int:
    """Fills in the histories, and some of `found`, which is all zeros. Returns how many."""
    count, case = 0, room[0]
    for row, past in enumerate(histories):
        unpack(states, past.start, room, 0)
        read_waits(case, past)
        own, unclaimed = steps[: case.recent_count], waits[: past.waits]
        for at in range(len(own)):
            own[at] = place_of(usual.steps, case.recent[at].step)
        for wait in range(past.waits):
            unclaimed[wait] = past.times[wait + 1] - past.times[wait]
        for kind in (SILENCE, WAIT, REWORK, AGE):
            delay = found[count]
            if kind == SILENCE:
                is_found = _silence(usual, own, unclaimed, delay)
            elif kind == WAIT:
                is_found = _long_wait(sla, usual, past, own, unclaimed, delay)
            elif kind == REWORK:
                is_found = _rework(usual, case, own, unclaimed, delay)
            else:
                is_found = _age(usual, case, own, unclaimed, delay)
            if is_found:
                delay.history, delay.kind, count = row, kind, count + 1
                for wait in range(past.waits):
                    unclaimed[wait] -= delay.cuts[wait]
    return count


@inlined
def is_longer(seconds: float, than: float) -> bool:
    """And it still reads so once both are rounded."""
    return seconds > max(than, 1) and _round_duration(seconds) != _round_duration(max(than, 1))


@inlined
def _silence(usual: Usual, steps: Integers, waits: Floats, delay: Record) -> bool:
    delay.step, delay.amount, delay.usual = steps[-1], waits[-1], usual.waits[steps[-1]]
    if delay.step == UNSEEN or not is_longer(delay.amount, delay.usual):
        return False
    delay.cuts[len(steps)] = delay.amount - delay.usual
    return True


@inlined
def _long_wait(
    sla: SlaTable, usual: Usual, past: Record, steps: Integers, waits: Floats, delay: Record
) -> bool:
    """The one whose excess the clock counted most of."""
    worst, most = 0, (-1.0, 0.0)
    for at in range(1, len(steps)):
        excess = waits[at] - usual.waits[steps[at - 1]]
        if steps[at - 1] != UNSEEN and steps[at] != UNSEEN and excess > 0:
            own = counted(sla, past, at, excess), excess
            worst, most = (at, own) if own > most else (worst, most)
    if not worst or not is_longer(waits[worst], usual.waits[steps[worst - 1]]):
        return False
    delay.step, delay.next_step = steps[worst - 1], steps[worst]
    delay.amount, delay.usual, delay.cuts[worst] = waits[worst], usual.waits[delay.step], most[1]
    return True


@inlined
def _rework(usual: Usual, case: Record, steps: Integers, waits: Floats, delay: Record) -> bool:
    """The loops of the step whose repeats took longest."""
    most = (-1.0, 0)
    for total in case.totals[: case.totals_count]:
        step = place_of(usual.steps, total.step)
        extra = total.count - usual.repeats[step]
        if step == UNSEEN or extra <= 0:
            continue
        first = last = -1
        for at in range(len(steps) - 1, -1, -1):
            if steps[at] == step and extra >= 0:
                first, last, extra = at, max(last, at), extra - 1
        seconds = 0.0
        for at in range(first, last):
            seconds += waits[at + 1]
        if first < last and (seconds, step) > most:
            most, delay.first_dropped, delay.last_dropped = (seconds, step), first, last
            delay.step, delay.amount, delay.usual = step, total.count, usual.repeats[step]
    for at in range(delay.first_dropped, delay.last_dropped):
        delay.cuts[at + 1] = waits[at + 1]
    return delay.last_dropped > 0


@inlined
def _age(usual: Usual, case: Record, steps: Integers, waits: Floats, delay: Record) -> bool:
    """Many small delays: what is left beyond the usual age, spread over all the waits."""
    delay.step, delay.amount, delay.usual = steps[-1], case.time - case.start, usual.ages[steps[-1]]
    rest = 0.0
    for seconds in waits[:-1]:
        rest += seconds
    if delay.step == UNSEEN or not (rest > delay.usual and is_longer(delay.amount, delay.usual)):
        return False
    for at in range(len(steps)):
        delay.cuts[at] = waits[at] * (1 - delay.usual / rest)
    return True
