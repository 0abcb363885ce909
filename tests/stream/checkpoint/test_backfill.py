"""The seed command beside a real worker. tests/models/case has the finer overlaps."""

import json
import time
import zlib

import msgspec
import pytest
from confluent_kafka import TopicPartition

from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.stream.checkpoint.backfill import load_seeds, publish_seeds
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import Topics
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import CaseConflictError
from forecase.stream.state.transaction import CaseTransaction
from forecase.times import DAY, HOUR
from tests.support.audit import Audit
from tests.support.commands import call, export, succeed
from tests.support.deployment import results, wait_until


@pytest.fixture
def store(deployment):
    return RedisStore(deployment.redis_url, deployment.process)


@pytest.fixture
def seed(deployment, tmp_path):
    def run(events, *flags, how=succeed):
        log = export(tmp_path / "export.csv", events)
        servers = [*deployment.flags, "--redis", deployment.redis_url]
        return how("seed", log, "--registry", deployment.registry, *servers, *flags)

    return run


def test_seeded_cases_go_on_as_if_the_monitor_had_always_run(deployment, model, store, seed):
    events = simulate(200, seed=2, pace=2)
    skipped, overlap, exported = 300, 500, 700
    still_open = {key for key, own in by_case(events[:exported]).items() if not own[-1].end}
    whole = Audit(model, events)
    answers = [
        msgspec.json.encode(each)
        for each in Monitor(model).advance(events, {}).predictions
        if each.trigger == "event"
    ]

    def published():
        return {each for each in deployment.raw() if b'"trigger":"event"' in each}

    deployment.send(events[:skipped])
    worker = deployment.serve("--skip-existing", "--clock", "events")
    for _ in range(2):
        assert f"now has {len(still_open)} open" in seed(events[:exported], "--clock=events").stderr
    listed = json.loads(worker.get("/api/cases?size=200")[1])
    assert {each["case_id"] for each in listed["cases"]} == still_open
    wait_until(lambda: worker.metric("forecase_cases_open") == len(still_open))
    assert worker.metric("forecase_cases_overdue") and not published()

    deployment.send([*events[overlap:900], None])
    wait_until(lambda: len(published()) >= 900 - exported)
    assert published() == set(answers[exported:900])
    wait_until(lambda: worker.metric("forecase_repeated_events_total") == exported - overlap)
    wait_until(lambda: worker.metric("forecase_skipped_messages_total", reason="tombstone") == 1)

    deployment.await_offset_commits()
    deployment.wipe_redis()
    deployment.send(events[900:])
    wait_until(lambda: len(published()) >= len(events) - exported)
    assert published() == set(answers[exported:])
    assert "Rebuilding" in worker.output
    assert whole.spoiled(store) == 0
    late = [key for key, own in by_case(events).items() if own[-1].time > own[0].deadline]
    alerted = sorted(
        each for each in late if by_case(events)[each][-1].time > events[exported].time
    )
    deployment.expect(len(alerted), "alerts", kind="missed")
    missed = [
        each
        for each in map(json.loads, deployment.everything("alerts"))
        if each["kind"] == "missed"
    ]
    assert sorted(each["case_id"] for each in missed) == alerted


def test_what_nothing_uses_reaches_neither_kafka_nor_redis(deployment, seed):
    attributes = {"team": "Network", "priority": "low", "mail": "private-mail"}
    seed(
        [Event("T-1", "Open", time.time(), "private-name", attributes=attributes)], "--no-resources"
    )
    with Topics(deployment.options) as topics:
        ((record,),) = read_to_end(topics, "seeds")
    for stored in (
        zlib.decompress(record.value),
        deployment.redis.get(f"{deployment.process}:case:T-1"),
    ):
        assert b"Network" in stored
        assert b"private" not in stored


def test_a_seed_whose_later_events_are_gone_does_not_come_back_as_open(
    deployment, store, seed, caplog
):
    began, topic = time.time() - HOUR, deployment.options.topic("events")
    seed([Event("ended since", "Open", began)])
    deployment.send([Event("ended since", "Close", began + 60, end=True)], partition=0)
    results(deployment.admin.delete_records([TopicPartition(topic, 0, 1)]))
    deployment.wipe_redis()
    seed([Event("still open", "Open", began)])
    assert list(store.summaries()) == ["still open"]
    assert "Seed a new export" in caplog.text


def test_seeding_ends_although_workers_keep_changing_its_cases(deployment, model):
    class Busy(MemoryStore):
        def write(self, changes):
            if len(changes.case_ids) > 4:
                raise CaseConflictError
            super().write(changes)

    store, events = Busy(), simulate(30)
    with Topics(deployment.options) as topics:
        publish_seeds(topics, events, time.time())
        load_seeds(topics, store, Monitor(model), DAY, lambda _: None)
    cases = CaseTransaction.begin(store, by_case(events)).cases
    assert sum(case.position for case in cases.values()) == len(events)


def test_a_foreign_message_among_the_seeds_is_named(deployment, seed):
    seed(simulate(1))
    deployment.send([b"junk"], deployment.options.topic("seeds"))
    result = seed(simulate(1), how=call)
    assert result.returncode == 2
    assert "delete the topic and seed again" in result.stderr
