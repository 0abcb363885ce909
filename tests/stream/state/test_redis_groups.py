"""The store and the doctor on Sentinel and on a Cluster, over TLS, through failovers."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from redis import Redis as RedisClient
from redis.crc import key_slot

from deploy.servers import RedisCluster, RedisSentinel, Secrets, free_port
from forecase.errors import ForecaseError
from forecase.events.erased import ErasedCases
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.stream.checkpoint.erasure import remove_erased
from forecase.stream.doctor.findings import Note
from forecase.stream.doctor.redis_checks import check_redis, check_sentinels
from forecase.stream.errors import OutageError
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import SHARDS, Changes
from forecase.stream.state.transaction import CaseTransaction
from tests.support.audit import Audit, Findings
from tests.support.commands import call
from tests.support.deployment import Deployment, wait_until

SECURITY = (Path(__file__).parents[3] / "docs" / "security.md").read_text()
EVENTS = simulate(20)
IDS = sorted({each.case_id for each in EVENTS})


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    return Secrets.create(tmp_path_factory.mktemp("secrets"))


@pytest.fixture(scope="module")
def sentinel(tmp_path_factory, secrets):
    with RedisSentinel(tmp_path_factory.mktemp("sentinel"), secrets, down_seconds=2) as group:
        yield group


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, secrets):
    folder = tmp_path_factory.mktemp("cluster")
    with RedisCluster(folder, secrets, down_seconds=2, replicas=True) as group:
        yield group


def client(server):
    return RedisClient.from_url(server.url, protocol=2)


def primary_of(store, group):
    port = store.connection.call("INFO")["tcp_port"]
    return next(each for each in group.nodes if port in (each.port, each.tls_port))


def commit(stores, model, events):
    """The same changes to each."""
    monitor = Monitor(model, clock="events")
    transaction = CaseTransaction.begin(stores[0], [each.case_id for each in events])
    monitor.advance(events, transaction.cases)
    changes = transaction.prepare(monitor, 600)
    for store in stores:
        store.write(changes)


def contents(store):
    timers = sorted(store.due(range(SHARDS), 1e12, 99))
    return store.metadata(), store.states(IDS), store.summaries(), timers, store.tally()


def await_writable(store):
    def writes():
        with suppress(OutageError):
            return store.write(Changes()) is None

    wait_until(writes)


def test_processes_spread_over_a_clusters_shards_and_each_stays_on_one(cluster, redis, model):
    homes = set()
    for process in "orders", "claims", "desk", "loans":
        store, control = RedisStore(cluster.url, process), RedisStore(redis.url, f"as-{process}")
        commit([control, store], model, EVENTS[:-20])
        assert contents(store) == contents(control)
        for each in store, control:
            remove_erased(SimpleNamespace(read=lambda is_expected: ErasedCases.of(IDS[:2])), each)
        assert contents(store) == contents(control)
        assert store.states(IDS[:2]) == [None, None]
        homes.add(home := primary_of(store, cluster))
        tagged = client(home).keys(f"{{{process}}}:*")
        untagged = client(redis).keys(f"as-{process}:*")
        assert len(tagged) == len(untagged) > len(IDS) / 2
        store.delete()
        assert not client(home).keys(f"{{{process}}}:*")
    assert len(homes) > 1


def test_nothing_is_read_or_written_while_the_slot_migrates(cluster, redis, secrets, model):
    store, control = RedisStore(cluster.url, "moving"), RedisStore(redis.url, "as-moving")
    commit([control, store], model, EVENTS[:40])
    slot, source = key_slot(b"moving"), primary_of(store, cluster)
    primaries = [each for each in cluster.nodes if client(each).role()[0] == b"master"]
    target = next(each for each in primaries if each is not source)
    source_id, target_id = (each.ask("CLUSTER MYID").split()[-1] for each in (source, target))
    assert target.ask(f"CLUSTER SETSLOT {slot} IMPORTING {source_id}") == "+OK"
    assert source.ask(f"CLUSTER SETSLOT {slot} MIGRATING {target_id}") == "+OK"
    for keys in client(source).keys("{moving}:case:*")[:2], None:
        keys = keys or client(source).keys("{moving}:*")
        client(source).migrate("127.0.0.1", target.tls_port, keys, 0, 9_000, auth=secrets.password)
        for attempt in (lambda: store.write(Changes(metadata={"a": "b"}))), lambda: contents(store):
            with pytest.raises(OutageError, match="hash slot is moving"):
                attempt()
    for each in target, source:
        assert each.ask(f"CLUSTER SETSLOT {slot} NODE {target_id}") == "+OK"
    await_writable(store)
    assert primary_of(store, cluster) is target
    commit([control, store], model, EVENTS[40:-20])
    assert contents(store) == contents(control)


@pytest.mark.parametrize("kind", ["sentinel", "cluster"])
def test_the_documented_user_passes_the_doctor_and_one_with_fewer_rights_does_not(
    kind, request, secrets
):
    group = request.getfixturevalue(kind)
    rule = " ".join(re.findall(r"^ACL SETUSER forecase (.*)", SECURITY, re.MULTILINE))
    rule = rule.replace("~P:", "~least:").replace("{P}", "{least}").replace("PASSWORD", "hush")
    url = group.url.replace(f":{secrets.password}@", "forecase:hush@")
    for node in group.nodes:
        assert node.ask(f"ACL SETUSER forecase {rule}") == "+OK"
    found = check_redis(store := RedisStore(url, "least"))
    assert found.startswith("writable, and never evicts") and not isinstance(found, Note)
    primary_of(store, group).ask("ACL SETUSER forecase -zadd")
    with pytest.raises(OutageError, match="can't run this command"):
        check_redis(store)
    assert not client(primary_of(store, group)).keys("*least*")


def test_a_url_of_the_wrong_kind_or_a_wrong_password_is_named(sentinel, cluster, redis, secrets):
    nowhere, password = f"127.0.0.1:{free_port()}", secrets.password
    for url, words in {
        cluster.nodes[0].url: "is a node of a Cluster. Begin --redis with redis+cluster://",
        sentinel.sentinels[0].url: "is a Sentinel. Write --redis as redis+sentinel://",
        f"redis+cluster://{redis.address}": "Cluster mode is not enabled",
        f"redis+cluster://:hush@{nowhere}": "Connection refused",
        cluster.url.replace(password, "hush"): "password",
        cluster.url.partition("?")[0]: "certificate verify failed",
        sentinel.url.replace(f":{password}", ":hush"): "password",
        sentinel.url.replace(f"={password}", "=hush"): "no Sentinel names",
        sentinel.url.replace("/main", "/other"): "no Sentinel names",
        f"redis+sentinel://{nowhere}": "not a Redis URL",
        f"redis+sentinel://:hush/hush@{nowhere}/main": "not a Redis URL",
        f"redis+sentinel://{nowhere},/main": "not a Redis URL",
        f"redis+sentinel://{nowhere}/main?hush=1": "not a Redis URL",
        f"redis+cluster://{nowhere}/1": "not a Redis URL",
        f"redis+cluster://{nowhere}?hush=1": "not a Redis URL",
    }.items():
        with pytest.raises(ForecaseError, match=re.escape(words)) as caught:
            check_redis(RedisStore(url, "wrong"))
        assert not re.search(f"hush|{password}", str(caught.value))


def test_the_doctor_says_what_each_sentinel_answers(sentinel, secrets):
    def check(url):
        return check_sentinels(RedisStore(url, "sentinels").connection)

    assert check(sentinel.url).endswith("and have a quorum")
    nowhere = f"127.0.0.1:{free_port()}"
    found = check(sentinel.url.replace("@", f"@{nowhere},"))
    assert isinstance(found, Note) and f"{nowhere}: " in found
    with pytest.raises(ForecaseError, match="No such master"):
        check(sentinel.url.replace("/main", "/other"))
    with pytest.raises(ForecaseError, match="invalid username-password"):
        check(sentinel.url.replace(f"={secrets.password}", "=hush"))


def test_a_worker_goes_on_when_the_primary_dies(
    sentinel, cluster, kafka, registry, model, tmp_path_factory
):
    events = simulate(60, seed=5, begins=0.0)

    def fail_over(group, folder):
        with Deployment(kafka.address, group.nodes[0].url, registry.folder, folder) as deployment:
            deployment.redis_url = group.url
            deployment.serve()
            deployment.send(events[:200])
            deployment.expect(200)
            wait_until(group.is_ready)
            primary_of(RedisStore(group.url, deployment.process), group).kill()
            deployment.send(events[200:])
            deployment.expect(len(events))
            assert Audit(model, events).findings(deployment) == Findings()
        assert "The primary has no replica" in check_redis(
            RedisStore(group.url, deployment.process)
        )

    with ThreadPoolExecutor() as threads:  # most of it is waiting
        folders = [tmp_path_factory.mktemp("failover") for _ in range(2)]
        list(threads.map(fail_over, (sentinel, cluster), folders))
    flags = ["--kafka", kafka.address, "--registry", registry.folder]
    assert "Sentinels: name 127" in call("doctor", *flags, "--redis", sentinel.url).stdout
    result = call(
        "doctor", *flags, "--redis", next(each.url for each in cluster.nodes if each.answers())
    )
    assert result.returncode == 2 and "FAILED  Redis" in result.stdout
