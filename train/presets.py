"""The model presets that `train` offers: networks and their training configs. Needs no torch."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from forecase.errors import ForecaseError
from forecase.models.card import Recipe
from forecase.models.networks.spec import DEFAULT_CGAN, DEFAULT_CQRNN, NetworkSpec


@dataclass(frozen=True)
class TrainingConfig:
    """A round is some steps of training and one look at the held-out cases."""

    batch_size: int = 256
    learning_rate: float = 8e-3
    weight_decay: float = 0.2
    max_rounds: int = 40
    patience: int = 4
    step_weight: float = 2.0
    remaining_weight: float = 1.0
    adversarial_weight: float = 0.1
    supervised_gap_weight: float = 1.0
    # As in the papers: a round is an epoch of events, with no silences, teacher or averaging.
    is_plain: bool = False

    @classmethod
    def plain(cls, batch_size: int, learning_rate: float, epochs: int) -> "TrainingConfig":
        """Adam for a fixed number of epochs, of which the best is kept."""
        return cls(
            batch_size, learning_rate, 0, epochs, epochs, adversarial_weight=0, is_plain=True
        )


Design = list[tuple[NetworkSpec, TrainingConfig]]


class ModelPreset(NamedTuple):
    """A choice of `train --model`, with tuned settings and with its paper's."""

    tuned: Design
    paper: Design


SMALL_XLNET = {"d_model": 32, "n_layer": 2, "n_head": 2, "d_inner": 64, "dropout": 0.0}
PRETRAINED_LEARNING_RATE = 1e-4
MAX_CLUSTERS = 16

_TUNED = TrainingConfig()
_THESIS = TrainingConfig.plain(batch_size=5, learning_rate=2e-4, epochs=50)
_XU = TrainingConfig.plain(batch_size=512, learning_rate=0.01, epochs=150)
_ADAM = TrainingConfig.plain(batch_size=256, learning_rate=1e-3, epochs=100)


def _bare(kind: str) -> NetworkSpec:
    """A network that reads only what its paper gives it."""
    return NetworkSpec(kind, width=32, dropout=0.1, reads_context=False)


_PUBLISHED_CGAN = NetworkSpec("published cgan", {"gap": 1}, units=8, reads_context=False)
_PUBLISHED_CQRNN = replace(_bare("cqrnn"), units=10, layers=2)
_THESIS_AND_XU = [
    (_PUBLISHED_CGAN, _THESIS),
    (replace(_PUBLISHED_CQRNN, weights={"step": 1, "remaining": 1}), _XU),
]

MODELS = {
    "default": ModelPreset(
        tuned=[
            (DEFAULT_CGAN, TrainingConfig(remaining_weight=0.3)),
            (DEFAULT_CQRNN, TrainingConfig(step_weight=0.5)),
        ],
        paper=_THESIS_AND_XU,
    ),
    "cgan": ModelPreset([(NetworkSpec("cgan"), _TUNED)], _THESIS_AND_XU),
    "cqrnn": ModelPreset([(NetworkSpec("cqrnn"), _TUNED)], [(_PUBLISHED_CQRNN, _XU)]),
    "ssmf": ModelPreset([(NetworkSpec("ssmf"), _TUNED)], [(_bare("ssmf"), _ADAM)]),
    "xlnet": ModelPreset(
        [(NetworkSpec("xlnet", transformer=SMALL_XLNET), _TUNED)],
        [(replace(_bare("xlnet"), transformer=SMALL_XLNET), _ADAM)],
    ),
}


def choose_design(recipe: Recipe) -> Design:
    if recipe.model not in MODELS:
        raise ForecaseError(f"There is no model {recipe.model!r}. Choose from {', '.join(MODELS)}.")
    offer = MODELS[recipe.model]
    design = offer.paper if recipe.paper else offer.tuned
    if recipe.pretrained:
        if recipe.model != "xlnet":
            raise ForecaseError("--pretrained gives weights to XLNet. Add --model xlnet.")
        if not recipe.paper:
            design = [
                (part, replace(config, learning_rate=PRETRAINED_LEARNING_RATE))
                for part, config in design
            ]
    if recipe.clusters:
        if not any(part.kind == "cqrnn" for part, _ in design):
            raise ForecaseError("--clusters splits the Att-Bi-CQRNN. Use --model default or cqrnn.")
        if (count := recipe.clusters[1]) > MAX_CLUSTERS:
            raise ForecaseError(
                f"--clusters would run {count} networks an event. Ask for {MAX_CLUSTERS} or fewer."
            )
        design = [
            (replace(part, clusters=count if part.kind == "cqrnn" else 1), config)
            for part, config in design
        ]
    return design
