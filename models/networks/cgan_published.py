"""The CGAN as Gamallo Fernández (2021) describes it, for `--paper`.

Activities are one-hot and times are scaled from minimum to maximum. The generator reads the prefix
joined with noise of the same shape, and gives one number.
"""

import torch
from torch import Tensor, nn

from forecase.models.features.layout import CODES, STEPS, WINDOW, Sizes
from forecase.models.networks.cgan import PREFIX_EVENTS
from forecase.models.networks.layers import Logits, last_state
from forecase.models.networks.spec import NetworkSpec

# A forecast is the histogram of this many generated times, from noise stored with the model.
DRAWS = 16


class PublishedGenerator(nn.Module):
    """The thesis's generator: an LSTM over the prefix and noise."""

    edges: Tensor  # of the gap's bins, as shares of the longest gap in training
    fixed_noise: Tensor

    def __init__(self, sizes: Sizes, part: NetworkSpec) -> None:
        super().__init__()
        self.steps = sizes.steps
        self.cell = nn.LSTMCell(2 * (sizes.steps + 1), part.units)
        self.out = nn.Linear(part.units, 1)
        self.register_buffer("edges", torch.linspace(0, 1, sizes.gap_bins + 1))
        self.register_buffer("fixed_noise", self.noise(DRAWS))

    def forward(self, features: Tensor) -> Logits:
        prefixes = self.prefix(features).repeat_interleave(DRAWS, dim=1)
        noise = self.fixed_noise.repeat(1, len(features), 1)
        times = self.generate(prefixes, noise).view(-1, DRAWS)
        bins = torch.bucketize(times, self.edges[1:-1])
        return {"gap": (nn.functional.one_hot(bins, len(self.edges) - 1).sum(1) + 1e-6).log()}

    def generate(self, prefix: Tensor, noise: Tensor) -> Tensor:
        """Two of [events, cases, steps + 1] to [cases, 1] scaled times."""
        return self.out(last_state(self.cell, torch.cat([prefix, noise], dim=2)))

    def prefix(self, features: Tensor) -> Tensor:
        """[cases, features] to [events, cases, steps + 1]."""
        steps = features[:, STEPS][:, -PREFIX_EVENTS:]
        gap_ranks = features[:, CODES : CODES + WINDOW][:, -PREFIX_EVENTS:]
        return self._events(steps.T.long(), self.unrank(gap_ranks.T))

    def noise(self, cases: int) -> Tensor:
        shape, device = (PREFIX_EVENTS, cases), self.edges.device
        steps = torch.randint(self.steps, shape, device=device)
        return self._events(steps, torch.rand(shape, device=device))

    def unrank(self, ranks: Tensor) -> Tensor:
        """The encoder's ranked gaps, on the paper's scale."""
        place = ranks * (len(self.edges) - 1)
        below = place.long().clamp(max=len(self.edges) - 2)
        return torch.lerp(self.edges[below], self.edges[below + 1], place - below)

    def _events(self, steps: Tensor, times: Tensor) -> Tensor:
        return torch.cat([nn.functional.one_hot(steps, self.steps), times[:, :, None]], dim=2)


class PublishedDiscriminator(nn.Module):
    """The thesis's discriminator: an LSTM over the prefix, and the candidate time."""

    def __init__(self, steps: int, units: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(steps + 1, units)
        self.verdict = nn.Sequential(nn.Linear(units + 1, units), nn.ReLU(), nn.Linear(units, 1))

    def condition(self, prefix: Tensor) -> Tensor:
        """[events, cases, steps + 1] to [cases, units]."""
        return last_state(self.cell, prefix)

    def forward(self, condition: Tensor, times: Tensor) -> Tensor:
        """Logits that each of [cases, n] scaled times is the real one."""
        conditions = condition[:, None].expand(-1, times.shape[1], -1)
        return self.verdict(torch.cat([conditions, times[:, :, None]], dim=2))[:, :, 0]
