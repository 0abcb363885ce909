"""Starts XLNet from pretrained weights. The model keeps its own copy, so workers fetch nothing."""

from dataclasses import replace

from forecase.errors import ForecaseError
from forecase.models.features.layout import Sizes
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.spec import EnsembleSpec
from forecase.models.networks.xlnet import import_transformers

SHAPE = ("d_model", "n_layer", "n_head", "d_inner", "ff_activation", "attn_type", "layer_norm_eps")


def build_on_pretrained(sizes: Sizes, architecture: EnsembleSpec, source: str) -> Ensemble:
    """`source` is a folder, or a name on the Hugging Face hub."""
    transformers = import_transformers()
    try:
        if transformers.AutoConfig.from_pretrained(source).model_type != "xlnet":
            raise ValueError("it is another kind of model")
        pretrained = transformers.XLNetModel.from_pretrained(source, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise ForecaseError(
            f"--pretrained {source} cannot be loaded: {str(error).splitlines()[0].rstrip('.')}. "
            "Give the name or folder of an XLNet model in safetensors format."
        ) from None
    shape = {name: getattr(pretrained.config, name) for name in SHAPE}
    (part,) = architecture.parts
    networks = Ensemble(sizes, EnsembleSpec((replace(part, transformer=shape),)))
    # Steps are not words, so their embeddings start afresh.
    networks.get_submodule("parts.0.xlnet.layer").load_state_dict(pretrained.layer.state_dict())
    return networks
