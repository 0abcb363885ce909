"""The commit order under random faults and interleavings, on both stores and a model of Kafka."""

import random
import secrets
import time
from collections import defaultdict
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from redis import Redis as RedisClient

from forecase.config.settings import KafkaOptions, WorkerOptions
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, encode_event
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.stream import health
from forecase.stream.checkpoint import committer, recovery
from forecase.stream.checkpoint.committer import Committer
from forecase.stream.errors import RESTART_CAUSES, OutageError
from forecase.stream.health import Health
from forecase.stream.kafka.source import Assignment, Fetch
from forecase.stream.kafka.topics import TopicOffsets
from forecase.stream.metrics.worker import Metrics
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import SHARDS, Changes
from forecase.stream.state.transaction import CaseTransaction
from forecase.stream.worker import supervisor, task
from tests.support.audit import Audit

PARTITIONS = 3


class Killed(BaseException):
    pass


class World:
    """One Kafka and one store. Any call to them may fail, before or after it takes effect."""

    options = KafkaOptions()
    drops_offsets = False

    def __init__(self, seed, store, model):
        self.chance, self.store, self.model = random.Random(seed), store, model
        self.log, self.group, self.sent = defaultdict(list), {}, defaultdict(list)
        self.is_stormy, self.generation, self.busy = True, 0, set()
        self.members = [Member(self), Member(self)]
        self.rebalance()

    def rebalance(self):
        """A member may miss it, and go on with the partitions that it had."""
        self.generation += 1
        owners = [self.chance.choice(self.members) for _ in range(PARTITIONS)]
        for member in self.members:
            if not self.is_stormy or self.chance.random() < 0.7:
                mine = frozenset(key for key, owner in enumerate(owners) if owner is member)
                member.assignment, member.positions = Assignment(self.generation, mine), {}

    def hazard(self):
        luck = self.chance.random() if self.is_stormy else 1
        if luck < 0.004:
            raise Killed
        if luck < 0.012:
            raise OutageError("Kafka", "away")
        if luck < 0.016:
            self.rebalance()
        elif luck < 0.06:
            self.step()  # the caller is frozen meanwhile

    def guarded(self, target):
        def call(name):
            def hazardous(*arguments):
                self.hazard()
                result = getattr(target, name)(*arguments)
                self.hazard()
                return result

            return hazardous

        calls = {
            name: call(name)
            for name in dir(target)
            if callable(getattr(target, name)) and name[0] != "_"
        }
        return SimpleNamespace(**calls, options=self.options)

    def step(self):
        member = self.chance.choice(self.members)
        if member not in self.busy:
            self.busy.add(member)
            try:
                member.worker.process(member.fetch())
            except Killed:
                self.members[self.members.index(member)] = Member(self)
                self.rebalance()
            self.busy.remove(member)

    def ensure(self, *kinds):
        pass

    def offsets(self):
        ends = {key: len(self.log[key]) for key in range(PARTITIONS)}
        return TopicOffsets("topic", dict.fromkeys(ends, 0), ends, ends)

    def is_visible(self, kind):
        return False

    def committed(self):
        return dict(self.group)

    def send(self, batches):
        for batch in batches:
            for value in batch.values:
                self.sent[batch.kind].append(value)
                if self.chance.random() < 0.1:
                    self.hazard()


