"""When a silent case is checked again, and when its silence is taken for its end."""

import math
from typing import NamedTuple, Self

import numpy as np

from forecase.compiled import Record, inlined
from forecase.models.case.hashing import Steps
from forecase.models.distribution import Floats
from forecase.models.features.vocabulary import KeyIndex, place_of
from forecase.models.model import Model
from forecase.models.sla.business_calendar import after, between
from forecase.models.sla.clock import BY_SLA, NO_DEADLINE
from forecase.models.sla.targets import Phase, Sla, SlaTable
from forecase.times import MINUTE

CLOSING_CONFIDENCE = 0.95
CHECKS_BEFORE_DEADLINE = 20
MIN_CHECK_SECONDS = 5.0
# A check that is wanted at once comes this long after the last, so that its id is a new one.
INSTANT = 0.001


class Timing(NamedTuple):
    """What timers, and the choice of cases to watch, take from the model and the clock."""

    by_events: bool
    steps: KeyIndex
    typical_duration: float
    # For each step, a silence in seconds. Where ends are named, none is long enough.
    closes_after: Floats
    likely_over_after: Floats
    follow_ups: Steps

    @classmethod
    def of(cls, model: Model, sla: Sla, by_events: bool) -> Self:
        closes, likely = map(model.lookup.silence_that_ends, (CLOSING_CONFIDENCE, 0.5))
        if model.card.ends_are_named or sla.ends:
            closes[:] = likely[:] = math.inf
        steps, typical = model.encoder.vocabulary.index, float(model.card.typical_duration)
        follow_ups = np.array(model.encoder.encoding.follow_ups, np.uint64)
        return cls(by_events, steps, typical, closes, likely, follow_ups)


@inlined
def closes_at(timing: Timing, case: Record) -> float:
    """When the silence after the last step will be long enough to infer the end."""
    return case.time + timing.closes_after[place_of(timing.steps, case.step)]


@inlined
def next_check(sla: SlaTable, timing: Timing, case: Record) -> float:
    """Evenly through each target's time and as it runs out, and otherwise ever more rarely."""
    now, due = case.scored_at, math.inf
    for index, target in enumerate(sla.targets):
        clock, hours = case.clocks[index], sla.hours[target.first_span : target.last_span]
        is_open = Phase.WAITING < clock.phase < Phase.STOPPED
        if not is_open or (index and clock.source == NO_DEADLINE):
            continue
        since, used, allowed, expires = clock.since, clock.used, clock.allowed, clock.expires
        if clock.source != BY_SLA:
            expires = (
                case.start + timing.typical_duration if clock.source == NO_DEADLINE else expires
            )
            hours, since, used, allowed = hours[:0], case.start, 0.0, expires - case.start
        if now < expires < math.inf:
            interval = max(allowed / CHECKS_BEFORE_DEADLINE, MIN_CHECK_SECONDS)
            left = allowed - used - between(hours, since, now)
            # The margin keeps rounding from landing on the present check again.
            ahead = interval * int(left / interval - 0.001)
            own = after(hours, since, allowed - used - ahead, False) if ahead else expires
        elif now == expires == case.time:  # an event at the last moment is not yet late
            own = now + 1
        else:
            own = now + max(now - case.time, allowed / 4, MINUTE)
        due = min(due, own)
    if due == math.inf:  # the case goes on, with no target open
        due = now + max(now - case.time, timing.typical_duration / 4, MINUTE)
    closes = closes_at(timing, case)
    return due if due < closes else max(now, closes)
