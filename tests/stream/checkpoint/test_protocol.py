"""The commit order under random faults and interleavings, on both stores and a model of Kafka."""

import json
import random
import secrets
import time
from collections import Counter, defaultdict
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace

import pytest
from redis import Redis as RedisClient

from forecase.config.settings import KafkaOptions, WorkerOptions
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, encode_event
from forecase.models.case.layout import RECENT_EVENTS
from forecase.models.monitor.monitor import Monitor
from forecase.reporting.desk import Desk
from forecase.reporting.query import Query
from forecase.simulation import BEGINS, simulate
from forecase.stream import health
from forecase.stream.checkpoint import committer, recovery, watermark
from forecase.stream.checkpoint.committer import Committer
from forecase.stream.desk_reader import DeskReader
from forecase.stream.errors import RESTART_CAUSES, OutageError
from forecase.stream.health import Health
from forecase.stream.kafka.source import Assignment, Fetch
from forecase.stream.kafka.topics import TopicOffsets
from forecase.stream.metrics.cases import case_gauges
from forecase.stream.metrics.worker import Metrics
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import SHARDS, Changes
from forecase.stream.state.transaction import CaseTransaction
from forecase.stream.worker import supervisor, task
from tests.support.alert_audit import AlertAudit, AlertFindings, statuses
from tests.support.audit import Audit
from tests.support.fast_desk import RULES
from tests.support.live_cases import MARGIN, LiveCases

PARTITIONS = 3
LIVE_CASES = 15


class Killed(BaseException):
    pass


class World:
    """One Kafka and one store. Any call to them may fail, before or after it takes effect."""

    options = KafkaOptions()
    drops_offsets = False

    def __init__(self, seed, store, model, rules=None, set_rights=lambda *_: None):
        self.chance, self.store, self.model = random.Random(seed), store, model
        self.rules, self.set_rights = rules, set_rights
        self.now, self.live, self.homes = BEGINS, LiveCases(self.chance, seed), {}
        self.open_transactions = {}  # the offset at which each partition's began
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

    def append(self, key, value, time=0):
        place = {"partition": key, "offset": len(self.log[key])}
        self.log[key].append(SimpleNamespace(**place, timestamp=round(time * 1_000), value=value))

    def send_live(self, events):
        for event in events:
            home = self.homes.setdefault(event.case_id, self.chance.randrange(PARTITIONS))
            self.append(home, encode_event(event), self.now)

    def pass_time(self):
        """Live events are sent, and another producer and Redis's rights come and go."""
        chance = self.chance
        self.now = round(self.now + chance.uniform(0.1, MARGIN / 2), 3)
        self.send_live(self.live.due(self.now))
        if (luck := chance.random()) < 0.03:
            key = chance.randrange(PARTITIONS)
            self.open_transactions.setdefault(key, len(self.log[key]))
            self.append(key, None, self.now)
        elif luck < 0.07:
            self.open_transactions.clear()
        elif luck < 0.1:
            self.set_rights(chance.choice(["-set", "-mset", "-zadd", "-zrem", "-hset", "-hdel"]))
        elif luck < 0.3:
            self.set_rights("+@all")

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
        elif luck < 0.065:
            self.pass_time()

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
        high = {key: len(self.log[key]) for key in range(PARTITIONS)}
        return TopicOffsets("topic", dict.fromkeys(high, 0), high | self.open_transactions, high)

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
        monitor = Monitor(world.model.amended(version=version), world.rules, baseline=True)
        models = SimpleNamespace(monitor=monitor, version=version, refresh=lambda: None, refusal="")
        kafka, self.health = world.guarded(world), Health()
        store = world.guarded(world.store)
        commits = Committer(store, self, kafka, self, self)
        self.metrics = Metrics("test", world.store, models, self.health)
        parts = store, kafka, self, commits, models, self.health, self.metrics
        self.worker = supervisor.Supervisor(
            task.WorkerContext(*parts, WorkerOptions(), EventDecoder(), self)
        )

    def fetch(self):
        starts, log, chance = self.positions, self.world.log, self.world.chance
        ends = self.world.offsets().end
        records = {
            key: log[key][at : min(at + chance.randint(0, 8), ends[key])]
            for key, at in starts.items()
            if key not in self.paused
        }
        self.positions = {key: at + len(records.get(key, ())) for key, at in starts.items()}
        fetch = Fetch(records, starts, self.positions, is_full=chance.random() < 0.5)
        return fetch if any(records.values()) else None

    def submit(self, job):
        """A job runs at once, or as late as it may."""
        if self.world.chance.random() < 0.5:
            return SimpleNamespace(result=job, done=lambda: self.world.chance.random() < 0.5)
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


def calm(world):
    world.is_stormy = False
    world.open_transactions.clear()
    world.set_rights("+@all")
    world.rebalance()
    for _ in range(1_000):
        world.step()
        stored = StoredOffsets.read(world.store)
        if all(stored.of(key).offset == end for key, end in world.offsets().end.items()):
            break
    for _ in range(30):  # for the last timers
        world.step()
    assert [member.health.problem for member in world.members] == [None, None]


def limited_store(redis, name):
    """A store with a Redis user of its own, and a function that changes that user's rights."""
    set_rights = partial(RedisClient.from_url(redis.url).execute_command, "ACL", "SETUSER", name)
    set_rights("on", ">secret", "~*", "+@all")
    return RedisStore(f"redis://{name}:secret@{redis.address}", name), set_rights


