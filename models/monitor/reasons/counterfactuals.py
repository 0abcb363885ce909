"""Counterfactual cases: a case as it would stand had some things about it been usual.

Each is an ordinary state, so it goes through the same encoder and forecaster as the real one.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np
from msgspec.structs import replace

from forecase.events.messages import Factor
from forecase.models.case.hashing import resource_key
from forecase.models.case.state import RECENT, TOTAL, Case
from forecase.models.case.timeline import MILESTONE
from forecase.models.features.attributes import USUAL
from forecase.models.sla.business_calendar import Calendar
from forecase.models.sla.clock import BY_SLA
from forecase.models.sla.status import Reading
from forecase.models.sla.targets import Phase, Target, phase_at

# No model knows it, and each has learned to take such a resource for an average one.
_ANY_RESOURCE = resource_key(USUAL)
_ALWAYS = Calendar()


@dataclass
class Deviation:
    """One way in which a case differs from a usual one, and what would make it usual."""

    factor: Factor
    # Seconds to take out of waits, by their place in `History.waits`.
    cuts: dict[int, float] = field(default_factory=dict)
    dropped: range = range(0)  # places among the recent events
    attribute: str | None = None
    hides_assignee: bool = False
    more_allowed: float = 0.0


class History:
    """A case's recent events and the waits around them, as one target's clock counted them.

    Wait 0 is all the time before the first recent event, wait N leads to event N, and the last one
    is the present silence.
    """

    def __init__(self, case: Case, as_of: float, index: int, target: Target, clock: Reading):
        self.case, self.as_of, self.clock = case, as_of, clock
        self.index, self.target = index, target
        self.events: list[tuple[float, int, int]] = list(RECENT.iter_unpack(case.recent))
        self._times = [case.start, *(time for time, _, _ in self.events), as_of]
        self.waits = [after - before for before, after in pairwise(self._times)]
        self._calendar = target.calendar if clock.source == BY_SLA else _ALWAYS
        self._runs = [True] * len(self.waits)
        if clock.source == BY_SLA:
            before = case.position - len(self.events)
            self._runs = [False] * len(self.waits)
            for _, _, position, phases in MILESTONE.iter_unpack(case.milestones):
                at = max(position - before, 1)
                self._runs[at:] = [phase_at(phases, index) == Phase.RUNNING] * len(self._runs[at:])

    def counted(self, wait: int, seconds: float) -> float:
        """How much the clock counted of a wait's last seconds."""
        if wait:
            end = self._times[wait + 1]
            return self._calendar.between(end - seconds, end) * self._runs[wait]
        # Those events are no longer known, so the time that they used is spread evenly.
        later = sum(self.counted(at, each) for at, each in enumerate(self.waits) if at)
        return max(self.clock.used - later, 0) * seconds / max(self.waits[0], 1e-9)

    def made_usual(self, deviations: Sequence[Deviation]) -> tuple[Case, float, float]:
        """The state, the time of its check, and its deadline: NaN if that has still passed."""
        case, cuts = replace(self.case), [0.0] * len(self.waits)
        left, dropped = self.clock.allowed - self.clock.used, range(0)
        for each in deviations:
            for wait, seconds in each.cuts.items():
                cuts[wait] += seconds
            if each.attribute:
                case.attributes = {**(case.attributes or {}), each.attribute: USUAL}
            left, dropped = left + each.more_allowed, each.dropped or dropped
        left += sum(self.counted(wait, seconds) for wait, seconds in enumerate(cuts) if seconds)
        assignee = self.events[-1][2] if any(each.hides_assignee for each in deviations) else None
        if any(cuts[:-1]) or dropped or assignee is not None:
            self._rewrite(case, cuts[:-1], dropped, assignee)
        as_of = self.as_of - cuts[-1]
        return case, as_of, self._calendar.after(as_of, left) if left >= 0 else np.nan

    def _rewrite(self, case: Case, cuts: list[float], dropped: range, assignee: int | None) -> None:
        """The last event keeps its time, and so its hour and weekday. Earlier ones move up."""
        old = self._times[:-1]
        shifts = list(accumulate(reversed(cuts), initial=0.0))[::-1]
        case.start, *times = new = [time + shift for time, shift in zip(old, shifts, strict=True)]
        case.recent = b"".join(
            RECENT.pack(times[at], step, _ANY_RESOURCE if resource == assignee else resource)
            for at, (_, step, resource) in enumerate(self.events)
            if at not in dropped
        )
        fewer = Counter(self.events[at][1] for at in dropped)
        totals = list(TOTAL.iter_unpack(case.totals))
        moved = np.interp([time for _, _, time in totals], old, new).tolist()
        case.totals = b"".join(
            TOTAL.pack(step, count - fewer[step], time)
            for (step, count, _), time in zip(totals, moved, strict=True)
            if count > fewer[step]
        )
        case.position -= len(dropped)
