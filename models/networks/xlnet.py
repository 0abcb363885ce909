"""XLNet for the next activity (Xia Canming and others).

XLNet reads the last activities as tokens. Two 1-D convolutions, global pooling and dense layers of
128 and 64 follow. Only this file needs `transformers`, and only once the model is chosen.
"""

from types import ModuleType

import torch
from torch import Tensor, nn

from forecase.errors import ForecaseError
from forecase.models.features.layout import STEPS, Sizes
from forecase.models.networks.layers import Head, Logits
from forecase.models.networks.spec import NetworkSpec


class Xlnet(nn.Module):
    """An XLNet transformer over the last activities, with a convolutional head."""

    def __init__(self, sizes: Sizes, part: NetworkSpec) -> None:
        super().__init__()
        transformers = import_transformers()
        config = transformers.XLNetConfig(**part.transformer | {"vocab_size": sizes.steps})
        self.xlnet = transformers.XLNetModel(config)
        # Convolutions of width 2 and 1, as matrix products: see `last_state` for the reason.
        self.convolutions = nn.Sequential(
            nn.Linear(2 * config.d_model, 32), nn.ReLU(), nn.Linear(32, 64), nn.ReLU()
        )
        self.dense = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU()
        )
        self.head = Head(sizes, part, 64)

    def forward(self, features: Tensor) -> Logits:
        states = self.xlnet(features[:, STEPS].long(), use_mems=False).last_hidden_state
        pairs = torch.cat([states[:, :-1], states[:, 1:]], dim=2)
        return self.head(self.dense(self.convolutions(pairs).amax(1)), features)


def import_transformers() -> ModuleType:
    try:
        import transformers
    except ImportError:
        raise ForecaseError(
            "The xlnet model needs the transformers library. Run: pip install transformers"
        ) from None
    return transformers
