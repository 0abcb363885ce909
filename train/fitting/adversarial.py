"""The CGAN's game: the discriminator learns to tell real gaps from generated ones."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from forecase.models.features.encoder import Encoder
from forecase.models.networks.cgan import Discriminator, Generator
from forecase.models.networks.cgan_published import PublishedDiscriminator, PublishedGenerator
from forecase.train.dataset.examples import Batch

LEARNING_RATE = 3e-3


class Game:
    def __init__(self, discriminator: nn.Module, learning_rate: float) -> None:
        self._discriminator = discriminator
        self._optimizer = torch.optim.Adam(
            discriminator.parameters(), learning_rate, betas=(0.5, 0.99), fused=True
        )

    def play(self, condition: Tensor, real: Tensor, fake: Tensor, weight: Tensor) -> Tensor:
        """Take one step for the discriminator, and return the generator's adversarial loss."""
        verdicts = self._discriminator(condition, torch.cat([real[:, None], fake.detach()], 1))
        self._optimizer.zero_grad()
        ((softplus(-verdicts[:, 0]) + softplus(verdicts[:, 1])) * weight).mean().backward()
        self._optimizer.step()
        return (softplus(-self._discriminator(condition.detach(), fake)[:, 0]) * weight).mean()


class Adversary:
    """Gives the adversarial loss of a generator's bins."""

    def __init__(self, encoder: Encoder, device: torch.device) -> None:
        self._discriminator = Discriminator(encoder.sizes).to(device)
        self._game = Game(self._discriminator, LEARNING_RATE)

    def __call__(self, bins: Tensor, batch: Batch) -> Tensor:
        gap, noise = batch.gap, torch.rand(len(bins), 1, device=bins.device)
        # Real gaps stop at the end of the log, so generated ones must too.
        fake = torch.minimum(Generator.generate(bins, noise), gap.horizon[:, None])
        condition = self._discriminator.condition(batch.features)
        return self._game.play(condition, gap.value, fake, gap.weight)


class PublishedAdversary:
    """The thesis's loss: adversarial alone in training, and the mean error on held-out cases."""

    def __init__(self, generator: PublishedGenerator, learning_rate: float) -> None:
        self._discriminator = PublishedDiscriminator(generator.steps, generator.cell.hidden_size)
        self._game = Game(self._discriminator.to(generator.edges.device), learning_rate)

    def __call__(self, generator: nn.Module, batch: Batch) -> Tensor:
        assert isinstance(generator, PublishedGenerator)
        prefix = generator.prefix(batch.features)
        fake = generator.generate(prefix, generator.noise(len(batch.features)))
        real, weight = generator.unrank(batch.gap.value), batch.gap.weight * batch.gap.observed
        if not generator.training:
            return ((fake[:, 0].clamp(min=0) - real).abs() * weight).mean()
        return self._game.play(self._discriminator.condition(prefix), real, fake, weight)
