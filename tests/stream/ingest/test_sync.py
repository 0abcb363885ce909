"""Nightly exports through `sync`, real servers and a worker."""

import json
from unittest.mock import patch

from confluent_kafka import TopicPartition

from forecase.events.overlap import by_case
from forecase.simulation import BEGINS
from forecase.stream.kafka.producer import Producer, TopicBatch
from forecase.times import DAY
from tests.support.commands import call, export, refusal, succeed
from tests.support.deployment import results, wait_until
from tests.support.desk import desk_events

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
    assert len(deployment.everything("events")) == len(log)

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
