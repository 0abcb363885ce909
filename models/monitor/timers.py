"""When a silent case is checked again, and when its silence is taken for its end."""

import math

from forecase.models.case.state import Case
from forecase.models.model import Model
from forecase.models.sla.business_calendar import Calendar
from forecase.models.sla.clock import BY_SLA, CLOCK, NO_DEADLINE
from forecase.models.sla.targets import Phase, Sla
from forecase.times import MINUTE

CLOSING_CONFIDENCE = 0.95
CHECKS_BEFORE_DEADLINE = 20
MIN_CHECK_SECONDS = 5.0

_ALWAYS = Calendar()
_RUNNING, _PAUSED = int(Phase.RUNNING), int(Phase.PAUSED)


class Timers:
    """Works out the time of each case's next timer."""

    def __init__(self, model: Model, sla: Sla) -> None:
        self._calendars = [each.calendar for each in sla.targets]
        self._typical = model.card.typical_duration
        # For each step, a silence in seconds. Where ends are named, none is long enough.
        infers_ends = not (model.card.ends_are_named or sla.ends)
        confidences = (CLOSING_CONFIDENCE, 0.5)
        closes, likely = (model.lookup.silence_that_ends(each) for each in confidences)
        if not infers_ends:
            closes[:] = likely[:] = math.inf
        self._closes_after, self.likely_over_after = closes.tolist(), likely

    def closes_at(self, case: Case, step: int) -> float:
        """When the silence after the last step will be long enough to infer the end."""
        return case.time + self._closes_after[step]

    def next_check(self, case: Case, step: int) -> float:
        """Evenly through each target's time and as it runs out, and otherwise ever more rarely."""
        now, due = case.scored_at, math.inf
        for index, clock in enumerate(CLOCK.iter_unpack(case.clocks)):
            _, _, _, phase, source, _, since, used, _, allowed, _, expires = clock
            calendar = self._calendars[index]
            if phase not in (_RUNNING, _PAUSED) or (index and source == NO_DEADLINE):
                continue
            if source != BY_SLA:
                expires = case.start + self._typical if source == NO_DEADLINE else expires
                calendar, since, used, allowed = _ALWAYS, case.start, 0.0, expires - case.start
            if now < expires < math.inf:
                interval = max(allowed / CHECKS_BEFORE_DEADLINE, MIN_CHECK_SECONDS)
                left = allowed - used - calendar.between(since, now)
                # The margin keeps rounding from landing on the present check again.
                ahead = interval * int(left / interval - 0.001)
                own = calendar.after(since, allowed - used - ahead) if ahead else expires
            elif now == expires == case.time:  # an event at the last moment is not yet late
                own = now + 1
            else:
                own = now + max(now - case.time, allowed / 4, MINUTE)
            due = own if own < due else due
        if due == math.inf:  # the case goes on, with no target open
            due = now + max(now - case.time, self._typical / 4, MINUTE)
        closes_at = self.closes_at(case, step)
        return due if due < closes_at else max(now, closes_at)
