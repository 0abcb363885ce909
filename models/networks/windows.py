"""Deduplicates a batch by window: cases with the same last events share one forward pass."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from forecase.models.features.layout import BLOCK_ROWS, FIRST_STEP

# With fewer, looking for repeats takes longer than reading them.
MIN_ROWS = 128


def per_distinct_window(summarise: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
    """`summarise(features)`, for a function that reads nothing but each row's window of events."""
    # Training draws dropout for each row, and a GPU's graph has a fixed number of them.
    if len(features) < MIN_ROWS or not (features.is_cpu and torch.is_inference_mode_enabled()):
        return summarise(features)
    codes = features[:, :FIRST_STEP].contiguous().numpy()
    numbers: dict[bytes, int] = {}
    windows = codes.view(f"V{codes.strides[0]}").ravel().tolist()
    places = torch.from_numpy(
        np.array([numbers.setdefault(each, len(numbers)) for each in windows])
    )
    padding = bytes(codes.strides[0] * (-len(numbers) % BLOCK_ROWS))
    distinct = torch.frombuffer(bytearray().join([*numbers, padding]), dtype=features.dtype)
    return summarise(distinct.view(-1, FIRST_STEP)).index_select(0, places)
