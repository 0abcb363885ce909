"""The specs from which a model's networks are built. Reading them needs no torch."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

# One of these three, an SLA clock, or the outcome. `Sizes.outputs` lists a model's.
Task = str
TASKS = ("step", "gap", "remaining")


@dataclass(frozen=True)
class NetworkSpec:
    """One network. A model's answer to each task is the weighted mean of its networks' answers."""

    kind: str
    weights: dict[Task, float] = field(default_factory=lambda: dict.fromkeys(TASKS, 1.0))
    units: int = 24
    width: int = 128
    dropout: float = 0.2
    layers: int = 1
    # Whether it also reads resources, silence, the calendar, totals and attributes.
    reads_context: bool = True
    clusters: int = 1
    without: tuple[Literal["convolution", "attention", "second direction"], ...] = ()
    transformer: dict[str, Any] = field(default_factory=dict)  # an XLNetConfig


DEFAULT_CGAN = NetworkSpec(
    "cgan", {"step": 0.7, "gap": 0.5, "remaining": 0.5}, units=16, width=96, dropout=0.1
)
DEFAULT_CQRNN = replace(
    DEFAULT_CGAN, kind="cqrnn", weights={"step": 0.3, "gap": 0.5, "remaining": 0.5}
)


@dataclass(frozen=True)
class EnsembleSpec:
    """The networks of one model."""

    parts: tuple[NetworkSpec, ...]
