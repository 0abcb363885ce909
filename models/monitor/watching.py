"""Which cases are watched, with timers and alerts, and what is made of events from the future."""

from collections.abc import Sequence

from msgspec.structs import replace

from forecase.events.event import Event
from forecase.models.case.hashing import step_key
from forecase.models.case.state import Case
from forecase.models.distribution import UNSEEN
from forecase.models.model import Model
from forecase.models.sla.clock import NO_DEADLINE, clocks_of
from forecase.models.sla.targets import Phase
from forecase.times import CLOCK_SKEW, WEEK


class WatchPolicy:
    """Decides when a case begins to be watched. It then stays so."""

    def __init__(self, model: Model, by_events: bool) -> None:
        self._by_events, self._vocabulary = by_events, model.encoder.vocabulary
        self._follow_ups = frozenset(model.encoder.encoding.follow_ups)

    def begins_with(self, case: Case, event: Event, received: float, ends_export: bool) -> bool:
        """After the event was applied. The replay of an old log, or of a future one, is not.

        An event that `ends_export` is its case's last in one run of `sync`.
        """
        if not self._by_events and event.time > received + WEEK:
            return False
        now = event.time if self._by_events else received
        step = step_key(event.activity, event.lifecycle)
        is_listed_as_open = ends_export and case.ended_at is None
        if is_listed_as_open and not self._may_follow_up(case.first_step):
            return True
        if self._may_follow_up(step):
            # It may belong to a case that closed longer ago than its state was kept.
            return case.sent_deadline is not None and case.sent_deadline > now
        return event.time >= now - WEEK or (
            case.ended_at is None
            and any(
                each.source != NO_DEADLINE
                and each.phase < Phase.STOPPED
                and each.deadline >= now - WEEK
                for each in clocks_of(case)
            )
        )

    def _may_follow_up(self, step: int) -> bool:
        return step in self._follow_ups or self._vocabulary.place(step) == UNSEEN


def without_future_times(exported: Sequence[Event], now: float) -> Sequence[Event]:
    """A case's events in time order, with those after `now` dated as the last one before it."""
    past = [each.time for each in exported if each.time <= now + CLOCK_SKEW]
    if len(past) in (0, len(exported)):
        return exported
    return [replace(each, time=min(each.time, past[-1])) for each in exported]
