"""Reasons: the few things that most raise a case's risk, by the model that gave that risk.

Each deviation is made usual in turn, and the risk is worked out again. An overdue target's risk is
1 whatever the model thinks, so there each deviation is instead added, alone, to a usual case.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from forecase.events.messages import Factor
from forecase.models.case.state import Case
from forecase.models.distribution import UNSEEN, Floats, Integers
from forecase.models.model import Model
from forecase.models.monitor.forecaster import Estimates
from forecase.models.monitor.reasons.clock_text import describe_clock
from forecase.models.monitor.reasons.counterfactuals import Deviation, History
from forecase.models.monitor.reasons.deviations import Deviations
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.sla.status import Readings
from forecase.models.sla.targets import Sla
from forecase.times import describe_duration

MAX_FACTORS = 4
# A factor must raise both the odds and the risk by this much.
MIN_ODDS_RATIO = 1.25
MIN_RISE = 0.02
CHUNK_CASES = 256

Estimate = Callable[[list[Case], Integers, Floats, Readings], Estimates]


class Explanation(NamedTuple):
    """Why one case stands as it does to one target."""

    reasons: list[str]  # the first says how the clock stands, and the factors' texts follow
    factors: list[Factor]  # the strongest first


class Explainer:
    """Explains a batch at a time. A result depends on nothing but the model and its own case."""

    def __init__(self, model: Model, sla: Sla, estimate: Estimate, names_resources: bool) -> None:
        self._sla, self._estimate, self._vocabulary = sla, estimate, model.encoder.vocabulary
        self._deviations = Deviations(model, sla, names_resources)
        self._has_norms = bool(model.norms.ages)

    def explain(
        self,
        snapshots: Sequence[CaseSnapshot],
        targets: Sequence[int],
        clocks: Readings,
        with_factors: Sequence[bool] | None = None,
    ) -> list[Explanation]:
        """`targets` has an index for each snapshot, and `clocks` a row."""
        found, at_stake = [], {}
        for row, (snapshot, index) in enumerate(zip(snapshots, targets, strict=True)):
            target, clock = self._sla.targets[index], clocks.at(row, index)
            state, text = snapshot.state, describe_clock(target, clock, snapshot.state.scored_at)
            step = self._vocabulary.name(state.activity, state.lifecycle)
            found.append(Explanation(reasons := [text], []))
            if state.is_gone:
                reasons[0] = (
                    f"gone from the export of open cases after {step}, so its result is unknown"
                )
            elif snapshot.is_inferred_end:
                quiet = describe_duration(state.scored_at - state.time)
                reasons.append(f"taken as finished after {quiet} of quiet since {step}")
            elif clocks.is_open[row, index] and (with_factors is None or with_factors[row]):
                if snapshot.step == UNSEEN:
                    reasons.append(f"its last step, {step}, was never seen in training")
                at_stake[row] = History(state, snapshot.as_of, index, target, clock)

        rows = iter(at_stake)
        while some := list(islice(rows, CHUNK_CASES)):
            histories = [at_stake[row] for row in some]
            weighed = self._weigh(histories, clocks.of_rows(np.array(some)))
            for row, history, (risk, factors) in zip(some, histories, weighed, strict=True):
                found[row].factors.extend(factors)
                found[row].reasons.extend(each.text for each in factors)
                is_high = risk >= history.target.rules.threshold and not history.clock.is_late
                if is_high and self._has_norms and len(found[row].reasons) == 1:
                    step = self._vocabulary.name(history.case.activity, history.case.lifecycle)
                    found[row].reasons.append(f"no one thing sets it apart from others at {step}")
        return found

    def risks_if_usual(
        self, histories: Sequence[History], changes: Sequence[list[Deviation]], clocks: Readings
    ) -> Floats:
        """Row for row: the risk, had those deviations been usual."""
        states, as_of, deadlines = zip(*map(History.made_usual, histories, changes), strict=True)
        own = np.arange(len(states)), np.array([each.index for each in histories])
        deadline, is_late = clocks.deadline.copy(), clocks.is_late.copy()
        is_late[own] = np.isnan(deadlines)
        deadline[own] = np.where(is_late[own], as_of, deadlines)
        steps = self._vocabulary.places(np.array([each.step for each in states], np.uint64))
        clocks = replace(clocks, deadline=deadline, is_late=is_late)
        return self._estimate(list(states), steps, np.array(as_of), clocks).risk[own]

    def _weigh(
        self, histories: Sequence[History], clocks: Readings
    ) -> list[tuple[float, list[Factor]]]:
        """Each case's risk and its factors."""
        deviations = list(map(self._deviations.find, histories))
        rows, changes = [], []
        for row, (history, own) in enumerate(zip(histories, deviations, strict=True)):
            if history.clock.is_late:
                changes += [own, *([e for e in own if e is not kept] for kept in own)]
            else:
                changes += [[], *([each] for each in own)]
            rows += [row] * (1 + len(own))
        repeated = [histories[row] for row in rows]
        risks = iter(
            self.risks_if_usual(repeated, changes, clocks.of_rows(np.array(rows))).tolist()
        )

        weighed = []
        for history, own in zip(histories, deviations, strict=True):
            base, *others = islice(risks, 1 + len(own))
            risk = 1.0 if history.clock.is_late else base
            pairs = [(e, base) if history.clock.is_late else (base, e) for e in others]
            rises = [
                (high - low, each.factor)
                for (high, low), each in zip(pairs, own, strict=True)
                if high - low >= MIN_RISE and high * (1 - low) >= MIN_ODDS_RATIO * low * (1 - high)
            ]
            # Factors can overlap, and their shares must not add up to more than the whole.
            whole = max(risk, sum(rise for rise, _ in rises))
            rises.sort(key=lambda each: -each[0])
            for rise, factor in rises:
                factor.share = int(rise / whole * 1_000) / 1_000
            weighed.append((risk, [factor for _, factor in rises[:MAX_FACTORS]]))
        return weighed
