"""SSMF, a stack of three models for remaining time (Li Shuaibiao and others).

For each step that can still follow the current one, naive Bayes gives its chance and support vector
regression the time until it. An LSTM reads those branches, and not the events that have happened.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecase.models.features.layout import CODES, GAP_BINS, GAPS, RESOURCES, STEPS, Sizes
from forecase.models.networks.layers import Head, Logits, last_state
from forecase.models.networks.spec import NetworkSpec

BRANCHES = 12
# Kernel regression is quadratic in its samples, so each step keeps this many, in few dimensions.
SUPPORTS = 256
DIMENSIONS = 12
COMMON_RESOURCES = 64
NO_BRANCH = -1


class Branches(NamedTuple):
    """The first level's forecast for each step that can still follow.

    Each is [cases, BRANCHES]. The first branch is the end, and the nearest steps come last.
    """

    steps: Tensor  # NO_BRANCH where fewer can follow
    is_next: Tensor  # probabilities, which add up to 1
    is_reached: Tensor  # probabilities, next or later
    time: Tensor  # until it is reached, ranked among the remaining times


class FirstLevel(nn.Module):
    """Holds a naive Bayes classifier and support vectors for each current step."""

    followers: Tensor
    log_odds: Tensor  # of being next and of being reached, for each value of each predictor
    centres: Tensor
    axes: Tensor
    supports: Tensor
    coefficients: Tensor
    intercepts: Tensor

    def __init__(self, sizes: Sizes, reads_context: bool) -> None:
        super().__init__()
        steps, numbers = sizes.steps, sizes.numbers
        self.predictor_sizes = [1, steps, steps, GAP_BINS, COMMON_RESOURCES if reads_context else 1]
        self.register_buffer("followers", torch.full((steps, BRANCHES), NO_BRANCH))
        self.register_buffer(
            "log_odds", torch.zeros(steps, sum(self.predictor_sizes), 2 * BRANCHES)
        )
        self.register_buffer("centres", torch.zeros(steps, numbers))
        self.register_buffer("axes", torch.zeros(numbers, DIMENSIONS))
        self.register_buffer("supports", torch.zeros(steps, SUPPORTS, DIMENSIONS))
        self.register_buffer("coefficients", torch.zeros(steps, SUPPORTS, BRANCHES))
        self.register_buffer("intercepts", torch.zeros(steps, BRANCHES))

    def forward(self, features: Tensor) -> Branches:
        current = current_step(features)
        steps = self.followers[current]
        odds = self.log_odds[current[:, None], self.predictors(features)].sum(1)
        odds = odds.masked_fill((steps == NO_BRANCH).repeat(1, 2), -1e4)
        distances = (self.supports[current] - self.points(features)[:, None]).square().sum(2)
        time = ((-distances).exp()[:, :, None] * self.coefficients[current]).sum(1)
        return Branches(
            steps,
            odds[:, :BRANCHES].softmax(1),
            odds[:, BRANCHES:].contiguous().sigmoid(),
            (time + self.intercepts[current]).clamp(0, 1),
        )

    def predictors(self, features: Tensor) -> Tensor:
        """[cases, 5] rows of `log_odds`: the prior, two earlier steps, the gap and the resource."""
        columns = [0, STEPS.stop - 2, STEPS.stop - 3, GAPS.stop - 1, RESOURCES.stop - 1]
        counts = torch.tensor(self.predictor_sizes, device=features.device)
        return features[:, columns].long().minimum(counts - 1) + counts.cumsum(0) - counts

    def points(self, features: Tensor) -> Tensor:
        """[cases, DIMENSIONS]: how each case differs from the usual one at its step."""
        return (features[:, CODES:] - self.centres[current_step(features)]) @ self.axes


class Ssmf(nn.Module):
    """The stacked model: an LSTM over the branches that the first level forecasts."""

    def __init__(self, sizes: Sizes, part: NetworkSpec) -> None:
        super().__init__()
        self.first_level = FirstLevel(sizes, part.reads_context)
        self.names = nn.Embedding(sizes.steps + 1, part.units)
        self.figures = nn.Linear(3, part.units)
        self.cell = nn.LSTMCell(part.units, part.units)
        # The paper has an LSTM for each current step. This one is told the step.
        self.current = nn.Embedding(sizes.steps, part.units)
        self.head = Head(sizes, part, 2 * part.units)

    def forward(self, features: Tensor) -> Logits:
        return self.second_level(self.first_level(features), features)

    def second_level(self, branches: Branches, features: Tensor) -> Logits:
        figures = self.figures(torch.stack(branches[1:], dim=2) * 8 - 4)
        sequence = (self.names(branches.steps - NO_BRANCH) + figures).transpose(0, 1).contiguous()
        summary = [last_state(self.cell, sequence), self.current(current_step(features))]
        return self.head(torch.cat(summary, dim=1), features)


def current_step(features: Tensor) -> Tensor:
    return features[:, STEPS.stop - 1].long()
