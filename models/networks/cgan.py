"""A conditional GAN for the time to the next event (Gamallo Fernández, 2021).

Both networks read the last four events with an LSTM, and the discriminator takes the candidate time
as a separate input. Two changes keep the generator from collapsing to zero: times are scaled by
rank, and its output rises with one noise value, so that noise 0.1, 0.5 and 0.9 give the quantiles.
"""

import torch
from torch import Tensor, nn

from forecase.models.features.layout import Sizes
from forecase.models.networks.layers import (
    ContextEmbedding,
    EventEmbedding,
    Head,
    Logits,
    last_state,
)
from forecase.models.networks.spec import NetworkSpec

PREFIX_EVENTS = 4


class PrefixLstm(nn.Module):
    """An LSTM encoder of a case's last events."""

    def __init__(self, sizes: Sizes, units: int, resources: bool = True) -> None:
        super().__init__()
        self.events = EventEmbedding(sizes, PREFIX_EVENTS, units, resources)
        self.cell = nn.LSTMCell(units, units)

    def forward(self, features: Tensor) -> Tensor:
        """[cases, features] to [cases, units]."""
        return last_state(self.cell, self.events(features))


class Generator(nn.Module):
    """The CGAN's generator, of the time to the next event.

    Also scores the next step, since what comes next and when are one question.
    """

    def __init__(self, sizes: Sizes, part: NetworkSpec) -> None:
        super().__init__()
        self.prefix = PrefixLstm(sizes, part.units, part.reads_context)
        self.head = Head(sizes, part, part.units)

    def forward(self, features: Tensor) -> Logits:
        """The gap's logits are the [cases, bins] that `generate` takes."""
        return self.head(self.prefix(features), features)

    @staticmethod
    def generate(bins: Tensor, noise: Tensor) -> Tensor:
        """Turn [cases, n] uniform noise into [cases, n] ranked times, differentiably."""
        shares = bins.softmax(1)
        upper = shares.cumsum(1)
        chosen = torch.searchsorted(upper.detach(), noise).clamp(max=bins.shape[1] - 1)
        short = (upper.gather(1, chosen) - noise) / shares.gather(1, chosen).clamp(min=1e-3)
        return (chosen + 1 - short.clamp(0, 1)) / bins.shape[1]


class Discriminator(nn.Module):
    """The CGAN's discriminator, which tells real times from generated ones."""

    centres: Tensor

    def __init__(self, sizes: Sizes, units: int = 16, width: int = 48) -> None:
        super().__init__()
        self.prefix = PrefixLstm(sizes, units)
        self.summary = nn.Linear(units, width)
        self.context = ContextEmbedding(sizes, width)
        self.register_buffer("centres", torch.linspace(0, 1, 12))
        self.candidate = nn.Linear(len(self.centres), width)
        self.verdict = nn.Linear(width, 1)

    def condition(self, features: Tensor) -> Tensor:
        """[cases, features] to [cases, width]."""
        return self.summary(self.prefix(features)) + self.context(features)

    def forward(self, condition: Tensor, times: Tensor) -> Tensor:
        """Logits that each of [cases, n] ranked times is the real one."""
        candidates = self.candidate(((times[:, :, None] - self.centres) * 8).tanh())
        return self.verdict(nn.functional.silu(condition[:, None] + candidates))[:, :, 0]
