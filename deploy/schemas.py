"""Writes docs/schemas from the message types. `make schemas` runs it."""

import json
from pathlib import Path

import msgspec

from forecase.events.messages import Alert, EventMessage, Prediction, Rejection

FOLDER = Path(__file__).parents[1] / "docs" / "schemas"
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
MESSAGES = {"event": EventMessage, "prediction": Prediction, "alert": Alert, "rejection": Rejection}


def schema_files() -> dict[str, str]:
    return {
        f"{name}.json": json.dumps(DIALECT | msgspec.json.schema(kind), indent=2) + "\n"
        for name, kind in MESSAGES.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in schema_files().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
