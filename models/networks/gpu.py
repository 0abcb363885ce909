"""A forward pass on a GPU: one copy each way through pinned memory, and one CUDA graph between.

Every pass has the same number of rows, so the kernels, and with them a case's result, do not depend
on the batch. Rows that a batch does not fill keep what they held, and are not copied either way.
"""

from threading import Lock

import torch

from forecase.models.features.layout import CODES, Features
from forecase.models.networks.ensemble import Ensemble

WARM_UP_PASSES = 3
# The other kinds copy small tensors from the CPU in every pass, which a graph cannot hold.
CAPTURED = ("cgan", "cqrnn")


class GpuPass:
    """A forward pass on a CUDA device, which any thread may call."""

    rows = 2_048

    @torch.inference_mode()
    def __init__(self, networks: Ensemble) -> None:
        self._networks, self._lock = networks, Lock()  # the page asks from other threads
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._features = torch.zeros(self.rows, CODES + networks.sizes.numbers, device="cuda")
            for _ in range(WARM_UP_PASSES):
                self._answers = networks(self._features)
        self._is_captured = all(part.kind in CAPTURED for part in networks.architecture.parts)
        if self._is_captured:
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                self._answers = networks(self._features)
        self._outgoing = torch.empty(self._features.shape, pin_memory=True)
        self._incoming = torch.empty(self._answers.shape, pin_memory=True)

    @torch.inference_mode()
    def __call__(self, features: Features) -> Features:
        used = slice(len(features))
        with self._lock, torch.cuda.stream(self._stream):
            self._outgoing[used] = torch.from_numpy(features)
            self._features[used].copy_(self._outgoing[used], non_blocking=True)
            if self._is_captured:
                self._graph.replay()
            else:
                self._answers = self._networks(self._features)
            self._incoming[used].copy_(self._answers[used], non_blocking=True)
            # This releases the GIL, so fetching and publishing go on meanwhile.
            self._stream.synchronize()
            return self._incoming[used].numpy().copy()
