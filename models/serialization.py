"""A model as bytes: safetensors for the numbers and JSON for the rest. Nothing is pickled."""

from dataclasses import fields

import msgspec
import safetensors.torch
import torch

from forecase.models.baseline import Lookup
from forecase.models.card import Card
from forecase.models.features.encoder import Encoder, Encoding
from forecase.models.model import Model
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.inference import ready_to_serve
from forecase.models.networks.spec import EnsembleSpec
from forecase.models.norms import Norms


class _Structure(msgspec.Struct):
    encoding: Encoding
    architecture: EnsembleSpec
    norms: Norms = msgspec.field(default_factory=Norms)


def pack_model(model: Model) -> dict[str, bytes]:
    """File names and their contents."""
    tensors = {name: each.cpu() for name, each in model.networks.state_dict().items()}
    tensors |= {f"lookup.{name}": torch.tensor(each) for name, each in vars(model.lookup).items()}
    tensors["known_cases"] = torch.tensor(model.known_cases)
    structure = _Structure(model.encoder.encoding, model.networks.architecture, model.norms)
    return {
        "structure.json": msgspec.json.encode(structure),
        "weights.safetensors": safetensors.torch.save(tensors),
    }


def unpack_model(card: Card, files: dict[str, bytes], device: str) -> Model:
    structure = msgspec.json.decode(files["structure.json"], type=_Structure)
    tensors = safetensors.torch.load(files["weights.safetensors"])
    lookup = Lookup(*(tensors.pop(f"lookup.{field.name}").numpy() for field in fields(Lookup)))
    known_cases = tensors.pop("known_cases").numpy()
    encoder = Encoder(structure.encoding)
    networks = Ensemble(encoder.sizes, structure.architecture)
    networks.load_state_dict(tensors)
    networks = ready_to_serve(networks, device)
    return Model(card, encoder, networks, lookup, known_cases, structure.norms)
