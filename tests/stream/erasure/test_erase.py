"""`erase` and pseudonyms on real servers, judged by a byte search of all that is stored."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from msgspec.structs import replace

from deploy.servers import Redis
from forecase.config.settings import SourceOptions
from forecase.events.decoder import EventDecoder
from forecase.events.erased import LIST_NAME, ErasedCases
from forecase.events.event import Event
from forecase.models.registry import Registry
from forecase.stream.archive import job
from forecase.stream.kafka.topics import Topics
from forecase.times import DAY, WEEK
from tests.support.alertmanager import alertmanager_in, held
from tests.support.commands import call, export, refusal, succeed
from tests.support.deployment import Deployment, wait_until
from tests.support.desk import desk_events

KEY, CUSTOMER, AGENT = "a key that is long enough", "Quillfeather", "Wilhelmina"
ERASED = [f"Xylo-{name}" for name in ("live", "seeded", "synced", *"abcdefg")]
RULES = ["--deadline", "2d", "--end-activity", "Close", "--label", "customer"]
RESOURCES = AGENT, "portal"


def ticket(case_id, began, *activities):
    attributes = {"customer": CUSTOMER if case_id in ERASED else "Acme"}
    return [
        Event(case_id, name, began + 60 * at, AGENT, attributes=attributes)
        for at, name in enumerate(("Open", *activities))
    ]


def others(cases, **how):
    return [replace(e, attributes={"customer": "Acme"}) for e in desk_events(cases, **how)]


def found_in(folder, *words):
    """Parquet is compressed, so its tables are searched as well as its bytes."""
    files = [each for each in Path(folder).rglob("*") if each.is_file() and each.name[0] != "."]
    contents = [each.read_bytes() for each in files]
    contents += [pd.read_parquet(e).to_csv().encode() for e in files if e.suffix == ".parquet"]
    return {word for word in words if any(word.encode() in each for each in contents)}


def found_in_redis(server, client, *words):
    """In its append-only file once that is rewritten, which then holds every key and value."""
    client.bgrewriteaof()
    busy = "aof_rewrite_in_progress", "aof_rewrite_scheduled"
    wait_until(lambda: not any(map(client.info().get, busy)))
    wait_until(lambda: len(list(server.folder.glob("appendonlydir/*.base.*"))) == 1)
    wait_until(lambda: len(list(server.folder.glob("appendonlydir/*.incr.*"))) == 1)
    return found_in(server.folder / "appendonlydir", *words)


@contextmanager
def archiving(deployment):
    stop, decoder = threading.Event(), EventDecoder(SourceOptions(pseudonym_key=KEY))
    with Topics(deployment.options) as topics, ThreadPoolExecutor(1) as thread:
        archiver = job.Archiver(topics, decoder, Path("archive"), job.ArchivePolicy(["customer"]))
        ended = thread.submit(archiver.run, stop)
        try:
            yield
        finally:
            stop.set()
            ended.result()


def archived():
    has_files = any(Path().glob("archive/*/*.parquet"))
    return set(pd.read_parquet("archive")["case_id"]) if has_files else set()


def test_no_store_has_an_erased_case_or_a_resources_name(kafka, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORECASE_PSEUDONYM_KEY", KEY)
    monkeypatch.setenv("FORECASE_SYNC_STATE", "state/desk.sync")
    monkeypatch.setattr(job, "FLUSH_SECONDS", 0.1)
    # So few cases would not show that the customer matters, and no model would keep it.
    monkeypatch.setattr("forecase.train.dataset.prepare.idle_attributes", lambda _: [])
    now, words, registry = time.time() // 1, ("Xylo", CUSTOMER), Registry(Path("registry"))
    closed = [e for name in ERASED[3:] for e in ticket(name, now - 20 * WEEK, "Triage", "Close")]
    history = export(Path("history.csv"), closed + others(30, begins=now - 20 * WEEK))
    succeed("train", history, *RULES, "--attribute", "customer")
    assert found_in("registry", *words, *RESOURCES) == {CUSTOMER}

    def both(name):
        return ticket(f"Xylo-{name}", now - 3 * DAY) + ticket(f"kept-{name}", now - 3 * DAY)

    with (
        Redis(tmp_path / "redis", settings={"rdbcompression": "no"}) as redis,
        alertmanager_in(tmp_path / "alertmanager") as alertmanager,
        Deployment(kafka.address, redis.url, "registry", tmp_path) as deployment,
    ):
        flags, servers = deployment.flags, [*deployment.flags, "--redis", redis.url]
        worker = deployment.serve(wait=False)
        forwarder = deployment.start("forward", *servers, "--alertmanager", alertmanager.url)
        seeds = export(Path("seeds.csv"), both("seeded"))
        night = export(Path("night.csv"), closed + both("synced"))

        def feed(*more):
            succeed("seed", seeds, *servers)
            succeed("sync", night, *flags, "--exported-at", "now")
            deployment.send([*both("live"), *more], partition=0)

        def firing():
            return {each["labels"]["case_id"] for each in held(alertmanager)}

        def in_redis():
            return found_in_redis(redis, deployment.redis, *words, *RESOURCES, "kept-live")

        kept = {"kept-live", "kept-seeded", "kept-synced"}
        with archiving(deployment):
            feed()
            wait_until(lambda: firing() == kept | set(ERASED[:3]))
            wait_until(lambda: "Xylo-live" in archived())
            assert in_redis() == {*words, "kept-live"}
            assert found_in("archive", *words, *RESOURCES) == set(words)
            assert found_in("state", *words) == {"Xylo"}
            backup = deployment.back_up_redis()

            said = succeed("erase", *ERASED[:-1], "never seen", *servers).stdout
            assert "removed 9. It did not have never seen" in said
            assert all(each in said for each in (".events", ".seeds", "models", "backups"))
            wait_until(lambda: firing() == kept)
            wait_until(lambda: archived() == kept - {"kept-seeded"} | {ERASED[-1]})
        succeed("erase", ERASED[-1], *servers)  # while the archive job is down
        assert (in_redis(), found_in("state", *words)) == ({"kept-live"}, set())

        def await_event_of(case_id):
            deployment.send(ticket(case_id, now), partition=0)
            deployment.expect(1, case_id=case_id)
            deployment.await_offset_commits()

        published = len(deployment.everything("seeds"))
        feed(*others(100, seed=1, begins=now - 10 * WEEK))
        assert len(deployment.everything("seeds")) == published + 1
        await_event_of("after more events")
        assert in_redis() == {"kept-live"}
        wait_until(lambda: worker.metric("forecase_skipped_messages_total", reason="erased") == 1)
        for number, restored in enumerate([(), backup], 1):
            deployment.wipe_redis(restored)
            wait_until(lambda n=number: worker.output.count("rebuild is complete") == n)
            await_event_of(f"after rebuild {number}")
            assert in_redis() == {"kept-live"}
        wait_until(lambda: worker.metric("forecase_cases_overdue") == 3)
        assert firing() == kept

        with archiving(deployment):
            wait_until(lambda: "after rebuild 2" in archived())
        assert found_in("archive", *words, *RESOURCES) == found_in("state", *words) == set()
        listed = b"".join(deployment.everything("erased")).decode()
        shown = listed + worker.output + forwarder.output + worker.get("/metrics")[1]
        assert [word for word in (*words, AGENT) if word in shown] == []

    # The export still has the cases, and the archive's copy of the list is enough.
    Path("registry", LIST_NAME).unlink()
    succeed("retrain", "archive", history)
    _, retrained = registry.cards()
    assert found_in(f"registry/versions/{retrained.version}", *words, *RESOURCES) == set()


def test_training_leaves_out_the_cases_on_the_registrys_list(registry, tmp_path):
    events = desk_events(9)
    registry.note_erased(ErasedCases.of(sorted({each.case_id for each in events})[2:]))
    log = export(tmp_path / "log.csv", events)
    assert "the log has 2" in call("train", log, "--registry", registry.folder).stderr


def test_nothing_is_erased_from_the_wrong_process_or_onto_a_topic_that_forgets(deployment):
    servers = [
        *deployment.flags,
        "--redis",
        deployment.redis_url,
        "--registry",
        deployment.registry,
    ]
    assert "nothing was erased" in refusal("erase", "1", *servers, "--process", "mistyped")
    assert "is blank" in refusal("erase", "1", " ", *servers)
    deployment.create_topics("erased")
    assert "Set cleanup.policy to compact" in refusal("erase", "1", *servers)
