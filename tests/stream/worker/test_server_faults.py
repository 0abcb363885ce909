"""Servers that restart, refuse, forget or are reshaped under a running worker."""

import time
import zlib
from base64 import b64decode
from itertools import groupby

import pandas as pd
import pytest
from confluent_kafka import ConsumerGroupState, TopicPartition
from confluent_kafka.admin import NewPartitions, NewTopic

from deploy.servers import Kafka, Redis
from forecase.stream.health import RETRY_SECONDS
from forecase.stream.kafka.topics import OUTPUTS
from tests.support.audit import Audit, Findings
from tests.support.deployment import Deployment, results, wait_until


@pytest.fixture
def own_redis(tmp_path):
    with Redis(tmp_path / "redis") as server:
        yield server


def outage(name, server, worker):
    """Returns what the worker said while the server was away. Its return may come in fits."""
    said_before = len(worker.output)
    server.kill()
    wait_until(lambda: worker.metric("forecase_server_up", server=name.lower()) == 0)
    wait_until(lambda: not worker.is_healthy and name in worker.get("/healthz")[1])
    time.sleep(4 * RETRY_SECONDS)
    said = worker.output[said_before:]
    server.start()
    wait_until(lambda: worker.is_healthy)
    return said


def test_each_server_may_go_away_and_come_back(tmp_path, own_redis, registry, events, audit):
    with (
        Kafka(tmp_path / "kafka") as kafka,
        Deployment(kafka.address, own_redis.url, registry.folder, tmp_path) as deployment,
    ):
        worker = deployment.serve()
        for name, server, sent in (
            ("Redis", own_redis, events[:4_000]),
            ("Kafka", kafka, events[4_000:8_000]),
        ):
            deployment.send(sent)
            assert outage(name, server, worker).count(f"Waiting: {name}") == 1
        deployment.send(events[8_000:])
        assert audit.findings(deployment) == Findings()


def test_a_refused_send_waits_in_the_outbox(deployment, events, audit):
    deployment.configure("predictions", {"max.message.bytes": 100})
    worker = deployment.serve()
    deployment.send(events)
    wait_until(lambda: "too large" in worker.get("/healthz")[1])
    assert deployment.everything() == []
    assert "max.message.bytes to at least 65536" in worker.output
    deployment.configure("predictions", {"max.message.bytes": 2**20})
    assert audit.findings(deployment) == Findings()


def test_compressed_junk_and_small_message_limits_stall_nothing(deployment, events, audit):
    junk, count = b"x" * 300_000, 400
    for kind in OUTPUTS:
        deployment.configure(kind, {"max.message.bytes": 65_536})
    deployment.reconnect(**{"compression.type": "zstd"})
    deployment.send(events)
    worker = deployment.serve(wait=False)
    assert audit.findings(deployment) == Findings()
    deployment.send([junk] * count, partition=0)
    rejections = deployment.expect(count, "rejected")
    assert len({each["offset"] for each in rejections}) == count
    assert all(each["truncated"] for each in rejections)
    assert b64decode(rejections[0]["value_base64"]) == junk[:30_000]
    wait_until(lambda: worker.metric("forecase_rejections_total") == count)
    assert "Waiting" not in worker.output


def test_a_wiped_or_rolled_back_redis_is_rebuilt_silently(deployment, events, audit):
    first, second = deployment.serve_pair()
    deployment.send(events[:2_000])
    deployment.expect(2_000, trigger="event")
    deployment.await_offset_commits()
    backup = deployment.back_up_redis()
    deployment.send(events[2_000:4_000])
    deployment.expect(4_000, trigger="event")

    deployment.await_offset_commits()
    deployment.wipe_redis(backup)
    deployment.send(events[4_000:6_000])
    deployment.expect(6_000, trigger="event")
    assert "Rebuilding" in first.output + second.output

    deployment.await_offset_commits()  # Kafka takes none during the rebalance that follows
    assert first.stop() == second.stop() == 0
    deployment.wipe_redis()
    deployment.send(events[6_000:])
    deployment.serve()
    assert audit.findings(deployment) == Findings()
    assert audit.repeats == 0


def test_cases_stay_whole_across_partitions(deployment, events, audit):
    deployment.serve_pair()
    deployment.send(events[:3_000], keyed=False, spread=4)
    deployment.expect(3_000, trigger="event")
    results(
        deployment.admin.create_partitions([NewPartitions(deployment.options.topic("events"), 6)])
    )
    wait_until(lambda: deployment.partitions() == 6)
    deployment.send(events[3_000:], keyed=False, spread=6)

    answers = deployment.expect(len(events), trigger="event")
    assert sorted((each["case_id"], each["position"]) for each in answers) == sorted(
        (case_id, position + 1)
        for case_id, case in audit.cases.items()
        for position in range(case.position)
    )
    assert audit.findings(deployment, seconds=0).spoiled_prefixes == 0


