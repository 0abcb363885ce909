"""Notices events whose times sit whole hours from their Kafka records', as in a wrong time zone."""

import logging
from collections import Counter, deque
from collections.abc import Sequence

from forecase.events.event import Event
from forecase.times import HOUR, MINUTE

logger = logging.getLogger(__name__)

NEWEST_EVENTS, FEWEST_EVENTS, AGREEING_SHARE = 20, 3, 0.8
# Some zones are on the half hour. None is more than 14 hours from UTC.
STEP, FARTHEST = HOUR / 2, 14 * HOUR
USUAL_DELAY = 2 * MINUTE


class ZoneShift:
    """Compares the newest events' times with when they were sent."""

    def __init__(self) -> None:
        self._shifts: deque[float] = deque(maxlen=NEWEST_EVENTS)
        self._has_told = False

    def observe(self, events: Sequence[Event], received: Sequence[float]) -> None:
        for event, sent_at in zip(events[-NEWEST_EVENTS:], received[-NEWEST_EVENTS:], strict=True):
            ahead = event.time - sent_at
            shift = round(ahead / STEP) * STEP if abs(ahead) >= HOUR - USUAL_DELAY else 0
            is_zone = abs(shift) <= FARTHEST and abs(ahead - shift) <= USUAL_DELAY
            self._shifts.append(shift if is_zone else 0)

    @property
    def hours(self) -> float:
        """How far the events are ahead of their records, or 0 if they agree on no such shift."""
        if len(self._shifts) < FEWEST_EVENTS or not any(self._shifts):
            return 0
        ((shift, count),) = Counter(self._shifts).most_common(1)
        return shift / HOUR if count >= AGREEING_SHARE * len(self._shifts) else 0

    @property
    def problem(self) -> str:
        return (
            f"The events' times are {abs(self.hours):g} h "
            f"{'ahead of' if self.hours > 0 else 'behind'} when Kafka got them, as if in another "
            "time zone. Check --topic-timezone, and pass --local-epochs if the times are numbers "
            "from a column with no zone."
        )

    def warn_once(self, events: Sequence[Event], received: Sequence[float]) -> None:
        if not self._has_told:
            self.observe(events, received)
            if self.hours:
                self._has_told = True
                logger.warning(self.problem)
