"""Predictions as a flat DataFrame."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from msgspec.structs import asdict

from forecase.events.messages import Prediction, Quantiles


def prediction_frame(predictions: Iterable[Prediction]) -> pd.DataFrame:
    """The message's fields in its order, with each nested one spread over several columns."""
    return pd.DataFrame(map(_row, predictions))


def _row(prediction: Prediction) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in asdict(prediction).items():
        if isinstance(value, Quantiles):
            row |= {f"{name}_{level}": seconds for level, seconds in asdict(value).items()}
        elif name == "next_activities":
            row["next_activity"], row["next_probability"] = value[0].activity, value[0].probability
            row[name] = {each.activity: each.probability for each in value}
        elif name == "targets":
            for target, standing in value.items():
                row |= {f"targets.{target}.{key}": each for key, each in asdict(standing).items()}
        elif name == "outcomes":
            row |= {f"outcomes.{outcome}": chance for outcome, chance in value.items()}
        else:
            row[name] = value
    return row
