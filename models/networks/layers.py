"""The input and output layers that the networks have in common."""

import torch
from torch import Tensor, nn

from forecase.models.features.layout import (
    CODES,
    FIRST_STEP,
    GAP_BINS,
    GAPS,
    RESOURCES,
    STEPS,
    Sizes,
)
from forecase.models.networks.spec import NetworkSpec, Task

# For each task, [cases, steps] or [cases, bins].
Logits = dict[Task, Tensor]


def last_state(cell: nn.LSTMCell, sequence: Tensor) -> Tensor:
    """[length, cases, inputs] to [cases, units]."""
    # On a CPU, nn.LSTM picks its kernel by batch size, and the results differ.
    state = None
    for inputs in sequence:
        state = cell(inputs, state)
    assert state is not None
    return state[0]


class Dropout(nn.Dropout):
    """Draws a byte for each unit, where torch's own draws a double and is far slower on a CPU."""

    def forward(self, units: Tensor) -> Tensor:
        if not self.training:
            return units
        words = torch.empty(-(-units.numel() // 8), dtype=torch.int64, device=units.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: units.numel()].view(units.shape)
        dropped = round(256 * self.p)
        return units * (draws.float() - (dropped - 1)).clamp_(0, 1).mul_(256 / (256 - dropped))


class SumOfEmbeddings(nn.Module):
    """Several one-hot inputs times a matrix, done as one look-up."""

    starts: Tensor

    def __init__(self, sizes: list[int], width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(sum(sizes), width) * 0.1)
        self.register_buffer("starts", torch.tensor([0, *sizes[:-1]]).cumsum(0), persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        """[..., inputs] to [..., width]."""
        bags = (codes.long() + self.starts).flatten(0, -2)
        summed = nn.functional.embedding_bag(bags, self.table, mode="sum")
        return summed.unflatten(0, codes.shape[:-1])


class EventEmbedding(nn.Module):
    """The last events, each as its step, the binned time before it, and perhaps its resource."""

    def __init__(self, sizes: Sizes, events: int, width: int, resources: bool = True) -> None:
        super().__init__()
        inputs = [(STEPS, sizes.steps), (GAPS, GAP_BINS)]
        if resources:
            inputs.append((RESOURCES, sizes.resources))
        self.columns = [slice(columns.stop - events, columns.stop) for columns, _ in inputs]
        self.embed = SumOfEmbeddings([size for _, size in inputs], width)

    def forward(self, features: Tensor) -> Tensor:
        """[cases, features] to [events, cases, width], padded in front."""
        return self.embed(torch.stack([features[:, each].T for each in self.columns], dim=2)) * 3


class ContextEmbedding(nn.Module):
    """Where the case stands now: its latest steps and resource, silence, calendar and totals."""

    columns: Tensor

    def __init__(self, sizes: Sizes, width: int) -> None:
        super().__init__()
        columns = [STEPS.stop - 1, STEPS.stop - 2, FIRST_STEP, RESOURCES.stop - 1]
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.codes = SumOfEmbeddings([sizes.steps] * 3 + [sizes.resources], width)
        self.numbers = nn.Linear(sizes.numbers, width)

    def forward(self, features: Tensor) -> Tensor:
        """[cases, features] to [cases, width]."""
        codes = features.index_select(1, self.columns)
        return self.numbers(features[:, CODES:]) + self.codes(codes) * 3


class Head(nn.Module):
    """Scores next steps and duration bins from a summary of the events, and from the context."""

    def __init__(self, sizes: Sizes, part: NetworkSpec, summary: int) -> None:
        super().__init__()
        self.tasks, self.split = list(part.weights), [sizes.outputs[task] for task in part.weights]
        self.context = ContextEmbedding(sizes, part.width) if part.reads_context else None
        self.summary = nn.Linear(summary, part.width, bias=not part.reads_context)
        self.hidden = nn.Linear(part.width, part.width)
        self.dropout = Dropout(part.dropout)
        self.out = nn.Linear(part.width, sum(self.split))

    def forward(self, summary: Tensor, features: Tensor) -> Logits:
        """From [cases, summary] and [cases, features]."""
        joined = self.summary(summary)
        if self.context is not None:
            joined = joined + self.context(features)
        joined = self.dropout(nn.functional.silu(joined))
        joined = joined + self.dropout(nn.functional.silu(self.hidden(joined)))
        return dict(zip(self.tasks, self.out(joined).split(self.split, dim=1), strict=True))
