"""What sets each paper's model apart."""

import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from transformers import XLNetConfig, XLNetModel

from forecase.cli import forecase
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.case.table import CaseTable
from forecase.models.monitor.monitor import Monitor
from forecase.models.networks.ssmf import FirstLevel
from forecase.models.registry import Registry
from forecase.simulation import BEGINS, simulate
from forecase.times import DAY, HOUR
from forecase.train.fitting import ssmf as ssmf_fitting
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig

BRIEF = TrainingConfig(max_rounds=1)


def claims(cases):
    """Three in four are paid within hours. The others are disputed, and take days."""
    paid = {"Claim": 0, "Check": HOUR, "Pay": 3 * HOUR}
    disputed = {"Claim": 0, "Dispute": 2 * HOUR, "Hearing": 5 * DAY, "Verdict": 9 * DAY}
    jitter = np.random.default_rng(0).uniform(0.9, 1.1, cases)
    events = [
        Event(f"C-{case}", activity, BEGINS + case * 1_000 + float(seconds * jitter[case]))
        for case, is_paid in enumerate(np.random.default_rng(1).permutation(cases) % 4)
        for activity, seconds in (paid if is_paid else disputed).items()
    ]
    return sorted(events, key=lambda event: event.time)


def run(*arguments):
    return CliRunner().invoke(forecase, list(map(str, arguments)), catch_exceptions=False).stdout


def test_each_cluster_has_its_own_network_and_the_prefix_chooses():
    recipe = Recipe(all_finished=True, model="cqrnn", clusters=("kmeans", 2))
    model = train_model(claims(400), recipe, "cpu", config=TrainingConfig(64, max_rounds=3)).model
    mixture, start = model.networks.parts[0], Event("new", "Claim", BEGINS)

    def features(*events):
        Monitor(model).advance(events, cases := {})
        return torch.from_numpy(model.encoder.encode(CaseTable.of([cases["new"]]), np.zeros(1)))

    def route(*events):
        return mixture.router(features(*events)).softmax(1)[0].tolist()

    assert route(start) == pytest.approx([0.75, 0.25], abs=0.15)
    assert route(start, Event("new", "Dispute", BEGINS + 2 * HOUR))[1] > 0.9
    expected = [expert(features(start))["step"].argmax() for expert in mixture.experts]
    assert [model.encoder.vocabulary.names[each] for each in expected] == ["Check", "Dispute"]


def test_a_cluster_of_cases_that_end_at_once_gets_a_network_too():
    withdrawn = [Event(f"W-{case}", "Withdraw", BEGINS, end=True) for case in range(100)]
    recipe = Recipe(all_finished=True, model="cqrnn", clusters=("kmeans", 3))
    model = train_model([*withdrawn, *claims(40)], recipe, "cpu", config=BRIEF).model
    (first,) = Monitor(model).advance(claims(1)[:1], {}).predictions
    assert first.next_activities[0].activity in ("Check", "Dispute")


def test_ssmf_shows_the_branches_and_times_of_a_case(tmp_path, registry):
    log, folder = tmp_path / "claims.csv", tmp_path / "ssmf"
    recipe = Recipe(all_finished=True, model="ssmf")
    Registry(folder).add(train_model(claims(400), recipe, "cpu", config=BRIEF).model)
    log.write_text("case_id,activity,timestamp\nnew,Claim,2026-01-07T09:00:00Z")

    found = json.loads(run("branches", log, "new", "--registry", folder, "--json"))
    branch = {each.pop("activity"): each for each in found}
    assert set(branch) == {"Check", "Pay", "Dispute", "Hearing", "Verdict", None}
    assert branch["Check"]["chance_next"] == pytest.approx(0.75, abs=0.05)
    assert branch["Verdict"]["chance_next"] < 0.01
    assert branch["Verdict"]["chance_reached"] == pytest.approx(0.25, abs=0.05)
    assert branch["Verdict"]["seconds"] == pytest.approx(9 * DAY, rel=0.15)
    assert branch["Pay"]["seconds"] == pytest.approx(3 * HOUR, rel=0.15)
    assert run("branches", log, "new", "--registry", folder).splitlines()[1].startswith("Check")
    with pytest.raises(ForecaseError, match="no case 'old'"):
        run("branches", log, "old", "--registry", folder)
    with pytest.raises(ForecaseError, match="--model ssmf"):
        run("branches", log, "new", "--registry", registry.folder)


def test_ssmf_trains_its_second_level_on_cases_that_the_first_never_saw(monkeypatch):
    """No two events here have the same features, so those identify them."""
    fit, forward, learned, asked = ssmf_fitting._fit, FirstLevel.forward, {}, []

    def note_fit(level, labels, rows, edges):
        learned[level] = {each.numpy().tobytes() for each in labels.features[rows]}
        fit(level, labels, rows, edges)

    def note_forward(level, features):
        if torch.is_grad_enabled():
            asked.extend((level, each.numpy().tobytes()) for each in features)
        return forward(level, features)

    monkeypatch.setattr(ssmf_fitting, "_fit", note_fit)
    monkeypatch.setattr(FirstLevel, "forward", note_forward)
    recipe = Recipe(all_finished=True, model="ssmf")
    train_model(claims(60), recipe, "cpu", config=TrainingConfig.plain(64, 0.01, 1))
    assert len(asked) > 100
    assert all(any(row in rows for rows in learned.values()) for _, row in asked)
    assert not any(row in learned[level] for level, row in asked)


def test_xlnet_starts_from_pretrained_weights_and_keeps_them(tmp_path):
    torch.manual_seed(0)
    source = XLNetModel(XLNetConfig(vocab_size=50, d_model=24, n_layer=1, n_head=3, d_inner=16))
    source.save_pretrained(tmp_path / "weights")
    recipe = Recipe(model="xlnet", pretrained=str(tmp_path / "weights"))
    registry = Registry(tmp_path / "registry")
    registry.add(
        train_model(simulate(10), recipe, "cpu", config=TrainingConfig(64, 1e-5, 0, 1)).model
    )
    (tmp_path / "weights" / "model.safetensors").unlink()

    layer = registry.load().networks.parts[0].xlnet.layer[0]
    assert torch.allclose(layer.rel_attn.q, source.layer[0].rel_attn.q, atol=2e-3)
    with pytest.raises(ForecaseError, match="safetensors"):
        train_model(simulate(10), recipe, "cpu")


def test_train_keeps_the_choice_of_model_for_retraining(tmp_path):
    (log := tmp_path / "log.csv").write_text(run("simulate", "--cases", 12))
    choice = ["--model", "cqrnn", "--paper", "--clusters", "repeats:1"]
    run("train", log, "--registry", tmp_path / "registry", *choice)
    model = Registry(tmp_path / "registry").load()
    assert model.card.recipe == Recipe(model="cqrnn", paper=True, clusters=("repeats", 1))
    (part,) = model.networks.architecture.parts
    assert (part.kind, part.layers, part.units) == ("cqrnn", 2, 10)
