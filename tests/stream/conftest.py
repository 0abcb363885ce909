import pytest

from forecase.simulation import simulate
from tests.support.audit import Audit


@pytest.fixture(scope="session")
def events():
    """Long past, so that no case is live and the stream should equal `predict`."""
    return simulate(1_200, seed=1)


@pytest.fixture
def audit(model, events):
    return Audit(model, events)
