"""Which cases are watched, with timers and alerts, and what is made of events from the future."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from forecase.compiled import Record, inlined
from forecase.events.event import Event
from forecase.models.case.event_columns import SYNCED_LAST
from forecase.models.case.update import pull_back
from forecase.models.distribution import UNSEEN
from forecase.models.features.vocabulary import place_of
from forecase.models.monitor.timers import Timing
from forecase.models.sla.clock import NO_DEADLINE
from forecase.models.sla.targets import Phase, SlaTable
from forecase.times import CLOCK_SKEW, WEEK


@inlined
def begins_to_be_watched(timing: Timing, case: Record, event: Record) -> bool:
    """After the event was applied. The replay of an old log, or of a future one, does not.

    A case that is watched stays so.
    """
    now = event.time if timing.by_events else event.received
    if not event.time <= now + WEEK:  # or it came from no Kafka record
        return False
    is_running = math.isnan(case.ended_at)
    if is_running and event.mark == SYNCED_LAST and not _may_follow_up(timing, case.first_step):
        return True  # an export lists it as open
    if _may_follow_up(timing, event.step):
        # It may belong to a case that closed longer ago than its state was kept.
        return case.sent_deadline > now
    for clock in case.clocks[: case.clocks_count]:
        is_open = is_running and clock.source != NO_DEADLINE and clock.phase < Phase.STOPPED
        if is_open and clock.deadline >= now - WEEK:
            return True
    return event.time >= now - WEEK


@inlined
def date_by_its_record(sla: SlaTable, case: Record, event: Record) -> bool:
    """Nothing happens after it is sent. Only a log that lies all in the future is left be.

    Returns whether the event's own time was in the future.
    """
    if math.isnan(event.received) or (not case.live and abs(event.time - event.received) > WEEK):
        return False
    is_future = event.time > event.received + CLOCK_SKEW
    if is_future:
        event.time = event.received
    # Its first events were such, and this one shows it.
    if case.position and case.time > event.received + WEEK:
        pull_back(sla, case, min(event.time, event.received))
    return is_future


@inlined
def _may_follow_up(timing: Timing, step: np.uint64) -> bool:
    for each in timing.follow_ups:
        if each == step:
            return True
    return place_of(timing.steps, step) == UNSEEN


def without_future_times(exported: Sequence[Event], now: float) -> Sequence[Event]:
    """A case's events in time order, with those after `now` dated as the last one before it."""
    past = [each.time for each in exported if each.time <= now + CLOCK_SKEW]
    if len(past) in (0, len(exported)):
        return exported
    return [replace(each, time=min(each.time, past[-1])) for each in exported]
