import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from forecase.errors import ForecaseError
from forecase.models.features.layout import CODES
from forecase.models.networks import inference
from forecase.models.networks.fused import FusedEnsemble, can_fuse

OTHER_LIBRARIES = (
    "msgspec",
    "pandas",
    "safetensors",
    "xxhash",
    "sklearn",
    "faust",
    "kafka",
    "redis",
)


def test_every_device_agrees_with_the_cpu_given_torch_numpy_and_numba_alone():
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({OTHER_LIBRARIES}));"
        "from benchmarks.speed.networks import main; main()"
    )
    root = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "the same for every batch size" in done.stdout


def test_auto_takes_the_other_device_only_where_it_is_faster(model, monkeypatch):
    """The meta device stands in for a GPU."""
    monkeypatch.setattr(inference, "pick_device", lambda _: torch.device("meta"))

    def device_of(networks):
        return next(networks.parameters()).device.type

    for faster in ("meta", "cpu"):
        monkeypatch.setattr(inference, "seconds_a_batch", lambda n, f=faster: device_of(n) != f)
        assert device_of(inference.ready_to_serve(model.networks, "auto")) == faster


def test_a_gpu_without_kernels_is_passed_over_or_refused(monkeypatch, caplog):
    """The meta device stands in for it: it takes tensors, and computes nothing."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(inference, "GPU", torch.device("meta"))
    assert inference.pick_device("auto").type == "cpu"
    assert "the CPU is used" in caplog.text
    with pytest.raises(ForecaseError, match="GPU fails for --device cuda"):
        inference.pick_device("cuda")


def test_a_gpu_that_fails_a_real_pass_is_passed_over_or_refused(registry, monkeypatch):
    monkeypatch.setattr(inference, "pick_device", lambda _: torch.device("meta"))
    assert next(registry.load(device="auto").networks.parameters()).is_cpu
    with pytest.raises(ForecaseError, match="GPU fails for --device cuda"):
        registry.load(device="cuda")


@pytest.mark.parametrize("scale", [1, 30])
def test_the_fused_pass_gives_what_torch_gives(desk_model, scale):
    """Large inputs saturate the gates, where an approximate exponential would show."""
    networks, random = desk_model.networks, np.random.default_rng(0)
    features = random.normal(0, scale, (96, CODES + networks.sizes.numbers)).astype(np.float32)
    features[:, :CODES] = random.integers(networks.sizes.steps, size=(96, CODES))
    assert can_fuse(networks)
    with torch.inference_mode():
        expected = networks(torch.from_numpy(features)).numpy()
    np.testing.assert_allclose(FusedEnsemble(networks)(features), expected, rtol=1e-3, atol=1e-6)