def run_storm(seed, model, redis, monkeypatch):
    """Old events in any partition, junk and live cases. Odd seeds use Redis, and wipe it midway."""
    if on_redis := seed % 2:
        store, set_rights = limited_store(redis, f"protocol-{secrets.token_hex(4)}")
        world = World(seed, store, model, RULES, set_rights)
    else:
        world = World(seed, MemoryStore(), model, RULES)

    def read_alerts(*_):
        return [[SimpleNamespace(value=each) for each in world.sent["alerts"]]]

    monkeypatch.setattr(recovery, "read_to_end", read_alerts)
    monkeypatch.setattr(watermark, "time", SimpleNamespace(time=lambda: world.now))
    monkeypatch.setattr(committer, "time", SimpleNamespace(monotonic=lambda: world.now))
    events = simulate(15, seed)
    lengths = Counter(each.case_id for each in events)
    opening = world.chance.sample(range(len(events)), LIVE_CASES)
    for number, event in enumerate(events):
        for value in [encode_event(event), *[b"junk"] * (world.chance.random() < 0.1)]:
            anywhere = world.chance.randrange(PARTITIONS)
            # An event that comes after so many later ones makes no move, so these keep their order.
            world.append(0 if lengths[event.case_id] > RECENT_EVENTS else anywhere, value)
        if number in opening:
            world.live.open(world.now)
        world.pass_time()
        if world.chance.random() < 0.5:
            world.step()
        if on_redis and number == len(events) // 2:
            calm(world)
            store.delete()
            world.is_stormy = True
    world.send_live(world.live.release())
    world.now += 0.0005  # so that no deadline falls on the very last moment
    calm(world)
    return world, events


def audit_alerts(world, events):
    audit = AlertAudit(world.live.happened, world.now, events)
    samples = [each for gauge in case_gauges(world.store, ["team"]) for each in gauge.samples]
    assert 0 < len(audit.late) < audit.targets
    return audit.compare(world.sent["alerts"], samples), audit.details


@pytest.mark.parametrize("seed", range(24))
def test_each_event_counts_once_and_each_late_target_is_missed_once(
    seed, model, redis, monkeypatch
):
    world, events = run_storm(seed, model, redis, monkeypatch)
    findings = Audit(model, events).compare(world.sent["predictions"], world.store)
    assert (findings.ids_with_two_contents, findings.spoiled_prefixes) == (0, 0)
    answered = sum(b'"trigger":"event"' in each for each in set(world.sent["predictions"]))
    assert answered == len(events) + world.live.events
    junk = [each for records in world.log.values() for each in records if each.value == b"junk"]
    assert len(set(world.sent["rejected"])) == len(junk)
    assert world.store.outbox() == {}
    findings, details = audit_alerts(world, events)
    assert findings == AlertFindings(), details
    assert_counted_once(world, events)


def assert_counted_once(world, events):
    """The record against the live cases' true results and alerts, and every case's events."""
    monitor = Monitor(world.model, RULES)
    record = Desk(monitor, DeskReader(world.store), world.now).record(Query())
    truth = {
        (case_id, target): status
        for case_id, own in world.live.happened.items()
        for target, status in statuses(own, world.now).items()
    }
    alerts = map(json.loads, world.sent["alerts"])
    warned = {(each["case_id"], each["target"]) for each in alerts if each["kind"] == "at_risk"}
    for target, own in record.targets.items():
        ended = Counter(status for (_, name), status in truth.items() if name == target)
        of_warned = Counter(truth[each] for each in warned if each[1] == target)
        assert (own.alerts.met, own.alerts.missed) == (ended["met"], ended["missed"])
        assert (own.alerts.false_alarms, own.alerts.caught) == (
            of_warned["met"],
            of_warned["missed"],
        )
    closed = sum(each.end for each in events)
    closed += sum(truth[each, "default"] in ("met", "missed") for each in world.live.happened)
    assert record.targets["default"].met + record.targets["default"].missed == closed
    assert sum(each.count for each in record.moves) == len(events) + world.live.events


@pytest.mark.parametrize(
    ("broken", "noticed_as"),
    [
        ((task, "min_watermark", lambda *_: watermark.time.time()), {"other_targets_missed"}),
        ((task, "min_watermark", lambda *_: None), {"late_targets_without_missed", "wrong_gauges"}),
        ((recovery, "restore_alerts", lambda *_: None), {"late_targets_missed_twice"}),
    ],
    ids=["timers ignore the backlog", "no timer fires", "a rebuild forgets the alerts"],
)
def test_the_alert_audit_notices_a_broken_worker(broken, noticed_as, model, redis, monkeypatch):
    monkeypatch.setattr(*broken)
    _, details = audit_alerts(*run_storm(1, model, redis, monkeypatch))
    assert noticed_as <= {name for name, found in details.items() if found}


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


@pytest.mark.parametrize("seed", range(5))
def test_a_lone_worker_counts_each_event_once_through_outages(seed, model):
    world, chance = lone_worker(model, events := simulate(25)), random.Random(seed)

    def outage():
        if chance.random() < 0.05:
            raise OutageError("Kafka", "away")

    for hazard in (outage, lambda: None):
        world.hazard = hazard
        for _ in range(len(events)):
            world.step()
    totals = {s.name: s.value for each in world.members[0].metrics.collect() for s in each.samples}
    assert totals["forecase_events_total"] == len(events)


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
    store, set_rights = limited_store(redis, "refused")
    set_rights("-set", "-mset")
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
