"""A release's deployment, which crashed mid-stream, is taken up by the present commands."""

import json
import shutil
import zlib
from pathlib import Path

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from kafka import OffsetAndMetadata, TopicPartition

from forecase.events.event import Event
from forecase.stream.kafka.topics import Topics
from tests.formats.record import PROCESS
from tests.formats.record_mid_stream import PARTITIONS, admin, answers, missed, topic_ids
from tests.support.deployment import Deployment, wait_until

RECORDINGS = sorted(each.parent for each in Path(__file__).parent.glob("*/stream.json"))


def restore(recording, then, deployment, archive):
    """Byte for byte, but for the process's name and the topics' ids, which Kafka chooses."""
    deployment.create_topics("seeds")
    ids = dict(zip(then["topic_ids"], topic_ids(deployment), strict=True))

    def with_new_ids(stored):
        for old, new in ids.items():
            stored = stored.replace(old.encode(), new.encode())
        return stored

    for kind, records in then["records"].items():
        for partition, text in records:
            value = bytes.fromhex(text)
            if kind == "seeds":
                value = zlib.compress(with_new_ids(zlib.decompress(value)))
            deployment.send([value], deployment.options.topic(kind), partition=partition)
    topic = deployment.options.topic("events")
    offsets = {
        TopicPartition(topic, key): OffsetAndMetadata(at, with_new_ids(text.encode()).decode(), -1)
        for key, at, text in then["committed"]
    }
    with admin(deployment) as client, Topics(deployment.options) as topics:
        topics.committed()  # which waits for a new cluster's coordinator
        client.alter_group_offsets(deployment.process, offsets)
    for command in then["redis"]:
        name, key, *rest = (with_new_ids(bytes.fromhex(each)) for each in command)
        key = key.replace(PROCESS.encode(), deployment.process.encode(), 1)
        deployment.redis.execute_command(name, key, *rest)
    for file in shutil.copytree(recording / "archive", archive).glob("*/*.parquet"):
        table = pq.ParquetFile(file).read()
        metadata = {
            key: with_new_ids(value).replace(f"{PROCESS}.events".encode(), topic.encode())
            for key, value in table.schema.metadata.items()
        }
        column = pa.array(ids[each] for each in table["topic_id"].to_pylist())
        table = table.set_column(table.column_names.index("topic_id"), "topic_id", column)
        pq.write_table(table.replace_schema_metadata(metadata), file)


def assert_same(now, then):
    """In the release's fields. Another processor may round the networks' sums differently."""
    if isinstance(then, dict):
        for name in then.keys() - {"expected_end"}:  # which is `as_of` and the median
            assert_same(now[name], then[name])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_same(*pair)
    elif isinstance(then, float) or (isinstance(then, int) and then > 100):  # a share, or seconds
        assert now == pytest.approx(then, rel=1e-3, abs=1e-3 if then <= 1 else 1)
    else:
        assert now == then


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda folder: folder.name)
def test_the_stream_goes_on_with_the_same_predictions(recording, kafka, redis, tmp_path):
    then, archive = json.loads((recording / "stream.json").read_text()), tmp_path / "archive"
    registry = recording.with_name(recording.name.partition("-")[0]) / "registry"
    later, expected = msgspec.convert(then["later"], list[Event]), then["predictions"]
    half, in_outbox = len(later) // 2, len(expected) - len(later)
    assert in_outbox > 0

    with Deployment(kafka.address, redis.url, registry, tmp_path, None, PARTITIONS) as deployment:
        restore(recording, then, deployment, archive)
        deployment.start("archive", "--to", archive, "--registry", registry, *deployment.flags)
        worker = deployment.serve("--clock", "events")
        deployment.send(later[:half])
        deployment.expect(in_outbox + half, trigger="event")
        assert "Rebuilding" not in worker.output

        deployment.await_offset_commits()
        deployment.wipe_redis()
        deployment.send(later[half:])
        deployment.expect(len(expected), trigger="event")
        assert "The rebuild is complete" in worker.output

        now = {each["id"]: each for each in answers(deployment)}
        assert_same(now, {each["id"]: each for each in expected})
        assert sum(b'"trigger":"event"' in each for each in deployment.everything()) == len(now)
        assert len(now) == len(expected)
        assert missed(deployment) == then["missed"]
        total = len(then["records"]["events"]) + len(later)
        wait_until(lambda: len(pd.read_parquet(archive)) >= total)
    rows = pd.read_parquet(archive)
    assert len(rows) == len(rows.drop_duplicates(["partition", "offset"])) == total
