"""python -m benchmarks.speed.networks: the forward pass on each device, and whether they agree.

It needs only torch, numpy and numba, so weights and features are random. Without an install, run
`make shape` and set PYTHONPATH=build/installed.
"""

import sys
from copy import deepcopy

import numpy as np
import torch

from forecase.models.features.layout import CODES, GAP_BINS, Features, Sizes
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.inference import Inference, ready_to_serve, seconds_a_batch
from forecase.models.networks.spec import DEFAULT_CGAN, DEFAULT_CQRNN, EnsembleSpec

SIZES = Sizes(steps=38, resources=51, numbers=175, gap_bins=59, remaining_bins=65)
BATCHES = (1, 32, 64, 128, 256, 512, 2_048)
TOLERANCE = 1e-4


def answers(networks: Ensemble, features: Features, batch: int) -> Features:
    run, starts = Inference(networks).run, range(0, len(features), batch)
    return np.vstack([np.hstack([*run(features[at : at + batch]).values()]) for at in starts])


def main() -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    features = random.random((3_000, CODES + SIZES.numbers), dtype=np.float32)
    features[:, :CODES] = random.integers(GAP_BINS, size=(len(features), CODES))
    on_cpu = ready_to_serve(Ensemble(SIZES, EnsembleSpec((DEFAULT_CGAN, DEFAULT_CQRNN))), "cpu")
    expected = answers(on_cpu, features, len(features))

    for device in ["cpu", *["cuda"] * torch.cuda.is_available()]:
        networks = ready_to_serve(deepcopy(on_cpu), device)
        for rows in BATCHES:
            micros = seconds_a_batch(networks, rows) * 1e6
            print(f"{device}, {rows:5} rows: {micros:7.0f} µs a batch, {micros / rows:7.2f} a row")
        whole, in_pieces = (answers(networks, features, batch) for batch in (len(features), 77))
        if not np.array_equal(whole, in_pieces):
            sys.exit(f"On {device}, the batch size changes the probabilities.")
        if (off := np.abs(whole - expected).max()) > TOLERANCE:
            sys.exit(f"On {device}, probabilities are up to {off:.1e} away from the CPU's.")
        print(f"{device} is within {off:.1e} of the CPU, and the same for every batch size.")


if __name__ == "__main__":
    main()
