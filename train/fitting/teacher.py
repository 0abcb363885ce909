"""The teacher: random forests, whose distributions the networks learn to give.

A network that learns each duration as it happened soon knows its few cases by heart. A forest
averages like cases, and is far steadier on later ones, but is too slow to serve.
"""

from typing import NamedTuple

import numpy as np
import torch
from sklearn.tree import ExtraTreeRegressor
from torch import Tensor
from torch.nn.functional import embedding_bag

from forecase.models.distribution import END, UNSEEN, Floats, Integers
from forecase.models.features.encoder import Encoder
from forecase.models.features.layout import CODES, RESOURCES, STEPS, Features, clock_task
from forecase.train.dataset.examples import Batch, DurationLabels

TREES = 30
# A tree's splits are chosen on some of the cases, and its leaves are then filled with them all.
CASE_SHARE, MAX_TREE_ROWS = 0.3, 25_000
MIN_LEAF_ROWS = 15
INPUT_SHARE = 0.25
TAUGHT_STEPS = 64  # the last of them stands for all the rarer ones
NAMED_RESOURCES = 40
SPLIT_STEPS, SPLIT_LEVELS = 24, 8
# Where no like case has been followed so far, the hazard is that of all cases.
PRIOR_WEIGHT = 0.002
# The share of a target that is what really happened, from which a network learns what trees miss.
# It rises with the number of cases, and is half of this at so many.
TRUTH_SHARE, HALF_TRUTH_CASES = 0.3, 3_000


class _Duration(NamedTuple):
    """One task's labels as a life table reads them."""

    place: Tensor  # [rows, 1]: the bin of the event, or else that of the horizon
    followed: Tensor  # [rows, 1]: how many bins the log shows whole
    labels: DurationLabels
    edges: Floats
    causes: int

    @classmethod
    def of(cls, labels: DurationLabels, edges: Floats, causes: int) -> "_Duration":
        bins = len(edges) - 1
        place, followed = ((each * bins).long()[:, None] for each in (labels.value, labels.horizon))
        return cls(place.clamp(max=bins - 1), followed, labels, edges, causes)

    @property
    def bins(self) -> Tensor:
        return torch.arange(len(self.edges) - 1)

    def happened(self) -> Tensor:
        """[rows, causes, bins]"""
        when = (self.bins == self.place) & (self.labels.observed[:, None] > 0)
        return when[:, None] & (torch.arange(self.causes) == self.labels.cause[:, None])[:, :, None]

    def counts(self) -> Tensor:
        """[rows, 1 + causes, bins]: whether it was at risk in each bin, and whether it ended."""
        at_risk = (self.bins <= self.place) & (self.bins < self.followed)
        at_risk = (at_risk & (self.labels.weight[:, None] > 0))[:, None]
        return torch.cat([at_risk, at_risk & self.happened()], 1)

    def completed(self, shares: Tensor) -> Tensor:
        """What happened, or for an open case the part of `shares` that still can."""
        later = (shares + 1e-9) * (self.bins >= self.place)[:, None]
        later /= later.sum((1, 2), keepdim=True)
        return torch.where(self.labels.observed[:, None, None] > 0, self.happened(), later)


class _Forest:
    """Extremely randomised trees, which tell apart the examples' `answers`."""

    def __init__(
        self, inputs: Features, answers: Tensor, cases: Integers, random: np.random.Generator
    ) -> None:
        self._trees, exact = [], answers.double().numpy()
        for seed in random.integers(2**31, size=TREES).tolist():
            lots = random.random(cases.max() + 1)[cases]
            rows = np.flatnonzero(lots <= max(CASE_SHARE, lots.min()))[:MAX_TREE_ROWS]
            tree = ExtraTreeRegressor(
                min_samples_leaf=MIN_LEAF_ROWS, max_features=INPUT_SHARE, random_state=seed
            )
            self._trees.append(tree.fit(inputs[rows], exact[rows], check_input=False))

    def leaves(self, inputs: Features) -> Tensor:
        """[examples, trees], numbered through the whole forest."""
        found, first = [], 0
        for tree in self._trees:
            numbers = np.cumsum(tree.tree_.children_left < 0)
            found.append(first - 1 + numbers[tree.apply(inputs, check_input=False)])
            first += numbers[-1]
        return torch.from_numpy(np.column_stack(found))


