"""A mixture of experts, with one network for each cluster of traces (Xu Xingrong and others).

The paper assigns a case by its whole trace, which a running case does not have yet. Here a router
learns from prefixes which cluster each case will turn out to be in, and mixes the networks by that.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from forecase.models.distribution import END
from forecase.models.features.layout import Sizes
from forecase.models.networks.layers import ContextEmbedding, Logits

ROUTER_WIDTH = 64


class MixtureOfExperts(nn.Module):
    """Mixes the experts' probabilities by a learned router."""

    def __init__(self, sizes: Sizes, experts: Sequence[nn.Module]) -> None:
        super().__init__()
        self.experts = nn.ModuleList(experts)
        self.router = nn.Sequential(
            ContextEmbedding(sizes, ROUTER_WIDTH), nn.SiLU(), nn.Linear(ROUTER_WIDTH, len(experts))
        )

    def forward(self, features: Tensor) -> Logits:
        outputs = [expert(features) for expert in self.experts]
        scores = {  # [clusters, cases, outcomes]
            task: torch.stack([logits[task].log_softmax(1) for logits in outputs])
            for task in outputs[0]
        }
        route = self.router(features).log_softmax(1).T[:, :, None]
        # Durations assume that the case goes on, which rules out the clusters that end here.
        goes_on = route + scores["step"][:, :, END + 1 :].logsumexp(2, keepdim=True)
        return {
            task: (each + (route if task == "step" else goes_on)).logsumexp(0)
            for task, each in scores.items()
        }
