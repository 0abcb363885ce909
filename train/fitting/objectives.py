"""Sets each kind of network its loss, and gives each cluster's network its own cases."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from forecase.models.card import Recipe
from forecase.models.clustering import cluster_traces
from forecase.models.distribution import Integers
from forecase.models.networks.cgan import Generator
from forecase.models.networks.cgan_published import PublishedGenerator
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.mixture import MixtureOfExperts
from forecase.models.networks.ssmf import Ssmf
from forecase.train.dataset.examples import Batch, Examples
from forecase.train.fitting.adversarial import AdversarialLoss, PublishedAdversarialLoss
from forecase.train.fitting.losses import SupervisedLoss
from forecase.train.fitting.trainer import Loss, Trainer
from forecase.train.fitting.training_set import TrainingSet
from forecase.train.presets import Design, TrainingConfig

# A smaller cluster has too little data, so its network learns from all the cases.
MIN_CLUSTER_CASES = 50
# Beside a supervised loss, the adversarial one is added every few steps, which costs far less.
ADVERSARIAL_EVERY = 4


def make_trainers(
    networks: Ensemble,
    design: Design,
    examples: Examples,
    recipe: Recipe,
    random: np.random.Generator,
) -> Iterator[Trainer]:
    device = next(networks.parameters()).device
    encoded = TrainingSet.of(examples, design[0][1].is_plain, device, random)
    for network, (_, config) in zip(networks.parts, design, strict=True):
        supervised = SupervisedLoss(examples.encoder, device, config)
        if isinstance(network, MixtureOfExperts):
            yield from _cluster_trainers(network, supervised, config, examples, encoded, recipe)
        else:
            prepare = _SPECIAL_LOSSES.get(type(network))
            loss = prepare(network, supervised, config, examples) if prepare else supervised
            yield Trainer(network, loss, config, encoded)


def _cgan_loss(
    _: Generator, supervised: SupervisedLoss, config: TrainingConfig, examples: Examples
) -> Loss:
    if not config.adversarial_weight:
        return supervised
    adversary, steps = AdversarialLoss(examples.encoder, supervised.device), count()
    every = ADVERSARIAL_EVERY if config.supervised_gap_weight else 1

    def loss(generator: nn.Module, batch: Batch) -> Tensor:
        logits = generator(batch.features)
        total = supervised.of_logits(logits, batch, generator.training)
        if generator.training and not next(steps) % every:
            return total + every * config.adversarial_weight * adversary(logits["gap"], batch)
        return total

    return loss


def _published_cgan_loss(
    generator: PublishedGenerator, _: SupervisedLoss, config: TrainingConfig, examples: Examples
) -> Loss:
    edges = examples.encoder.gap_edges
    # The last bin is spare: it lies beyond the longest gap in training.
    generator.edges.copy_(torch.tensor(edges / edges[-2]))
    return PublishedAdversarialLoss(generator, config.learning_rate)


def _ssmf_loss(
    ssmf: Ssmf, supervised: SupervisedLoss, _: TrainingConfig, examples: Examples
) -> Loss:
    from forecase.train.fitting.ssmf import stack  # scikit-learn is slow to import

    return stack(ssmf, supervised, examples)


_SPECIAL_LOSSES: dict[type, Callable[..., Loss]] = {
    Generator: _cgan_loss,
    PublishedGenerator: _published_cgan_loss,
    Ssmf: _ssmf_loss,
}


def _cluster_trainers(
    mixture: MixtureOfExperts,
    loss: SupervisedLoss,
    config: TrainingConfig,
    examples: Examples,
    encoded: TrainingSet,
    recipe: Recipe,
) -> Iterator[Trainer]:
    clusters = _cluster_cases(examples, recipe)
    labels = torch.as_tensor(clusters, device=loss.device)

    def routing_loss(router: nn.Module, batch: Batch) -> Tensor:
        return nn.functional.cross_entropy(router(batch.features), labels[batch.case])

    yield Trainer(mixture.router, routing_loss, config, encoded)
    for number, expert in enumerate(mixture.experts):
        own = encoded.of_cases(clusters == number)
        is_enough = len(own.learned.case.unique()) >= MIN_CLUSTER_CASES and len(own.held_out.case)
        yield Trainer(expert, loss, config, own if is_enough else encoded)


def _cluster_cases(examples: Examples, recipe: Recipe) -> Integers:
    """A cluster for each case number, and -1 for those that were left out."""
    assert recipe.clusters
    prefixes = examples.prefixes
    steps = examples.encoder.vocabulary.places(prefixes.step).astype(str)
    traces = [
        tuple(each.tolist()) for each in np.split(steps, np.flatnonzero(prefixes.is_first)[1:])
    ]
    clusters = np.full(len(examples.held), -1)
    clusters[prefixes.case[prefixes.is_first]] = cluster_traces(
        traces, *recipe.clusters, recipe.seed
    )
    return clusters
