"""Nightly exports through `sync`, real servers and a worker."""

import json
import signal
import time
from collections import Counter
from unittest.mock import patch

from confluent_kafka import TopicPartition

from forecase.events.event import Event, to_datetime
from forecase.events.overlap import by_case
from forecase.events.synced import EXPORTED
from forecase.simulation import BEGINS
from forecase.stream.kafka.producer import Producer, TopicBatch
from forecase.times import DAY, HOUR
from tests.support.commands import call, export, refusal, succeed
from tests.support.deployment import results, wait_until
from tests.support.desk import desk_events
from tests.support.faulty_worker import program
from tests.support.sources import ROOT

RULES = ["--deadline", "2d", "--end-activity", "Close"]


def open_cases(worker):
    return {each["case_id"] for each in json.loads(worker.get("/api/cases?size=200")[1])["cases"]}


def test_nightly_exports_give_what_predict_gives_through_a_crash_and_a_lost_state(
    deployment, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    log = [each for each in desk_events(150, seed=2) if each.time < BEGINS + 8 * DAY]
    # A mapping in the shared settings is for exports, and not for what `sync` has published.
    worker = deployment.serve(*RULES, "--clock", "events", "--field", "case_id=Ticket")

    def sync(events, *more, run=succeed):
        return run("sync", export(tmp_path / "night.csv", events), *deployment.flags, *RULES, *more)

    send = Producer.send

    def crash(producer, batches):
        send(producer, [TopicBatch("events", *(x[:9] for x in batches[0][1:]))])
        raise KeyboardInterrupt

    for night in range(1, 9):
        tonight = [e for e in log if night - 3 <= (e.time - BEGINS) / DAY < night]
        if night == 2:
            with patch.object(Producer, "send", crash):
                assert sync(tonight, run=call).returncode == 130
        if night == 4:
            (tmp_path / f"{deployment.process}.sync").unlink()
        sync(tonight)
    assert "Published 0 events" in sync(log).stderr
    assert sum(EXPORTED.encode() not in each for each in deployment.everything("events")) == len(
        log
    )

    whole = export(tmp_path / "whole.csv", log)
    printed = succeed("predict", whole, *RULES, "--clock", "events").stdout
    expected = map(json.loads, printed.splitlines())
    closed = {each["id"]: each for each in expected if each["trigger"] == "closed"}
    assert {e["id"]: e for e in deployment.expect(len(closed), trigger="closed")} == closed
    cases = by_case(log)
    still_open = {name for name, own in cases.items() if own[-1].activity != "Close"}
    wait_until(lambda: open_cases(worker) == still_open)
    ended = {name: own[-1].time if own[-1].end else log[-1].time for name, own in cases.items()}
    late = {name for name, own in cases.items() if ended[name] > own[0].time + 2 * DAY}
    missed = deployment.expect(len(late), "alerts", kind="missed")
    assert len(late) > 10
    assert {each["case_id"] for each in missed} == late

    newest = max(still_open, key=lambda name: cases[name][-1].time)
    assert "may be truncated" in sync(cases[newest], "--open-only", run=call).stderr
    gone = set(sorted(still_open - {newest})[:3])
    listed = [each for each in log if each.case_id in still_open - gone]
    assert "3 cases have gone" in sync(listed, "--open-only").stderr
    assert {each["case_id"] for each in deployment.expect(3, gone=True)} == gone
    wait_until(lambda: open_cases(worker) == still_open - gone)
    assert "Remove that setting" in sync(log, "--topic", "other", run=call).stderr


def test_by_the_wall_clock_only_an_export_settles_a_case_once_through_a_crash_and_a_rebuild(
    deployment, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    start, rules = time.time() // 1 - 20 * HOUR, ["--deadline", "8h", "--end-activity", "Close"]

    def rows(name, activity, hours):
        return [Event(f"{name}-{n}", activity, start + hours * HOUR) for n in range(8)]

    def sync(events, *more):
        succeed("sync", export(tmp_path / "night.csv", events), *deployment.flags, *rules, *more)

    def missed():
        alerts = deployment.read("alerts", kind="missed")
        return Counter(each["case_id"].partition("-")[0] for each in alerts)

    def settle(live_case):
        """A case that comes live is late by the wall clock, so the timers have then been run."""
        deployment.send([Event(live_case, "Open", start)])
        deployment.expect(1, "alerts", case_id=live_case, kind="missed")
        deployment.await_offset_commits()

    def overdue_export():
        return worker.metric("forecase_export_overdue")

    # By the wall clock, all these deadlines have passed.
    log = rows("resolved", "Open", 0) + rows("stalled", "Open", 1) + rows("young", "Open", 6)
    doomed = deployment.serve(*rules, program=program("kill", "written"), wait=False, cwd=ROOT)
    sync(log, "--next-within", "1s")
    assert doomed.wait() == -signal.SIGKILL
    worker = deployment.serve(*rules)
    deployment.expect(16, trigger="silence", as_of=f"{to_datetime(start + 6 * HOUR):%FT%T}Z")
    settle("live-1")
    assert missed() == {"live": 1}
    wait_until(lambda: overdue_export() == 1 and "An export was due" in worker.output)
    assert "An export was due" in worker.get("/")[1]
    servers = [*deployment.flags, "--redis", deployment.redis_url]
    assert "FAILED  exports: An export was due" in call("doctor", *servers, *rules).stdout

    sync(log := log + rows("resolved", "Close", 7) + rows("next", "Open", 12))
    wait_until(lambda: missed()["stalled"] == 8 and overdue_export() == 0)
    assert "stand as of the last export" in worker.get("/")[1]
    settle("live-2")
    checks = len(deployment.everything())
    deployment.wipe_redis()
    wait_until(lambda: "rebuild is complete" in worker.output)
    settle("live-3")
    assert missed() == {"stalled": 8, "live": 3}
    assert all(b"live-" in each for each in deployment.everything()[checks:])
    wait_until(lambda: worker.metric("forecase_cases_overdue") == 11)

    sync(log, "--exported-at", f"{to_datetime(start + 15 * HOUR):%F %T}")  # with no new row
    wait_until(lambda: missed() == {"stalled": 8, "young": 8, "live": 3})
    deployment.send([Event("next-0", "Triage", start + 13 * HOUR, deadline=start + 16 * HOUR)])
    wait_until(lambda: missed()["next"] == 1)
    timers = deployment.redis.keys(f"{deployment.process}:due:*")
    assert sum(map(deployment.redis.zcard, timers)) == 3 * 8 + 3


def test_an_attribute_in_another_letter_case_is_not_dropped_silently(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = export(tmp_path / "log.csv", desk_events(2))
    assert "has 'team' for the attribute 'Team'" in refusal("sync", log, "--label", "Team")


def test_events_that_have_expired_from_the_topic_are_not_sent_again(
    deployment, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    log = export(tmp_path / "log.csv", desk_events(20))
    succeed("sync", log, *deployment.flags)
    ends = [TopicPartition(deployment.options.topic("events"), each, -1) for each in range(4)]
    results(deployment.admin.delete_records(ends))
    assert "Published 0 events" in succeed("sync", log, *deployment.flags).stderr
    assert "taken as sent" not in caplog.text
    (tmp_path / f"{deployment.process}.sync").unlink()
    assert "Published 0 events" in succeed("sync", log, *deployment.flags).stderr
    assert "taken as sent" in caplog.text
