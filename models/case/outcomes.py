"""Named outcomes of a case, such as approved or declined. The first of their activities decides."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from forecase.compiled import Bytes, Record, Records, compiled, inlined
from forecase.errors import ForecaseError
from forecase.models.case.hashing import StepNames, Steps, kind_of, named_steps
from forecase.models.case.layout import CASE
from forecase.models.case.packing import unpack
from forecase.models.case.table import CaseTable
from forecase.models.distribution import Integers

UNDECIDED = -1


class OutcomeTable(NamedTuple):
    """For each kind of step, the place of the outcome that it decides."""

    steps: Steps
    decided: Integers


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
        steps = named_steps(self._steps)
        self.table = OutcomeTable(steps, np.array(list(map(self.of_step, steps.tolist()))))

    def of_step(self, step: int) -> int:
        """The place among `names` of the outcome that a step decides, or UNDECIDED."""
        return next((at for at, each in enumerate(self._steps) if step in each), UNDECIDED)

    def of_cases(self, cases: CaseTable) -> Integers:
        decided = np.full(len(cases), UNDECIDED)
        if self.names:
            _decide_all(self.table, cases.packed, cases.starts, np.empty(1, CASE), decided)
        return decided


@inlined
def note_outcome(table: OutcomeTable, case: Record, event: Record) -> None:
    """Keep in the case what decides its outcome, before this event is added to it."""
    if _decides(table, event.step) != UNDECIDED:
        time, step = _first(table, case)
        is_first = event.time < time
        case.outcome_at, case.outcome_step = (event.time, event.step) if is_first else (time, step)


@compiled
def _decide_all(
    table: OutcomeTable, packed: Bytes, starts: Integers, room: Records, decided: Integers
) -> None:
    for row in range(len(starts)):
        unpack(packed, starts[row], room, 0)
        decided[row] = _decides(table, _first(table, room[0])[1])


@inlined
def _decides(table: OutcomeTable, step: np.uint64) -> int:
    return table.decided[kind_of(table.steps, step)]


@inlined
def _first(table: OutcomeTable, case: Record) -> tuple[float, np.uint64]:
    if _decides(table, case.outcome_step) != UNDECIDED:
        return case.outcome_at, case.outcome_step
    # Its events may have come under a model with other outcomes.
    time, step = math.inf, np.uint64(0)
    for total in case.totals[: case.totals_count]:
        if total.time < time and _decides(table, total.step) != UNDECIDED:
            time, step = total.time, total.step
    return time, step
