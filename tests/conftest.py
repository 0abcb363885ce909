"""Real servers on free ports, and one small model, each made once for the whole run."""

import shutil

import pytest
from hypothesis import HealthCheck, settings

from deploy.servers import Kafka, Redis, ports
from forecase.config.settings import Rules
from forecase.models.card import Recipe
from forecase.models.registry import Registry
from forecase.simulation import simulate
from forecase.train.pipeline import train_model
from tests.support import desk
from tests.support.browser import chromium
from tests.support.deployment import Deployment

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    """A port is free until its server has started, so each process picks from ports of its own."""
    if worker := getattr(config, "workerinput", None):
        ports.CANDIDATES = ports.CANDIDATES[int(worker["workerid"][2:]) :: worker["workercount"]]


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def model():
    """Trained on the simulated service desk, whose ends are named, with `team` as its label."""
    recipe = Recipe(Rules(label=("team",)), attributes=("priority",))
    return train_model(simulate(800, finish=False), recipe, "cpu").model


@pytest.fixture(scope="session")
def desk_model():
    """Trained on the same desk under working hours, pauses and two named targets."""
    recipe = Recipe(desk.RULES, attributes=("priority", "team"), outcomes=("escalated=Escalate",))
    return train_model(desk.desk_events(800, finish=False), recipe, "cpu").model


@pytest.fixture(scope="session")
def _first_registry(tmp_path_factory, model):
    registry = Registry(tmp_path_factory.mktemp("registry"))
    registry.add(model)
    return registry


@pytest.fixture
def registry(tmp_path, _first_registry):
    """A registry of the test's own, with `model` current."""
    return Registry(shutil.copytree(_first_registry.folder, tmp_path / "registry"))


@pytest.fixture
def deployment(kafka, redis, registry, tmp_path):
    with Deployment(kafka.address, redis.url, registry.folder, tmp_path) as each:
        yield each


@pytest.fixture(scope="module")
def browser():
    with chromium() as each:
        yield each
