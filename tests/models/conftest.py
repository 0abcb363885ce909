import pytest
from msgspec.structs import replace

from forecase.models.card import Recipe
from forecase.simulation import simulate
from forecase.train.pipeline import train_model


@pytest.fixture(scope="session")
def model_without_named_ends():
    """Half the tickets are never closed, so Resolve is sometimes the last step."""
    events = [
        replace(event, end=False)
        for event in simulate(500, finish=False)
        if event.activity != "Close" or int(event.case_id[2:]) % 2
    ]
    return train_model(events, Recipe(), "cpu").model
