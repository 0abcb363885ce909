"""What an SSMF model sees ahead of one case, for a person to read."""

from collections.abc import Sequence

import msgspec
import numpy as np
import torch

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.case.state import Cases
from forecase.models.case.table import CaseTable
from forecase.models.distribution import UNSEEN
from forecase.models.features.encoder import unrank
from forecase.models.model import Model
from forecase.models.monitor.monitor import Monitor
from forecase.models.networks.ssmf import NO_BRANCH, Ssmf


class Branch(msgspec.Struct, frozen=True):
    """A step that can still follow. An activity of None is the end of the case."""

    activity: str | None
    chance_next: float
    chance_reached: float
    seconds: int  # from the case's last event, if the step is reached


@torch.inference_mode()
def list_branches(model: Model, events: Sequence[Event]) -> list[Branch]:
    """After the last of one case's events, the likeliest next step first."""
    ssmf, vocabulary = model.networks.parts[0], model.encoder.vocabulary
    if not isinstance(ssmf, Ssmf):
        raise ForecaseError(
            f"Version {model.card.version} is a {model.card.recipe.model} model, and has no "
            "branches. Train one with --model ssmf."
        )
    cases: Cases = {}
    Monitor(model).advance(events, cases)
    (case,) = cases.values()
    if case.ended_at is not None:
        return [Branch(None, 1.0, 1.0, 0)]
    if vocabulary.place(case.step) == UNSEEN:
        raise ForecaseError(f"The model has never seen {case.activity!r}. Train on a newer log.")
    features = torch.from_numpy(model.encoder.encode(CaseTable.of([case]), np.zeros(1)))
    steps, is_next, is_reached, ranks = (each[0].numpy() for each in ssmf.first_level(features))
    seconds = unrank(ranks, model.encoder.remaining_edges)
    columns = (each.tolist() for each in (steps, is_next, is_reached, seconds))
    branches = [
        # Two classifiers give the chances, but a step that comes next is reached.
        Branch(vocabulary.names[step], round(first, 4), round(max(first, ever), 4), round(wait))
        for step, first, ever, wait in zip(*columns, strict=True)
        if step != NO_BRANCH
    ]
    return sorted(branches, key=lambda each: (-each.chance_next, each.seconds))
