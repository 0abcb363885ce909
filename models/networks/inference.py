"""Inference: runs trained networks on a batch of features, and chooses the CPU or the GPU."""

import logging
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch

from forecase.errors import ForecaseError
from forecase.models.features.layout import BLOCK_ROWS, CODES, Features
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.fused import FusedEnsemble, can_fuse
from forecase.models.networks.gpu import GpuPass

logger = logging.getLogger(__name__)

GPU = torch.device("cuda")
# A batch of a worker that is busy, but keeps up.
TRIAL_ROWS = 256


class CpuPass:
    """A forward pass on the CPU, padded so that a row's result does not depend on its batch."""

    rows = 512  # what lies between the layers then stays in the processor's cache

    def __init__(self, networks: Ensemble) -> None:
        self._networks = networks
        self._fused = FusedEnsemble(networks) if can_fuse(networks) else None

    @torch.inference_mode()
    def __call__(self, features: Features) -> Features:
        padding = np.zeros((-len(features) % BLOCK_ROWS, features.shape[1]), dtype=np.float32)
        padded = np.concatenate([features, padding]) if len(padding) else features
        outputs = (
            self._fused(padded) if self._fused else self._networks(torch.from_numpy(padded)).numpy()
        )
        return outputs[: len(features)]


class Inference:
    """Batched inference with an ensemble, on the device that holds its weights."""

    def __init__(self, networks: Ensemble) -> None:
        is_on_gpu = next(networks.parameters()).is_cuda
        self._pass = GpuPass(networks) if is_on_gpu else CpuPass(networks)
        self._columns = networks.sizes.output_columns
        self._width = sum(networks.sizes.outputs.values())

    def run(self, features: Features) -> dict[str, Features]:
        """For each task, the probabilities of its steps or bins. A column's lie together."""
        outputs, rows = np.empty((self._width, len(features)), np.float32).T, self._pass.rows
        for at in range(0, len(features), rows):
            outputs[at : at + rows] = self._pass(features[at : at + rows])
        return {task: outputs[:, columns] for task, columns in self._columns.items()}


def pick_device(name: str) -> torch.device:
    """Also keeps torch to one thread: these networks are too small to gain from more."""
    torch.set_num_threads(1)
    if name == "cuda" and not torch.cuda.is_available():
        raise ForecaseError("PyTorch finds no GPU for --device cuda. Use --device auto or cpu.")
    if name != "cpu" and torch.cuda.is_available():
        # A card counts as available even if this build of torch has no kernels for it.
        with _trying_gpu(name):
            square = torch.ones(8, 8, device=GPU)
            (square @ square).sum().item()
            return GPU
    return torch.device("cpu")


def ready_to_serve(networks: Ensemble, device: str) -> Ensemble:
    """From networks on the CPU. The GPU must pass a trial, and for `auto` be faster in it."""
    networks.eval()
    if (chosen := pick_device(device)).type != "cpu":
        with _trying_gpu(device):
            seconds = seconds_a_batch(on_gpu := deepcopy(networks).to(chosen))
            if device == "cuda" or seconds < seconds_a_batch(networks):
                return on_gpu
    return networks


@contextmanager
def _trying_gpu(device: str) -> Iterator[None]:
    """A failure refuses `cuda`, and lets `auto` go on to the CPU."""
    try:
        yield
    except Exception as error:  # torch's CUDA errors share no narrower base
        why = str(error).strip().partition("\n")[0]
        if device == "cuda":
            raise ForecaseError(
                f"The GPU fails for --device cuda ({why}). Install a PyTorch build for this card, "
                "or use --device auto or cpu."
            ) from None
        logger.warning("The GPU fails (%s), so the CPU is used.", why)


def seconds_a_batch(networks: Ensemble, rows: int = TRIAL_ROWS) -> float:
    run = Inference(networks).run
    features = np.zeros((rows, CODES + networks.sizes.numbers), dtype=np.float32)
    return min(timeit.repeat(lambda: run(features), number=1, repeat=10))