class Member:
    """A worker and its consumer. Each serves a model version of its own."""

    def __init__(self, world):
        self.world, self.assignment, self.positions, self.paused = world, None, {}, ()
        version = secrets.token_hex(2)
        monitor = Monitor(world.model.amended(version=version), baseline=True)
        models = SimpleNamespace(monitor=monitor, version=version, refresh=lambda: None)
        kafka, self.health = world.guarded(world), Health()
        store = world.guarded(world.store)
        commits = Committer(store, self, kafka, self, self)
        self.metrics = Metrics("test", world.store, models, self.health)
        parts = store, kafka, self, commits, models, self.health, self.metrics
        self.worker = supervisor.Supervisor(
            task.WorkerContext(*parts, WorkerOptions(), EventDecoder())
        )

    def fetch(self):
        starts, log, chance = self.positions, self.world.log, self.world.chance
        records = {
            key: log[key][at : at + chance.randint(0, 8)]
            for key, at in starts.items()
            if key not in self.paused
        }
        self.positions = {key: at + len(records.get(key, ())) for key, at in starts.items()}
        fetch = Fetch(records, starts, self.positions, is_full=chance.random() < 0.5)
        return fetch if any(records.values()) else None

    def submit(self, job):
        """A job runs at once, or as late as it may."""
        if self.world.chance.random() < 0.5:
            return SimpleNamespace(result=job)
        outcome = Future()
        try:
            outcome.set_result(job())
        except Exception as error:
            outcome.set_exception(error)
        return outcome

    def seek(self, offsets, paused):
        self.positions, self.paused = dict(offsets), paused

    def commit_offsets(self, offsets):
        self.world.hazard()
        is_member = self.assignment.generation == self.world.generation
        if is_taken := is_member and not self.world.drops_offsets:
            self.world.group |= offsets
        return is_taken


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(health, "RETRY_SECONDS", 0)
    monkeypatch.setattr(supervisor, "NO_DEFER_SECONDS", 0)
    monkeypatch.setattr(task, "PUNCTUATE_SECONDS", 0)
    monkeypatch.setattr(task, "FLOWING_SECONDS", 0)
    monkeypatch.setattr(recovery, "last_alerts", lambda *_: [])


def calm(world):
    world.is_stormy = False
    world.rebalance()
    for _ in range(80):
        world.step()
    assert [member.health.problem for member in world.members] == [None, None]


@pytest.mark.parametrize("seed", range(24))
def test_each_event_counts_once_and_each_id_has_one_content(seed, model, redis):
    on_redis = seed % 2
    store = RedisStore(redis.url, f"protocol-{seed}") if on_redis else MemoryStore()
    world, events = World(seed, store, model), simulate(25, seed)
    junk = []
    for number, event in enumerate(events):
        for value in [encode_event(event), *[b"junk"] * (world.chance.random() < 0.1)]:
            key = world.chance.randrange(PARTITIONS)
            record = SimpleNamespace(
                partition=key, offset=len(world.log[key]), timestamp=0, value=value
            )
            world.log[key].append(record)
            junk += [record] * (value == b"junk")
        if world.chance.random() < 0.5:
            world.step()
        if on_redis and number == len(events) // 2:
            calm(world)
            store.delete()
            world.is_stormy = True
    calm(world)

    audit = Audit(model, events)
    findings = audit.compare(world.sent["predictions"], store)
    assert (findings.ids_with_two_contents, findings.spoiled_prefixes) == (0, 0)
    assert sum(b'"trigger":"event"' in each for each in set(world.sent["predictions"])) == len(
        events
    )
    assert len(set(world.sent["rejected"])) == len(junk)
    assert store.outbox() == {}


def lone_worker(model, backlog, store=None):
    world = World(0, store or MemoryStore(), model)
    world.members, world.is_stormy = world.members[:1], False
    world.rebalance()
    world.log[0] = [
        SimpleNamespace(partition=0, offset=offset, timestamp=0, value=encode_event(event))
        for offset, event in enumerate(backlog)
    ]
    return world


def test_an_idle_worker_makes_good_an_offset_commit_that_kafka_did_not_take(model):
    world = lone_worker(model, events := simulate(3))
    world.drops_offsets = True
    for _ in range(len(events)):
        world.step()
    assert world.sent["predictions"]
    assert not world.group
    world.drops_offsets = False
    for _ in range(5):
        world.step()
    assert world.group[0][0] == len(events)


