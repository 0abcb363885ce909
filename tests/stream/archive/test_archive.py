"""The archive job on a real Kafka, and its folder as other tools read it."""

import json
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from confluent_kafka import Producer, TopicPartition
from msgspec.structs import replace

from forecase.config.settings import KafkaOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, encode_event
from forecase.events.overlap import by_case
from forecase.logs import read_log
from forecase.stream.archive import job
from forecase.stream.archive.job import ArchivePolicy, Archiver
from forecase.stream.errors import OutageError
from forecase.stream.kafka.reader import Reader
from forecase.stream.kafka.topics import Topics
from forecase.times import DAY
from tests.support.commands import call, succeed
from tests.support.deployment import QUIET, results, wait_until


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "archive"


@pytest.fixture
def archiver(deployment, folder, monkeypatch):
    """Runs the job on a thread, writing as soon as it has read anything."""
    monkeypatch.setattr(job, "FLUSH_SECONDS", 0.05)

    @contextmanager
    def running(**policy):
        stop = threading.Event()
        with Topics(deployment.options) as topics, ThreadPoolExecutor(1) as thread:
            archiver = Archiver(topics, EventDecoder(), folder, ArchivePolicy(**policy))
            ended = thread.submit(archiver.run, stop)
            try:
                yield ended
            finally:
                stop.set()
                ended.result()

    return running


def files(folder):
    return sorted(folder.glob("date=*/*.parquet"))


def rows(folder):
    return sum(pq.read_metadata(each).num_rows for each in files(folder))


def query(folder, columns):
    return duckdb.sql(f"SELECT {columns} FROM '{folder}/*/*.parquet'").fetchall()[0]


def expect(folder, count):
    """Counted in the files, since reading the folder as a log would drop repeats."""
    wait_until(lambda: rows(folder) >= count)
    assert rows(folder) == count


def test_a_kill_as_the_first_file_appears_leaves_each_event_once(deployment, folder, events):
    private = [replace(each, attributes=each.attributes | {"mail": "private"}) for each in events]
    command = ["archive", "--to", folder, "--registry", deployment.registry, *deployment.flags]
    deployment.send([*private[:3_000], b"junk", None])
    first = deployment.start(*command)
    wait_until(lambda: files(folder))
    deployment.send(private[3_000:6_000])
    first.kill()
    (files(folder)[0].parent / ".unfinished-draft").write_bytes(b"PAR1")
    deployment.send(private[6_000:])

    second = deployment.start(*command)
    wait_until(lambda: "with resources, with priority, team, for ever" in second.output)
    assert "Another archive job" in call(*command).stderr
    expect(folder, len(events))
    assert second.stop() == 0

    assert by_case(read_log(folder, attributes=None).events()) == by_case(events)
    assert not list(folder.glob("*/.*"))
    frame = pd.read_parquet(folder)
    assert len(frame.drop_duplicates(["partition", "offset"])) == len(frame) == len(events)
    assert frame["timestamp"].min().timestamp() == events[0].time
    assert query(folder, "count(*), count(DISTINCT attributes->>'team')") == (len(events), 3)


def test_small_files_are_merged_and_readers_never_meet_half_of_one(
    deployment, archiver, folder, events, monkeypatch
):
    monkeypatch.setattr("forecase.stream.archive.folder.FULL_FILE_ROWS", 600)
    now = datetime.now(UTC)  # held, since midnight would begin a new file
    monkeypatch.setattr(
        "forecase.stream.archive.folder.datetime", SimpleNamespace(now=lambda _: now)
    )

    def holds(count):
        (by_duckdb,) = query(folder, "count(case_id)")
        return by_duckdb == len(pd.read_parquet(folder)) == count

    with archiver():
        for sent in range(200, 1_601, 200):
            deployment.send(events[sent - 200 : sent])
            wait_until(lambda count=sent: files(folder) and holds(count))
    assert [pq.read_metadata(each).num_rows for each in files(folder)] == [600, 600, 400]


def test_a_full_disk_loses_nothing_and_is_told_once(
    deployment, archiver, folder, events, caplog, monkeypatch
):
    limits, poll, readers = resource.getrlimit(resource.RLIMIT_FSIZE), Reader.poll, []

    def slow_to_begin(reader):
        """Each attempt makes a reader, whose first poll may come back empty."""
        if reader in readers:
            return poll(reader)
        readers.append(reader)
        time.sleep(job.FLUSH_SECONDS)
        return []

    monkeypatch.setattr(Reader, "poll", slow_to_begin)
    with archiver():
        deployment.send(events[:10])
        expect(folder, 10)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # a write fails midway
        try:
            deployment.send(events[10:5_000], partition=0)
            wait_until(lambda: "Cannot write" in caplog.text and len(readers) >= 3)
            assert 10 <= len(pd.read_parquet(folder)) < 5_000
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        expect(folder, 5_000)
    assert caplog.text.count("Cannot write") == 1
    assert not list(folder.glob("*/.*"))


