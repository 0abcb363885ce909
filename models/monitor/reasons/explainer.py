"""Reasons: the few things that most raise a case's risk, by the model that gave that risk.

Each deviation is made usual in turn, and the risk is worked out again. An overdue target's risk is
1 whatever the model thinks, so there each deviation is instead added, alone, to a usual case.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from forecase.compiled import Records
from forecase.events.messages import Factor
from forecase.models.case.table import CaseTable
from forecase.models.distribution import UNSEEN, Flags, Floats, Integers
from forecase.models.model import Model
from forecase.models.monitor.forecaster import Estimates
from forecase.models.monitor.reasons.clock_text import describe_clock
from forecase.models.monitor.reasons.counterfactuals import CHANGE, histories_of, made_usual
from forecase.models.monitor.reasons.deviations import Deviations
from forecase.models.monitor.snapshot import Snapshots
from forecase.models.sla.clock import SENT
from forecase.models.sla.status import Readings
from forecase.models.sla.targets import Sla
from forecase.times import describe_duration

MAX_FACTORS = 4
# A factor must raise both the odds and the risk by this much.
MIN_ODDS_RATIO = 1.25
MIN_RISE = 0.02
CHUNK_CASES = 1_024

Estimate = Callable[[CaseTable, Integers, Floats, Readings], Estimates]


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
        snapshots: Snapshots,
        targets: Integers,
        clocks: Readings,
        with_factors: Flags,
        risk: Floats,
    ) -> list[Explanation]:
        """For each snapshot: a target's index, a row of `clocks`, and that target's risk."""
        states, taken, own = snapshots.states, snapshots.rows, (np.arange(len(targets)), targets)
        head, of_target = states.head, [self._sla.targets[each] for each in targets.tolist()]
        texts = map(
            describe_clock, of_target, clocks.of_targets(targets), head["scored_at"].tolist()
        )
        found = [Explanation([each], []) for each in texts]

        def with_steps(chosen: Flags) -> list[tuple[int, str]]:
            rows = np.flatnonzero(chosen)
            names = (states.texts.of(head[each][rows]) for each in ("activity", "lifecycle"))
            return list(zip(rows.tolist(), map(self._vocabulary.name, *names), strict=True))

        for row, step in with_steps(head["is_gone"]):
            text = f"gone from the export of open cases after {step}, so its result is unknown"
            found[row].reasons[0] = text
        for row, step in with_steps(taken["is_inferred_end"] & ~head["is_gone"]):
            quiet = describe_duration(head["scored_at"][row] - head["time"][row])
            found[row].reasons.append(f"taken as finished after {quiet} of quiet since {step}")
        at_stake = (
            clocks.is_open[own] & with_factors & ~(head["is_gone"] | taken["is_inferred_end"])
        )
        for row, step in with_steps(at_stake & (taken["step"] == UNSEEN)):
            found[row].reasons.append(f"its last step, {step}, was never seen in training")

        rows = np.flatnonzero(at_stake)
        for some in (rows[at : at + CHUNK_CASES] for at in range(0, len(rows), CHUNK_CASES)):
            given = snapshots[some], targets[some], clocks.of_rows(some), risk[some]
            owners, factors = self._weigh(*given)
            for row, factor in zip(some[owners].tolist(), factors, strict=True):
                found[row].factors.append(factor)
                found[row].reasons.append(factor.text)
        is_high = risk >= np.array([each.rules.threshold for each in self._sla.targets])[targets]
        for row, step in with_steps(at_stake & is_high & ~clocks.is_late[own] & self._has_norms):
            if len(found[row].reasons) == 1:
                found[row].reasons.append(f"no one thing sets it apart from others at {step}")
        return found

    def _weigh(
        self, snapshots: Snapshots, targets: Integers, clocks: Readings, risk: Floats
    ) -> tuple[Integers, list[Factor]]:
        """The factors with the row of each, a row's strongest first."""
        states = snapshots.states
        histories = histories_of(states, snapshots.rows["as_of"], targets, clocks)
        is_sent = clocks.source[np.arange(len(targets)), targets] == SENT
        deviations = self._deviations.find(states, histories, is_sent)
        if not len(owners := deviations["history"]):
            return owners, []
        changes, is_late = _changes(owners, histories["is_late"]), histories["is_late"][owners]
        risks = self._risks_if_usual(states, histories, deviations, changes, clocks)
        changed, base = risks[: len(owners)], risk.copy()
        base[changes["history"][len(owners) :]] = risks[len(owners) :]
        high, low = np.where(is_late, [changed, base[owners]], [base[owners], changed])
        counts = (high - low >= MIN_RISE) & (high * (1 - low) >= MIN_ODDS_RATIO * low * (1 - high))
        rises = (high - low) * counts
        # Factors can overlap, and their shares must not add up to more than the whole.
        whole = np.where(histories["is_late"], 1.0, risk)
        whole = np.maximum(whole, np.bincount(owners, rises, len(whole)))
        order = np.lexsort([-rises, owners])
        places = np.arange(len(owners)) - owners.searchsorted(owners)
        chosen = order[counts[order] & (places < MAX_FACTORS)]
        factors = list(self._deviations.describe(states, histories, deviations.take(chosen)))
        shares = np.floor(rises[chosen] / whole[owners[chosen]] * 1_000) / 1_000
        for factor, share in zip(factors, shares.tolist(), strict=True):
            factor.share = share
        return owners[chosen], factors

    def _risks_if_usual(
        self,
        states: CaseTable,
        histories: Records,
        deviations: Records,
        changes: Records,
        clocks: Readings,
    ) -> Floats:
        usual, as_of, deadlines = made_usual(
            self._sla.table, states, histories, deviations, changes
        )
        clocks = clocks.of_rows(changes["history"])
        own = np.arange(len(changes)), histories["target"][changes["history"]]
        clocks.is_late[own] = is_late = np.isnan(deadlines)
        clocks.deadline[own] = np.where(is_late, as_of, deadlines)
        # What would still be late has a risk of 1, whatever the model thinks.
        clocks.is_running &= clocks.risk(np.zeros(clocks.rows.shape))[own] < 1
        steps = self._vocabulary.places(usual.column("step"))
        return self._estimate(usual, steps, as_of, clocks).risk[own]


def _changes(owners: Integers, is_late: Flags) -> Records:
    """One for each deviation, and then one with all of them for each late case that has any."""
    late = np.unique(owners[is_late[owners]])
    changes, places = np.empty(len(owners) + len(late), CHANGE), np.arange(len(owners))
    changes["history"] = rows = np.append(owners, late)
    changes["first"], changes["last"] = (owners.searchsorted(rows, e) for e in ("left", "right"))
    changes["kept"] = np.append(np.where(is_late[owners], places, -1), np.full(len(late), -1))
    alone = places[~is_late[owners]]
    changes["first"][alone], changes["last"][alone] = alone, alone + 1
    return changes
