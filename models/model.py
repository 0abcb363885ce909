"""A trained model: its encoder, networks and lookup table, and the card that describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from forecase.compiled import vectorised
from forecase.config.settings import Rules
from forecase.models.baseline import Lookup
from forecase.models.card import Card
from forecase.models.case.hashing import case_key
from forecase.models.case.outcomes import Outcomes
from forecase.models.case.table import CaseTable
from forecase.models.distribution import END, Durations, Flags, Floats, Forecast, Integers, TimeLeft
from forecase.models.features.encoder import Encoder
from forecase.models.features.layout import FIRST_STEP, STEPS
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.inference import Inference
from forecase.models.norms import Norms


@dataclass(frozen=True)
class Model:
    """A trained model, which forecasts a batch of cases."""

    card: Card
    encoder: Encoder
    networks: Ensemble
    lookup: Lookup
    # A `case_key` for each case in the log that it was trained on.
    known_cases: NDArray[np.int64]
    norms: Norms = field(default_factory=Norms)
    # The rules that its registry remembers, which may be newer than those it was trained with.
    remembered_rules: Rules | None = None

    def __repr__(self) -> str:
        return f"<Model {self.card.version}>"

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.networks)

    @property
    def rules(self) -> Rules:
        return self.remembered_rules or self.card.recipe.rules

    def amended(self, **card_fields: object) -> "Model":
        return replace(self, card=msgspec.structs.replace(self.card, **card_fields))

    def knows(self, starts: Mapping[str, float]) -> list[bool]:
        """Whether each case, given by its id and start, was in the training log."""
        return np.isin([case_key(*each) for each in starts.items()], self.known_cases).tolist()

    def began_midway(self, cases: CaseTable) -> Flags:
        """Whether each was first seen at a step with which cases do not begin."""
        first_steps = self.encoder.vocabulary.places(cases.column("first_step"))
        return self.lookup.starts_cases[first_steps] == 0

    def forecast(self, cases: CaseTable, silence: Floats) -> Forecast:
        outputs = self.inference.run(features := self.encoder.encode(cases, silence))
        # One value that is not finite spoils all of its task's.
        if not np.isfinite(sum(each[:, 0] for each in outputs.values())).all():
            raise FloatingPointError("the networks gave values that are not finite")
        outcomes = outputs.pop("outcome", None)
        next_steps, gap, remaining, *clocks = outputs.values()
        steps, calibration = next_steps.astype(np.float64, order="C"), self.card.calibration
        # Of a case first seen midway, only its last step is a sure guide to what can follow.
        first, last = features[:, [FIRST_STEP, STEPS.stop - 1]].astype(np.int64).T
        if len(rows := np.flatnonzero(self.lookup.starts_cases[first] == 0)):
            can_follow = self.lookup.next_steps[last[rows]] > 0
            shares = steps[rows] * (can_follow + 1e-3)
            steps[rows] = shares / shares.sum(axis=1, keepdims=True)
        return Forecast(
            steps,
            Durations(self.encoder.gap_edges, _levels(gap), calibration.gap),
            Durations(self.encoder.remaining_edges, _levels(remaining), calibration.remaining),
            list(map(_time_left, clocks, self.encoder.clock_edges, calibration.of_clocks())),
            None if outcomes is None else self._outcomes(outcomes, last),
        )

    @cached_property
    def lookup_outcomes(self) -> Floats:
        """[steps, named outcomes and none of them]: the lookup table's, for a case that goes on."""
        outcomes, pairs = Outcomes(self.card.recipe.outcomes), self.card.recipe.outcomes
        keys = self.encoder.vocabulary.keys_as_named(each.partition("=")[2] for each in pairs)
        groups = np.array(list(map(outcomes.of_step, keys)))
        named = self.lookup.next_steps @ self.lookup.first_reached(groups, len(outcomes.names))
        named /= np.maximum(1 - self.lookup.next_steps[:, END, None], 1e-12)
        return np.column_stack([named, (1 - named.sum(axis=1)).clip(min=0)])

    def _outcomes(self, shares: NDArray[np.float32], steps: Integers) -> Floats:
        by_name = shares.reshape(len(shares), len(self.encoder.encoding.outcomes) + 1, -1)
        claimed, weight = by_name.sum(axis=2, dtype=np.float64), self.card.calibration.lookup_weight
        return (1 - weight) * claimed + weight * self.lookup_outcomes[steps]


def _time_left(shares: NDArray[np.float32], edges: Floats, observed: Sequence[float]) -> TimeLeft:
    """From the bins in which a clock stops, followed by those in which it is cancelled."""
    stopped, cancelled = map(_levels, np.split(shares, 2, axis=1))
    return TimeLeft(Durations(edges, stopped + cancelled, observed), stopped)


def _levels(shares: NDArray[np.float32]) -> NDArray[np.float32]:
    levels = np.zeros((shares.shape[1] + 1, len(shares)), np.float32)
    _accumulate(np.ascontiguousarray(shares.T), levels)
    return levels.T


@vectorised
def _accumulate(shares: NDArray[np.float32], levels: NDArray[np.float32]) -> None:
    """Over the first axis, which numpy's `cumsum` takes ten times as long for."""
    for at in range(len(shares)):
        before, own, after = levels[at], shares[at], levels[at + 1]
        for case in range(len(own)):
            after[case] = before[case] + own[case]