def test_a_backlog_is_worked_off_with_deferred_checkpoints_and_one_claim(model, monkeypatch):
    """A case read from the store while its new state is pending would cost a claim each time."""
    world, claims, deferred = lone_worker(model, events := simulate(25)), [], []
    claim, defer = committer.claim_partitions, Committer.defer
    monkeypatch.setattr(committer, "claim_partitions", lambda *a: claims.append(a) or claim(*a))
    monkeypatch.setattr(Committer, "defer", lambda *a: deferred.append(a) or defer(*a))
    for _ in range(len(events)):
        world.step()
    findings = Audit(model, events).compare(world.sent["predictions"], world.store)
    assert (findings.lost, findings.spoiled_prefixes) == (0, 0)
    assert len(claims) == 1
    assert deferred


@pytest.mark.parametrize("cause", ["fenced", "state_lost", "topic_replaced", "case_conflict"])
def test_a_task_restart_is_logged_and_counted_by_its_cause(cause, model, caplog):
    caplog.set_level("INFO", "forecase")
    world = lone_worker(model, events := simulate(25))
    (member,), store = world.members, world.store
    member.worker.process()
    member.worker.process(Fetch({0: world.log[0][:1]}, member.positions, {0: 1, 1: 0, 2: 0}))
    starts, ends = {0: 1, 1: 0, 2: 0}, {0: 2, 1: 0, 2: 0}
    member.worker.process(Fetch({0: world.log[0][1:2]}, starts, ends, is_full=True))
    if cause == "fenced":
        committer.claim_partitions(store, world, [1], {}, skip_existing=False)
    elif cause == "state_lost":
        store.__init__()
    elif cause == "topic_replaced":
        store.write(Changes(metadata={"topic": "another"}))
    else:
        load = CaseTransaction.begin(store, [events[1].case_id])
        (monitor := Monitor(model)).advance(events[1:2], load.cases)
        store.write(load.prepare(monitor, 60))
    member.worker.process()
    (restarts,) = member.metrics.task_restarts.collect()
    totals = [each for each in restarts.samples if each.name.endswith("_total")]
    assert {each.labels["cause"]: each.value for each in totals if each.value} == {cause: 1}
    assert RESTART_CAUSES[cause] in caplog.text


def test_a_command_that_redis_refuses_in_a_commit_is_noticed_and_loses_nothing(model, redis):
    def set_rights(*rules):
        RedisClient.from_url(redis.url).execute_command("ACL", "SETUSER", "limited", *rules)

    set_rights("on", ">secret", "~*", "+@all", "-set", "-mset")
    store = RedisStore(f"redis://limited:secret@{redis.address}", "refused")
    world = lone_worker(model, events := simulate(5), store)
    for _ in range(len(events)):
        world.step()
    assert "Redis" in (world.members[0].health.problem or "")
    set_rights("+@all")
    for _ in range(len(events)):
        world.step()
    findings = Audit(model, events).compare(world.sent["predictions"], store)
    assert (findings.lost, findings.spoiled_prefixes) == (0, 0)
    assert world.members[0].health.problem is None


def test_a_cases_one_timer_lies_with_its_last_event(model, redis):
    store, now = RedisStore(redis.url, "timers"), time.time()
    world, case_ids = lone_worker(model, [], store), [f"T-{each}" for each in range(30)]
    seeding, monitor = CaseTransaction.begin(store, case_ids), Monitor(model)
    monitor.adopt([([Event(each, "Open", now)], now) for each in case_ids[:15]], seeding.cases)
    store.write(seeding.prepare(monitor, 60))

    def timers_after(activity, partition, **more):
        log = world.log[partition]
        for case_id in case_ids:
            value = encode_event(Event(case_id, activity, time.time(), **more))
            place = {"partition": partition, "offset": len(log), "timestamp": int(now * 1_000)}
            log.append(SimpleNamespace(value=value, **place))
        for _ in range(30):
            world.step()
        timers = {shard: sorted(store.due([shard], 1e12, 99)) for shard in range(SHARDS)}
        return {shard: due for shard, due in timers.items() if due}

    assert timers_after("Triage", 1) == {1: sorted(case_ids)}
    assert timers_after("Assign", 2) == {2: sorted(case_ids)}
    assert timers_after("Close", 0, end=True) == {}
