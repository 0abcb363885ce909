"""The CGAN's adversarial training: a discriminator tells real gaps from generated ones."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from forecase.models.features.encoder import Encoder
from forecase.models.networks.cgan import Discriminator, Generator
from forecase.models.networks.cgan_published import PublishedDiscriminator, PublishedGenerator
from forecase.train.dataset.examples import Batch

LEARNING_RATE = 3e-3


class DiscriminatorTrainer:
    """Trains a GAN's discriminator, one step at a time."""

    def __init__(self, discriminator: nn.Module, learning_rate: float) -> None:
        self._discriminator = discriminator
        self._optimizer = torch.optim.Adam(
            discriminator.parameters(), learning_rate, betas=(0.5, 0.99), fused=True
        )

    def step(self, condition: Tensor, real: Tensor, fake: Tensor, weight: Tensor) -> Tensor:
        """Take one step for the discriminator, and return the generator's adversarial loss."""
        logits = self._discriminator(condition, torch.cat([real[:, None], fake.detach()], 1))
        self._optimizer.zero_grad()
        ((softplus(-logits[:, 0]) + softplus(logits[:, 1])) * weight).mean().backward()
        self._optimizer.step()
        return (softplus(-self._discriminator(condition.detach(), fake)[:, 0]) * weight).mean()


class AdversarialLoss:
    """Gives the adversarial loss of a generator's bins."""

    def __init__(self, encoder: Encoder, device: torch.device) -> None:
        self._discriminator = Discriminator(encoder.sizes).to(device)
        self._trainer = DiscriminatorTrainer(self._discriminator, LEARNING_RATE)

    def __call__(self, bins: Tensor, batch: Batch) -> Tensor:
        gap, noise = batch.gap, torch.rand(len(bins), 1, device=bins.device)
        # Real gaps stop at the end of the log, so generated ones must too.
        fake = torch.minimum(Generator.generate(bins, noise), gap.horizon[:, None])
        condition = self._discriminator.condition(batch.features)
        return self._trainer.step(condition, gap.value, fake, gap.weight)


class PublishedAdversarialLoss:
    """The thesis's loss: adversarial alone in training, and the mean error on held-out cases."""

    def __init__(self, generator: PublishedGenerator, learning_rate: float) -> None:
        self._discriminator = PublishedDiscriminator(generator.steps, generator.cell.hidden_size)
        self._trainer = DiscriminatorTrainer(
            self._discriminator.to(generator.edges.device), learning_rate
        )

    def __call__(self, generator: nn.Module, batch: Batch) -> Tensor:
        assert isinstance(generator, PublishedGenerator)
        prefix = generator.prefix(batch.features)
        fake = generator.generate(prefix, generator.noise(len(batch.features)))
        real, weight = generator.unrank(batch.gap.value), batch.gap.weight * batch.gap.observed
        if not generator.training:
            return ((fake[:, 0].clamp(min=0) - real).abs() * weight).mean()
        return self._trainer.step(self._discriminator.condition(prefix), real, fake, weight)
