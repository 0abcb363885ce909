"""The supervised losses. Without a teacher's shares, they take an open case as censored."""

import numpy as np
import torch
from torch import Tensor, nn

from forecase.models.distribution import END, Floats
from forecase.models.features.encoder import Encoder
from forecase.models.features.layout import clock_task
from forecase.models.networks.layers import Logits
from forecase.train.dataset.examples import GOES_ON, Batch, DurationLabels
from forecase.train.presets import TrainingConfig

QUANTILE_WEIGHT = 60.0
OUTCOME_WEIGHT = 2.0
# Of the next step's loss. The rest is that of the step that really came.
TAUGHT_STEP_SHARE = 0.3


class SupervisedLoss:
    """The sum of the losses of those tasks that a network answers."""

    def __init__(self, encoder: Encoder, device: torch.device, config: TrainingConfig) -> None:
        self.device, self._config = device, config
        self._gap = DurationLoss(encoder.gap_edges, device)
        self._remaining = DurationLoss(encoder.remaining_edges, device)
        self._clocks = [DurationLoss(each, device) for each in encoder.clock_edges]
        self._outcomes = len(encoder.encoding.outcomes) + 1

    def __call__(self, network: nn.Module, batch: Batch) -> Tensor:
        return self.of_logits(network(batch.features), batch, network.training)

    def of_logits(self, logits: Logits, batch: Batch, is_training: bool) -> Tensor:
        taught = batch.taught.get
        loss = self._config.step_weight * next_step_loss(
            logits["step"], batch.next_step, taught("step")
        )
        if "gap" in logits:
            weight = self._config.supervised_gap_weight if is_training else 1.0
            loss = loss + weight * self._gap(logits["gap"], batch.gap, taught("gap"))
        if "remaining" in logits:
            loss = loss + self._config.remaining_weight * self._remaining(
                logits["remaining"], batch.remaining, taught("remaining")
            )
        for index, (of_clock, labels) in enumerate(zip(self._clocks, batch.clocks, strict=True)):
            if (task := clock_task(index)) in logits:
                loss = loss + of_clock(logits[task], labels, taught(task))
        if batch.outcome and "outcome" in logits:
            by_cause = logits["outcome"].softmax(1).unflatten(1, (self._outcomes, -1))
            likelihood = cause_likelihoods(by_cause, batch.outcome).sum(1)
            loss = loss - OUTCOME_WEIGHT * ((likelihood + 1e-6).log() * batch.outcome.weight).mean()
        return loss


def next_step_loss(logits: Tensor, labels: Tensor, taught: Tensor | None) -> Tensor:
    scores = logits.log_softmax(1)
    named = scores.gather(1, labels.clamp(min=0)[:, None])[:, 0]
    loss = -torch.where(labels == GOES_ON, scores[:, END + 1 :].logsumexp(1), named).mean()
    if taught is None:
        return loss
    rare = taught.shape[1] - 1
    scores = torch.cat([scores[:, :rare], scores[:, rare:].logsumexp(1, keepdim=True)], 1)
    return loss.lerp(-(taught * scores).sum(1).mean(), TAUGHT_STEP_SHARE)


def cause_likelihoods(shares: Tensor, labels: DurationLabels) -> Tensor:
    """[examples, causes, bins] to [examples, causes]: the part that agrees with what was seen.

    That is the cause's own bin, or for an open case all bins from its horizon's on. A bin that the
    horizon cuts would show only its quick causes, so every case that reaches it counts as open.
    """
    _, causes, bins = shares.shape
    place, cut = ((each * bins).long()[:, None] for each in (labels.value, labels.horizon))
    place, places = place.clamp(max=bins - 1), torch.arange(bins, device=shares.device)
    is_seen = (labels.observed[:, None] > 0) & ((place < cut) | (place == bins - 1))
    agrees = torch.where(is_seen, places == place, places >= place)
    is_possible = ~is_seen | (torch.arange(causes, device=shares.device) == labels.cause[:, None])
    return (shares * agrees[:, None]).sum(2) * is_possible


class DurationLoss:
    """Likelihood of the right bin, plus the ranked probability score.

    The latter is the quantile loss summed over all levels. It is weighted by each bin's width in
    seconds, so it minds most what the mean absolute error minds.
    """

    def __init__(self, edges: Floats, device: torch.device) -> None:
        self.bins = len(edges) - 1
        widths = np.diff(edges)
        # The few outcomes in the widest bins should not drown out all the rest.
        widths = widths.clip(max=np.quantile(widths, 0.9))
        self._weights = torch.tensor(widths / widths.sum(), dtype=torch.float32, device=device)
        self._places = torch.arange(self.bins, device=device)

    def __call__(self, logits: Tensor, labels: DurationLabels, taught: Tensor | None) -> Tensor:
        """A clock's `logits` have the bins twice. With no teacher, the labels alone are learned."""
        if taught is None:
            is_clock = logits.shape[1] > self.bins
            return (self._competing_risks if is_clock else self._censored)(logits, labels)
        scores = logits.log_softmax(1)
        misses = (scores.exp() - taught).unflatten(1, (-1, self.bins)).sum(1).cumsum(1)
        losses = QUANTILE_WEIGHT * (misses.square() @ self._weights) - (taught * scores).sum(1)
        return (losses * labels.weight).mean()

    def _competing_risks(self, logits: Tensor, labels: DurationLabels) -> Tensor:
        """The loss of when a clock ends, plus that of whether it then stops or is cancelled."""
        by_cause = logits.unflatten(1, (2, -1))
        either, rows = by_cause.logsumexp(1), torch.arange(len(logits), device=logits.device)
        place = self._place(labels).long()[:, 0]
        cause = by_cause[rows, labels.cause.long(), place] - either[rows, place]
        return self._censored(either, labels) - (cause * labels.observed * labels.weight).mean()

    def _censored(self, logits: Tensor, labels: DurationLabels) -> Tensor:
        shares, place = logits.softmax(1), self._place(labels)
        beyond = (self._places + 1 - place).clamp(0, 1)
        exact = shares.gather(1, place.long())[:, 0]
        likelihood = torch.where(labels.observed > 0, exact, (shares * beyond).sum(1))
        score = self.ranked_probability_score(shares, labels)
        return ((QUANTILE_WEIGHT * score - (likelihood + 1e-6).log()) * labels.weight).mean()

    def ranked_probability_score(self, shares: Tensor, labels: DurationLabels) -> Tensor:
        # Bins past the horizon are left out for finished cases too, or short cases would prevail.
        seen = self._places + 1 <= labels.horizon[:, None] * self.bins
        has_happened = (self._places + 1 > self._place(labels)).float()
        return ((shares.cumsum(1) - has_happened).square() * seen) @ self._weights

    def _place(self, labels: DurationLabels) -> Tensor:
        return (labels.value * self.bins).clamp(max=self.bins - 1e-3)[:, None]
