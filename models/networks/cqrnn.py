"""Att-Bi-CQRNN, for remaining time (Xu Xingrong and others).

Convolution, max pooling, dropout, a quasi-recurrent layer in both directions, and attention. The
paper ends in one number; this ends in bins of remaining time, which give quantiles and risk alike.
"""

import torch
from torch import Tensor, nn

from forecase.models.features.layout import WINDOW, Sizes
from forecase.models.networks.layers import Dropout, EventEmbedding, Head, Logits
from forecase.models.networks.spec import NetworkSpec


def _windows(events: Tensor, before: int, after: int) -> Tensor:
    """Join each event with its neighbours, so that a convolution is one matrix product."""
    padded = nn.functional.pad(events, (0, 0, 0, 0, before, after))
    return torch.cat([padded[at : at + len(events)] for at in range(before + after + 1)], dim=2)


class QuasiRecurrent(nn.Module):
    """A QRNN of filter width 2 with forget and output gates (Bradbury and others, 2017)."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.candidate = nn.Linear(2 * inputs, units)
        self.forget = nn.Linear(2 * inputs, units)
        self.output = nn.Linear(2 * inputs, units)

    def forward(self, events: Tensor) -> Tensor:
        """[events, cases, inputs] to [events, cases, units]."""
        pairs = _windows(events, 1, 0)
        candidates = self.candidate(pairs).tanh()
        cells = [torch.zeros_like(candidates[0])]
        for candidate, forget in zip(candidates, self.forget(pairs).sigmoid(), strict=True):
            cells.append(torch.lerp(candidate, cells[-1], forget))
        return torch.stack(cells[1:]) * self.output(pairs).sigmoid()


class BidirectionalQrnn(nn.Module):
    """A bidirectional QRNN layer."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.onward = QuasiRecurrent(inputs, units)
        self.backward = QuasiRecurrent(inputs, units)

    def forward(self, events: Tensor) -> Tensor:
        """[events, cases, inputs] to [events, cases, 2 * units]."""
        return torch.cat([self.onward(events), self.backward(events.flip(0)).flip(0)], dim=2)


class Convolution(nn.Module):
    """A 1-D convolution over events, with max pooling and dropout."""

    def __init__(self, units: int, dropout: float) -> None:
        super().__init__()
        self.filters = nn.Linear(3 * units, units)
        self.dropout = Dropout(dropout)

    def forward(self, events: Tensor) -> Tensor:
        """[events, cases, units] to [events / 2, cases, units], by max pooling."""
        local = self.filters(_windows(events, 1, 1)).relu()
        return self.dropout(torch.maximum(local[0::2], local[1::2]))


class Attention(nn.Module):
    """Additive attention pooling over events."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.keys = nn.Linear(inputs, units)
        self.query = nn.Parameter(torch.zeros(units))

    def forward(self, states: Tensor) -> Tensor:
        """[events, cases, inputs] to [cases, inputs]."""
        weights = (self.keys(states).tanh() * self.query).sum(2, keepdim=True).softmax(0)
        return (weights * states).sum(0)


class AttBiCqrnn(nn.Module):
    """The attention-based bidirectional convolutional QRNN."""

    def __init__(self, sizes: Sizes, part: NetworkSpec) -> None:
        super().__init__()
        units, is_one_way = part.units, "second direction" in part.without
        layer, state = (QuasiRecurrent, units) if is_one_way else (BidirectionalQrnn, 2 * units)
        self.states = nn.Sequential(
            EventEmbedding(sizes, WINDOW, units, part.reads_context),
            nn.Identity() if "convolution" in part.without else Convolution(units, part.dropout),
            layer(units, units),
            *(layer(state, units) for _ in range(part.layers - 1)),
        )
        self.attention = None if "attention" in part.without else Attention(state, units)
        self.head = Head(sizes, part, state)

    def forward(self, features: Tensor) -> Logits:
        states = self.states(features)
        return self.head(states[-1] if self.attention is None else self.attention(states), features)
