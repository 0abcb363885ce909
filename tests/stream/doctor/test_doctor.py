"""The two commands that look before a worker starts: doctor, and inspect --topic."""

import json
import time

import pytest
import redis
from msgspec.structs import replace

from deploy.servers import Redis
from forecase.events.event import encode_event
from forecase.simulation import simulate
from forecase.times import DAY
from tests.support.commands import call, succeed


@pytest.fixture
def recent():
    events = simulate(20)
    return [replace(each, time=each.time + time.time() - events[-1].time) for each in events]


@pytest.fixture
def doctor(deployment):
    """Returns the lines that are not `ok`, by their subject."""

    def run(*flags):
        servers = [*deployment.flags, "--redis", deployment.redis_url]
        result = call("doctor", "--registry", deployment.registry, *servers, *flags)
        lines = result.stdout.splitlines()
        assert result.returncode == (2 if any(each.startswith("FAILED") for each in lines) else 0)
        assert lines, result.stderr
        return {each[8:].partition(":")[0]: each for each in lines if not each.startswith("ok")}

    return run


def topics_and_groups(deployment):
    groups = deployment.admin.list_consumer_groups().result(60).valid
    names = [*deployment.topics(), *(each.group_id for each in groups)]
    return {name for name in names if name.startswith(deployment.process)}


def test_a_sound_setup_passes_and_is_left_as_it_was(deployment, doctor, recent):
    before = topics_and_groups(deployment)
    assert doctor("--process", f"{deployment.process}-new") == {}
    assert doctor()["messages"].startswith("note")
    deployment.send(recent)
    assert doctor() == {}
    assert topics_and_groups(deployment) == before
    assert not deployment.redis.keys(f"{deployment.process}*")


def test_each_wrong_setting_is_named_with_its_remedy(deployment, doctor, recent, tmp_path):
    deployment.send(recent)
    for flags, subject, verdict, remedy in [
        (["--registry", tmp_path / "none"], "model", "FAILED", "forecase train"),
        (["--holidays", "XX"], "model", "FAILED", "--holidays 'XX'"),
        (["--end-activity", "closed"], "rules", "FAILED", "trained as 'Close'?"),
        (["--pause-activity", "Waiting"], "rules", "note", "Check the spelling"),
        (["--topic", "no-such-topic"], "no-such-topic", "FAILED", "Check --topic"),
        (["--field", "case_id=after.id"], "messages", "FAILED", "no case_id at after.id"),
        (["--only", "op=c"], "messages", "FAILED", "Check --only"),
        (["--label", "region"], "attributes", "FAILED", "No event carries region"),
        (["--field", "deadline="], "deadlines", "note", "Set --deadline"),
        (["--sla-by", "priority", "--sla", "1=4h"], "deadlines", "note", "the priority 'high'"),
        (["--replication", "3"], f"{deployment.process}.seeds", "FAILED", "--replication"),
    ]:
        found = doctor(*flags)
        assert list(found) == [subject], flags
        assert found[subject].startswith(verdict)
        assert remedy in found[subject]


def test_other_names_and_old_times_are_found(deployment, doctor, recent):
    deployment.send(
        replace(each, activity=each.activity.upper(), time=each.time - 30 * DAY) for each in recent
    )
    found = doctor()
    assert "100% of the events" in found["activities"]
    assert "'OPEN' (trained as 'Open'?)" in found["activities"]
    assert "--clock events" in found["times"]
    assert "times" not in doctor("--clock", "events")


def test_topic_settings_that_lose_events_or_stall_a_worker_are_found(deployment, doctor, recent):
    deployment.send(recent)
    wrong = [
        ("events", "cleanup.policy", "compact", "FAILED"),
        ("alerts", "retention.ms", 3_600_000, "FAILED"),
        ("rejected", "max.message.bytes", 10_000, "FAILED"),
        ("predictions", "cleanup.policy", "compact", "note"),
    ]
    for kind, name, value, _ in wrong:
        deployment.configure(kind, {name: value})
    found = doctor()
    assert len(found) == len(wrong)
    for kind, name, _, verdict in wrong:
        line = found[f"{deployment.options.topic(kind)} settings"]
        assert line.startswith(verdict)
        assert name in line


def test_a_redis_that_evicts_is_found(doctor, tmp_path):
    with Redis(tmp_path / "redis") as server, redis.Redis.from_url(server.url) as client:
        client.config_set("maxmemory-policy", "volatile-lru")
        assert "to noeviction" in doctor("--redis", server.url)["Redis"]


def test_inspect_shows_how_a_topic_is_read_and_joins_no_group(deployment, recent, monkeypatch):
    wrapped = [{"op": "c", "row": json.loads(encode_event(each))} for each in recent]
    deployment.send([*wrapped, {"op": "d"}, None, {"op": "c", "row": {}}])
    paths = [f"--field={name}=row.{name}" for name in ("case_id", "activity", "timestamp")]
    flags, before = [*deployment.flags, *paths, "--only=op=c"], topics_and_groups(deployment)

    sample = json.loads(succeed("inspect", "--topic", "--json", *flags).stdout)
    counts = [sample[key] for key in ("cases", "events", "skipped", "rejected")]
    assert counts == [20, len(recent), 2, 1]
    assert sample["examples"][-1]["case_id"] == recent[-1].case_id
    assert "there is no case_id at row.case_id" in succeed("inspect", "--topic", *flags).stdout
    assert topics_and_groups(deployment) == before

    monkeypatch.setenv("FORECASE_TOPIC", "no-such-topic")
    assert "There is no topic no-such-topic" in call("inspect", "--topic", *flags).stderr
