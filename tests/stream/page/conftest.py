"""One real worker that has caught up with the desk."""

import pytest

from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import SHARDS
from tests.stream.page.desk import DESK, NOW, OPEN, TICKETS, cases, stamp
from tests.support.deployment import Deployment, wait_until


@pytest.fixture(scope="module")
def desk(kafka, redis, _first_registry, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with Deployment(kafka.address, redis.url, _first_registry.folder, folder) as each:
        yield each


@pytest.fixture(scope="module")
def worker(desk):
    desk.send(sorted(DESK, key=lambda event: event.time))
    worker = desk.serve("--clock", "events", "--ticket-url", TICKETS + "{case_id}")

    store = RedisStore(desk.redis_url, desk.process)
    wait_until(lambda: cases(worker)["as_of"] == stamp(NOW) and cases(worker)["matching"] == OPEN)
    wait_until(lambda: not store.due(range(SHARDS), NOW, 1))
    return worker
