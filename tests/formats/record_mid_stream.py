"""python -m tests.formats.record_mid_stream REGISTRY FOLDER: a deployment, stopped by a crash.

It stores Kafka, Redis and the archive as they were then, and what the same release went on to
publish. Run it with a release's own code, into a new folder.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from kafka import KafkaAdminClient

from deploy.servers import Kafka, Redis
from forecase.simulation import simulate
from tests.formats.record import PROCESS, _command
from tests.support.commands import export, succeed
from tests.support.deployment import QUIET, Deployment, wait_until
from tests.support.faulty_worker import STEPS, program

PARTITIONS = 2
TOPICS = ("events", "seeds", "alerts")


def record(folder, deployment):
    events = simulate(12, seed=4, pace=3)
    shared = ["--registry", deployment.registry, *deployment.flags]
    deployment.create_topics("seeds")
    seeds = export(deployment.folder / "open.csv", events[:8])
    succeed("seed", seeds, "--clock", "events", "--redis", deployment.redis_url, *shared)
    archive = deployment.start("archive", "--to", folder / "archive", *shared)
    worker, sent = deployment.serve("--clock", "events"), len(events) // 2
    deployment.send(events[8:sent])
    deployment.expect(sent - 8, trigger="event")
    wait_until(lambda: list(folder.glob("archive/*/*.parquet")))
    archive.stop(), worker.stop()

    doomed = deployment.serve("--clock", "events", program=program("kill", STEPS[1]))
    while doomed.is_alive:
        deployment.send([events[sent]])
        sent += 1
        wait_until(lambda n=sent - 8: not doomed.is_alive or len(answers(deployment)) == n)
    answered = {each["id"] for each in answers(deployment)}
    with admin(deployment) as client:
        committed = client.list_group_offsets({PROCESS: None})[PROCESS]
    contents = {
        "topic_ids": topic_ids(deployment),
        "records": {kind: records(deployment, kind) for kind in TOPICS},
        "committed": [[at.partition, each.offset, each.metadata] for at, each in committed.items()],
        "redis": [_command(deployment.redis, key) for key in sorted(deployment.redis.keys())],
        "later": events[sent:],
    }

    deployment.serve("--clock", "events")
    deployment.send(events[sent:])
    deployment.expect(len(events) - 8, trigger="event")
    contents["predictions"] = [each for each in answers(deployment) if each["id"] not in answered]
    contents["missed"] = missed(deployment)
    (folder / "stream.json").write_text(json.dumps(msgspec.to_builtins(contents)) + "\n")


def answers(deployment):
    return deployment.read(trigger="event")


def missed(deployment):
    alerts = map(json.loads, set(deployment.everything("alerts")))
    return sorted(each["case_id"] for each in alerts if each["kind"] == "missed")


def admin(deployment):
    return KafkaAdminClient(bootstrap_servers=deployment.kafka)


def topic_ids(deployment):
    with admin(deployment) as client:
        described = [client.describe_topics([deployment.options.topic(kind)]) for kind in TOPICS]
    return [str(topic["topic_id"]) for (topic,) in described]


def records(deployment, kind):
    """Each one's partition, and its value in hexadecimal."""
    count, topic = len(deployment.everything(kind)), deployment.options.topic(kind)
    consumer = Consumer({"bootstrap.servers": deployment.kafka, "group.id": "unused"} | QUIET)
    consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in range(PARTITIONS)])
    return [[each.partition(), each.value().hex()] for each in consumer.consume(count, 60)]


if __name__ == "__main__":
    registry, target = map(Path, sys.argv[1:])
    with (
        TemporaryDirectory() as name,
        Kafka(Path(name, "kafka")) as kafka,
        Redis(Path(name, "redis")) as redis,
        Deployment(kafka.address, redis.url, registry, Path(name), PROCESS, PARTITIONS) as running,
    ):
        record(target, running)
    for lock in target.rglob(".lock"):
        lock.unlink()