def test_old_days_are_deleted_and_their_events_do_not_return(deployment, archiver, folder, events):
    def age(days):
        then = datetime.now(UTC).date() - timedelta(days)
        files(folder)[-1].parent.rename(folder / f"date={then}")

    for count, days in ((10, 40), (20, 20)):
        deployment.send(events[count - 10 : count])
        with archiver():
            expect(folder, count)
        age(days)
    with archiver(seconds=30 * DAY):
        wait_until(lambda: len(list(folder.glob("date=*"))) == 1)
    assert rows(folder) == 10
    oldest = next(folder.glob("date=*"))
    with archiver(seconds=10 * DAY):
        wait_until(lambda: not oldest.exists())
    assert (
        "Too little new data"
        in succeed("retrain", folder, "--registry", deployment.registry).stdout
    )

    deployment.send(events[20:21])
    with archiver(seconds=10 * DAY):
        expect(folder, 1)
    assert [each.time for each in read_log(folder).events()] == [events[20].time]


def test_only_what_is_new_and_wanted_is_kept(deployment, folder, events, monkeypatch):
    stop = threading.Event()
    monkeypatch.setattr(job, "FLUSH_SECONDS", 0.05)
    monkeypatch.setattr("forecase.cli.stream_commands.serving.stop_on_signals", lambda: stop)
    flags = ["--to", folder, "--registry", folder, "--skip-existing", "--no-resources"]

    def run_until(count, sending):
        with ThreadPoolExecutor(1) as thread:
            ended = thread.submit(succeed, "archive", *flags, *deployment.flags)
            try:
                wait_until(lambda: files(folder))
                deployment.send(sending)
                expect(folder, count)
            finally:
                stop.set()
            ended.result()
        stop.clear()

    deployment.send(events[:50])
    run_until(5, events[50:55])
    deployment.send(events[55:60])  # only a first start skips
    run_until(10, [])
    kept = pd.read_parquet(folder)
    assert sorted(kept["timestamp"].map(pd.Timestamp.timestamp)) == [e.time for e in events[50:60]]
    assert kept[["resource", "attributes"]].isna().all(axis=None)


def test_compressed_batches_are_read_and_aborted_ones_are_not(deployment, archiver, folder):
    topic, codecs = deployment.options.topic("events"), ["gzip", "lz4", "snappy", "zstd"]

    def produce(producer, case_id):
        for _ in range(20):
            producer.produce(topic, encode_event(Event(case_id, "Open", 1e9)), partition=0)
        assert producer.flush(60) == 0

    settings = {"bootstrap.servers": deployment.kafka} | QUIET
    for codec in codecs:
        produce(Producer(settings | {"compression.type": codec}), codec)
    producer = Producer(settings | {"transactional.id": topic})
    producer.init_transactions(60)
    endings = {"kept": producer.commit_transaction, "aborted": producer.abort_transaction}
    for case_id, finish in endings.items():
        producer.begin_transaction()
        produce(producer, case_id)
        finish(60)

    with archiver():
        expect(folder, 100)
    assert set(pd.read_parquet(folder)["case_id"]) == {*codecs, "kept"}
    sample = json.loads(succeed("inspect", "--topic", topic, "--json", *deployment.flags).stdout)
    assert sample["events"] == 100


def test_it_goes_on_after_lost_offsets_and_a_topic_made_anew(
    deployment, archiver, folder, events, caplog
):
    def is_empty():
        """Asking fails if the topic goes in the middle of it."""
        with suppress(OutageError), Topics(deployment.options) as topics:
            return not topics.offsets().messages

    topic = deployment.options.topic("events")
    deployment.send(events[:10], partition=0)
    with archiver():
        expect(folder, 10)
    deployment.send(events[10:30], partition=0)
    results(deployment.admin.delete_records([TopicPartition(topic, 0, 15)]))
    with archiver():
        expect(folder, 25)
        assert "no longer holds offset 10" in caplog.text
        results(deployment.admin.delete_topics([topic]))
        wait_until(is_empty)
        deployment.reconnect()
        deployment.send(events[30:70], partition=0)
        expect(folder, 65)
    assert len(read_log(folder).table) == 65


def test_a_damaged_file_or_another_topic_is_refused(deployment, archiver, folder, events):
    deployment.send(events[:10])
    with archiver():
        expect(folder, 10)
    other = Topics(KafkaOptions(deployment.kafka, events_topic=deployment.options.topic("alerts")))
    with other, pytest.raises(ForecaseError, match="Choose another --to"):
        Archiver(other, EventDecoder(), folder, ArchivePolicy()).run(threading.Event())

    (newest,) = files(folder)
    newest.write_bytes(b"PAR1" + bytes(200) + newest.read_bytes()[204:])
    with pytest.raises(ForecaseError, match="Move it away"), archiver() as ended:
        ended.result(60)
    newest.unlink()
    with archiver():
        expect(folder, 10)
