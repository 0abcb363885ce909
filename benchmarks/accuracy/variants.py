"""Ways to read a trained model that test a paper's claim, and that the product does not offer."""

from copy import deepcopy
from dataclasses import replace

import msgspec
import numpy as np
import torch
from torch import Tensor

from benchmarks.accuracy.cuts import Cut
from forecase.events.messages import Prediction, Quantiles
from forecase.models.features.encoder import unrank
from forecase.models.model import Model
from forecase.models.monitor.monitor import Monitor
from forecase.models.networks.mixture import MixtureOfExperts
from forecase.models.networks.ssmf import Ssmf


@torch.no_grad()
def by_whole_trace(model: Model, cut: Cut) -> list[Prediction]:
    """Send every prefix to the cluster that the router picks at the case's end. This peeks."""
    prefixes, mixture = cut.backtest.prefixes, model.networks.parts[0]
    assert isinstance(mixture, MixtureOfExperts)
    clusters = mixture.router(_features(model, cut)).argmax(1).numpy()[prefixes.is_last]
    predictions = []
    for number, expert in enumerate(mixture.experts):
        networks = deepcopy(model.networks)
        networks.parts[0] = expert
        members = set(prefixes.case_ids[prefixes.is_last][clusters == number])
        events = [event for event in cut.test if event.case_id in members]
        predictions += Monitor(replace(model, networks=networks)).advance(events, {}).predictions
    return predictions


@torch.no_grad()
def by_svr_alone(model: Model, cut: Cut) -> list[Prediction]:
    """Take the remaining time from SSMF's first level: the time until the end's branch."""
    prefixes, ssmf = cut.backtest.prefixes, model.networks.parts[0]
    assert isinstance(ssmf, Ssmf)
    ranks = torch.cat(
        [ssmf.first_level(each).time[:, 0] for each in _features(model, cut).split(512)]
    )
    seconds = unrank(ranks.numpy(), model.encoder.remaining_edges).astype(int).tolist()
    keys = zip(prefixes.case_ids, prefixes.states.column("position").tolist(), strict=True)
    left = {key: Quantiles(0, each, each) for key, each in zip(keys, seconds, strict=True)}
    return [
        msgspec.structs.replace(each, remaining_seconds=left[each.case_id, each.position])
        for each in Monitor(model).advance(cut.test, {}).predictions
    ]


def _features(model: Model, cut: Cut) -> Tensor:
    states = cut.backtest.prefixes.states
    return torch.from_numpy(model.encoder.encode(states, np.zeros(len(states))))
