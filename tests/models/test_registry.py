import json

import pytest

from forecase.errors import ForecaseError
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry
from forecase.simulation import simulate


def test_saving_and_loading_change_nothing(model, registry):
    events, loaded = simulate(30, seed=5), registry.load()
    assert loaded.card == model.card
    assert (
        Monitor(loaded).advance(events, {}).predictions
        == Monitor(model).advance(events, {}).predictions
    )
    stored = {path.suffix for path in (registry.folder / "versions").rglob("*.*")}
    assert stored == {".json", ".safetensors"}


def test_only_the_first_version_becomes_current_by_itself(model, registry):
    registry.add(model.amended(version="second"))
    assert registry.current() == model.card.version
    assert not registry.use("second", instead_of="someone else's")
    assert registry.use("second", instead_of=model.card.version)
    assert registry.load().card.version == "second"


def test_pruning_spares_the_current_version_and_the_one_before(model, registry):
    for name in "abcde":
        registry.add(model.amended(version=name))
    registry.use("a")
    registry.prune(keep=1)
    assert registry.versions() == [model.card.version, "a", "e"]


@pytest.mark.parametrize("name", ["weights.safetensors", "structure.json", "card.json"])
def test_a_damaged_version_is_named_and_cannot_become_current(model, registry, name):
    registry.add(model.amended(version="bad"))
    path = registry.folder / "versions" / "bad" / name
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ForecaseError, match=f"{name} is damaged"):
        registry.use("bad")
    assert registry.current() == model.card.version


def test_a_writer_that_dies_leaves_no_version(model, registry, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pathlib.Path.rename", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        registry.add(model.amended(version="half"))
    assert registry.versions() == [model.card.version]
    registry.add(model.amended(version="whole"))
    assert len(list((registry.folder / "versions").iterdir())) == 2


def test_mistakes_say_what_to_do(registry, tmp_path):
    with pytest.raises(ForecaseError, match="forecase train"):
        Registry(tmp_path / "empty").load()
    with pytest.raises(ForecaseError, match="has no version"):
        registry.use("../versions")
    (registry.folder / "current.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ForecaseError, match="format 99"):
        registry.load()