class Teacher:
    """One forest with the next steps in each leaf, and one with a life table for each duration."""

    def __init__(
        self, encoder: Encoder, examples: Batch, recency: Floats, random: np.random.Generator
    ) -> None:
        """The examples come in random order, and `recency` weighs them."""
        self._encoder, inputs = encoder, _inputs(encoder, examples)
        self._read = inputs.min(axis=0) < inputs.max(axis=0)
        # The weights follow drift. Splits on the date would learn what held in one spell only.
        self._read[encoder.groups.get("start date", np.zeros(0, int)) - CODES] = False
        self._read[0] = True  # a tree needs one
        inputs, cases = inputs.compress(self._read, 1), examples.case.numpy()
        count = len(np.unique(cases))
        self._truth_share = TRUTH_SHARE * count / (count + HALF_TRUTH_CASES)
        weights, durations = torch.from_numpy(recency).float()[:, None], self._durations(examples)

        def means(leaves: Tensor, values: Tensor) -> Tensor:
            return _sums(leaves, values.flatten(1) * weights) / _sums(leaves, weights)

        steps = examples.next_step[:, None].clamp(max=TAUGHT_STEPS - 1)
        steps = (steps == torch.arange(min(encoder.sizes.steps, TAUGHT_STEPS))).float()
        self._by_step = _Forest(inputs, steps[:, :SPLIT_STEPS], cases, random)
        self._steps = means(self._by_step.leaves(inputs), steps)

        last = examples.features[:, STEPS.stop - 1].long()
        answers = torch.cat([_split_answers(each, last) for each in durations.values()], 1)
        self._by_time = _Forest(inputs, answers, cases, random)
        leaves, self._tables = self._by_time.leaves(inputs), {}
        for task, each in durations.items():
            counts = each.counts()
            self._tables[task] = means(leaves, counts), _hazards((counts * weights[:, None]).sum(0))

    def targets(self, batch: Batch) -> dict[str, Tensor]:
        """The shares that a network should give: [examples, steps] or [examples, causes * bins]."""
        inputs = _inputs(self._encoder, batch).compress(self._read, 1)
        steps = embedding_bag(self._by_step.leaves(inputs), self._steps, mode="mean")
        # Where a case went on to an unknown step, that is shared out like the known ones.
        onward = steps[:, END + 1 :]
        onward *= (1 - steps[:, END, None]) / onward.sum(1, keepdim=True).clamp(min=1e-9)
        leaves, found = self._by_time.leaves(inputs), {"step": steps}
        for task, each in self._durations(batch).items():
            tables, overall = self._tables[task]
            like = embedding_bag(leaves, tables, mode="mean").unflatten(1, (1 + each.causes, -1))
            shares = _shares(_hazards(like, overall, PRIOR_WEIGHT))
            found[task] = shares.lerp(each.completed(shares), self._truth_share).flatten(1)
        return found

    def _durations(self, batch: Batch) -> dict[str, _Duration]:
        encoder = self._encoder
        clocks = enumerate(zip(batch.clocks, encoder.clock_edges, strict=True))
        return {
            "gap": _Duration.of(batch.gap, encoder.gap_edges, 1),
            "remaining": _Duration.of(batch.remaining, encoder.remaining_edges, 1),
            **{clock_task(at): _Duration.of(labels, edges, 2) for at, (labels, edges) in clocks},
        }


def _inputs(encoder: Encoder, batch: Batch) -> Features:
    features, steps = batch.features.numpy(), np.arange(min(encoder.sizes.steps, TAUGHT_STEPS))
    last, before = (features[:, STEPS.stop - back, None] == steps for back in (1, 2))
    resource = features[:, RESOURCES.stop - 1, None] == UNSEEN + 1 + np.arange(NAMED_RESOURCES)
    # The last step tells most, so it gets two chances to be drawn.
    return np.hstack([features[:, CODES:], last, last, before, resource], dtype=np.float32)


def _sums(groups: Tensor, values: Tensor) -> Tensor:
    """Of [rows, n] values, over the rows in each of the [rows, k] groups that they belong to."""
    flat = groups.flatten()
    rows = flat.argsort(stable=True) // groups.shape[1]
    sizes = flat.bincount()
    return embedding_bag(rows, values, sizes.cumsum(0) - sizes, mode="sum")


def _hazards(counts: Tensor, prior: Tensor | None = None, weight: float = 1.0) -> Tensor:
    """[..., 1 + causes, bins] counts to [..., causes, bins]."""
    at_risk, ended = counts[..., :1, :], counts[..., 1:, :]
    if prior is None:
        totals = ended.sum(-1, keepdim=True) + 1e-3
        prior = 0.5 * totals / totals.sum()
    return (ended + weight * prior) / (at_risk + weight)


def _shares(hazards: Tensor) -> Tensor:
    """Whatever reaches the last bin ends in it."""
    hazards[..., -1] /= hazards[..., -1].sum(-1, keepdim=True)
    beyond = (1 - hazards.sum(-2, keepdim=True)).clamp(min=0).cumprod(-1).roll(1, -1)
    beyond[..., 0] = 1
    return hazards * beyond


def _split_answers(duration: _Duration, steps: Tensor) -> Tensor:
    """What a split should tell apart: whether the duration is within each of some levels.

    An open case gets the chances of the cases at its step. Long durations weigh more.
    """
    counts = duration.counts().float()
    by_step = _sums(steps[:, None], counts.flatten(1)).unflatten(1, counts.shape[1:])
    shares = _shares(_hazards(by_step, _hazards(counts.sum(0))))[steps]
    bins = len(duration.bins)
    levels = np.linspace(0.04 * bins, 0.96 * bins - 1, SPLIT_LEVELS).astype(int)
    reach = duration.edges[levels + 1]
    weights = torch.from_numpy((np.gradient(reach) / reach[-1] + 0.02) ** 0.25).float()
    within = duration.completed(shares).sum(1).cumsum(1)[:, levels]
    return within * weights / weights.norm() * duration.labels.weight[:, None]
