"""A streaming monitor for business processes. `forecase.api` has its functions for notebooks."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forecase.api import (
        ForecaseError,
        alerts,
        evaluate,
        likely_paths,
        load_model,
        open_cases,
        outlook,
        predict,
        read_log,
        results,
        save_model,
        train_model,
    )

# None of these may be the name of a submodule, as `train` is: importing that would replace it.
__all__ = [
    "ForecaseError",
    "alerts",
    "evaluate",
    "likely_paths",
    "load_model",
    "open_cases",
    "outlook",
    "predict",
    "read_log",
    "results",
    "save_model",
    "train_model",
]


def __getattr__(name: str) -> object:
    """Loaded on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'forecase' has no attribute {name!r}")
    from forecase import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
