import subprocess
import sys
from pathlib import Path

import pytest
import torch

from forecase.errors import ForecaseError
from forecase.models.features.layout import BLOCK_ROWS, CODES, FIRST_STEP
from forecase.models.networks import inference
from forecase.models.networks.windows import per_distinct_window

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


def test_every_device_agrees_with_the_cpu_given_torch_and_numpy_alone():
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


def test_cases_with_the_same_last_events_are_read_once():
    features, read = torch.rand(300, CODES + 3), []
    features[:, :FIRST_STEP] = 1
    features[:, FIRST_STEP - 1] = torch.arange(300) % 40

    def summarise(rows):
        read.append(len(rows))
        return rows[:, :FIRST_STEP].cumsum(1)

    with torch.inference_mode():
        served = per_distinct_window(summarise, features)
    assert torch.equal(served, per_distinct_window(summarise, features))
    assert read == [2 * BLOCK_ROWS, 300]
