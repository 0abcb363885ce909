"""The ensemble of a model's networks, behind one call from features to probabilities."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from forecase.models.features.layout import Sizes
from forecase.models.networks.cgan import Generator
from forecase.models.networks.cgan_published import PublishedGenerator
from forecase.models.networks.cqrnn import AttBiCqrnn
from forecase.models.networks.layers import Logits
from forecase.models.networks.mixture import MixtureOfExperts
from forecase.models.networks.spec import EnsembleSpec, NetworkSpec, Task
from forecase.models.networks.ssmf import Ssmf
from forecase.models.networks.xlnet import Xlnet

# Each turns [cases, features] into `Logits` for the tasks that its part has weights for.
KINDS: dict[str, Callable[[Sizes, NetworkSpec], nn.Module]] = {
    "cgan": Generator,
    "published cgan": PublishedGenerator,
    "cqrnn": AttBiCqrnn,
    "ssmf": Ssmf,
    "xlnet": Xlnet,
}


class Ensemble(nn.Module):
    """The weighted mean of several networks' probabilities, for each task."""

    def __init__(self, sizes: Sizes, architecture: EnsembleSpec) -> None:
        super().__init__()
        self.sizes, self.architecture = sizes, architecture
        self.parts = nn.ModuleList(_build(sizes, part) for part in architecture.parts)

    def forward(self, features: Tensor) -> Tensor:
        """[cases, features] to [cases, outputs] probabilities, task after task."""
        outputs = [network(features) for network in self.parts]
        return torch.cat([self._blend(outputs, task) for task in self.sizes.outputs], dim=1)

    def _blend(self, outputs: list[Logits], task: Task) -> Tensor:
        (blend, total), *others = [
            (logits[task].softmax(1), part.weights[task])
            for part, logits in zip(self.architecture.parts, outputs, strict=True)
            if task in part.weights
        ]
        for shares, weight in others:
            total += weight
            blend = torch.lerp(blend, shares, weight / total)
        return blend


def _build(sizes: Sizes, part: NetworkSpec) -> nn.Module:
    copies = [KINDS[part.kind](sizes, part) for _ in range(part.clusters)]
    return MixtureOfExperts(sizes, copies) if part.clusters > 1 else copies[0]