def test_a_topic_made_anew_is_read_from_its_beginning(deployment, events, audit):
    worker, topic = deployment.serve(), deployment.options.topic("events")
    deployment.send(events[:500])
    deployment.expect(500, trigger="event")
    assert worker.stop() == 0
    deployment.reconnect()  # a producer that knows the topic would have Kafka make it again
    results(deployment.admin.delete_topics([topic]))
    wait_until(lambda: topic not in deployment.topics())
    deployment.create_topics("events")
    deployment.send(events[500:3_000])  # more than before, so the old offsets exist again
    worker = deployment.serve()
    deployment.expect(3_000, trigger="event")

    results(deployment.admin.delete_topics([topic]))
    wait_until(lambda: worker.output.count("made anew") >= 2)
    deployment.reconnect()
    deployment.send(events[3_000:])
    assert audit.findings(deployment) == Findings()


def test_offsets_lost_to_retention_are_counted_and_their_cases_partial(deployment, events):
    ticket = [each for each in events if each.case_id == events[0].case_id]
    worker = deployment.serve()
    deployment.send(ticket[:1], partition=0)
    deployment.expect(1)
    assert worker.stop() == 0
    deployment.send(ticket[1:3], partition=0)
    results(
        deployment.admin.delete_records([TopicPartition(deployment.options.topic("events"), 0, 2)])
    )
    deployment.wipe_redis()

    worker = deployment.serve()
    after = deployment.expect(2)[1]
    assert (after["activity"], after["position"], after["partial"]) == (ticket[2].activity, 1, True)
    assert worker.metric("forecase_lost_events_total") == 1
    assert "no longer holds offsets 0 to 1" in worker.output


def test_a_redis_that_may_evict_is_refused(deployment, own_redis):
    deployment.redis_url = own_redis.url
    type(deployment.redis).from_url(own_redis.url).config_set("maxmemory-policy", "volatile-lru")
    worker = deployment.serve(wait=False)
    assert worker.wait() == 2
    assert "Set maxmemory-policy to noeviction" in worker.output


def test_a_spare_worker_is_healthy_and_none_creates_a_deleted_topic_again(deployment, events):
    theirs = NewTopic(f"{deployment.process}-theirs", 1)
    results(deployment.admin.create_topics([theirs]))
    workers = [deployment.serve("--topic", theirs.topic, wait=False) for _ in range(2)]

    def members():
        (group,) = results(deployment.admin.describe_consumer_groups([deployment.process]))
        return group.members if group.state == ConsumerGroupState.STABLE else []

    wait_until(lambda: any(each.is_healthy for each in workers))
    wait_until(lambda: len(members()) == 2)
    wait_until(lambda: all(each.is_healthy for each in workers), seconds=30)
    wait_until(lambda: sorted(each.metric("forecase_partitions") for each in workers) == [0, 1])

    results(deployment.admin.delete_topics([theirs.topic]))
    wait_until(lambda: all("Check --topic" in each.output for each in workers), seconds=30)
    # The consumers rebalance once their own metadata lacks the topic.
    wait_until(lambda: not any(each.assignment.topic_partitions for each in members()), seconds=30)
    assert theirs.topic not in deployment.topics()
    assert not any("Traceback" in each.output for each in workers)

    results(deployment.admin.create_topics([theirs]))
    deployment.send(events[:10], theirs.topic)
    deployment.expect(10, trigger="event")


def test_no_event_of_a_mirrored_topic_counts_again(deployment, model, events, tmp_path):
    """The copy has a new id and other offsets. Some of its partitions lack their last events."""
    topic, archive, began = deployment.options.topic("events"), tmp_path / "archive", time.time()
    homes = [zlib.crc32(each.case_id.encode()) % 4 for each in events]

    def send(numbers):
        for (home, tick), some in groupby(numbers, lambda at: (homes[at], at // 50)):
            timestamp = int(began - 600 + tick) * 1_000  # shared by many, read and unread
            deployment.send([events[at] for at in some], partition=home, timestamp=timestamp)

    def run_until(count):
        services = [deployment.start("archive", "--to", archive, *deployment.flags)]
        services.append(deployment.serve())
        deployment.expect(count, trigger="event")
        wait_until(
            lambda: list(archive.glob("*/*.parquet")) and len(pd.read_parquet(archive)) >= count
        )
        assert [each.stop() for each in services] == [0, 0]

    send(range(320))
    run_until(320)
    deployment.reconnect()
    results(deployment.admin.delete_topics([topic]))
    wait_until(lambda: topic not in deployment.topics())
    deployment.create_topics("events")
    send(at for at in range(30, 500) if not (homes[at] == 0 and 280 <= at < 320))
    run_until(500)
    assert Audit(model, events[:500]).findings(deployment, seconds=0) == Findings()
    assert len(pd.read_parquet(archive)) == 500
