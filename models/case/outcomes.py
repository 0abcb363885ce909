"""Named outcomes of a case, such as approved or declined. The first of their activities decides."""

from collections.abc import Iterable, Sequence

import numpy as np

from forecase.errors import ForecaseError
from forecase.models.case.hashing import StepNames
from forecase.models.case.state import TOTAL, Case
from forecase.models.distribution import Integers

UNDECIDED = -1
_MAX_REMEMBERED = 100_000


class Outcomes:
    """From NAME=ACTIVITY pairs. One name may have several activities."""

    def __init__(self, pairs: Iterable[str] = ()) -> None:
        activities: dict[str, list[str]] = {}
        for name, _, activity in (each.partition("=") for each in pairs):
            if any(activity in own for other, own in activities.items() if other != name):
                raise ForecaseError(f"--outcome gives {activity!r} to two outcomes. Keep one.")
            activities.setdefault(name, []).append(activity)
        self.names = list(activities)
        self._steps = list(map(StepNames, activities.values()))
        self._known: dict[int, int] = {}

    def of_step(self, step: int) -> int:
        """The place among `names` of the outcome that a step decides, or UNDECIDED."""
        if (place := self._known.get(step)) is None:
            place = next((at for at, each in enumerate(self._steps) if step in each), UNDECIDED)
            if len(self._known) < _MAX_REMEMBERED:
                self._known[step] = place
        return place

    def note(self, case: Case, time: float, step: int) -> None:
        """Keep in the case what decides its outcome, before this event is added to it."""
        if self.of_step(step) != UNDECIDED:
            first = self._first(case)
            case.outcome = first if first and first[0] <= time else (time, step)

    def of_cases(self, cases: Sequence[Case]) -> Integers:
        if not self.names:
            return np.full(len(cases), UNDECIDED)
        found = map(self._first, cases)
        return np.array([self.of_step(each[1]) if each else UNDECIDED for each in found], np.int64)

    def _first(self, case: Case) -> tuple[float, int] | None:
        if case.outcome and self.of_step(case.outcome[1]) != UNDECIDED:
            return case.outcome
        # Its events may have come under a model with other outcomes.
        first = None
        for step, _, time in TOTAL.iter_unpack(case.totals):
            if self.of_step(step) != UNDECIDED and (first is None or time < first[0]):
                first = time, step
        return first
