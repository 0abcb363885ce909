"""replay and tail, on a real broker."""

import time

import msgspec
import pytest

from forecase.events.event import decode_event
from forecase.events.overlap import by_case
from forecase.logs import read_log
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.stream.kafka import reader
from tests.support.commands import call, refusal, succeed
from tests.support.deployment import wait_until

AN_HOUR_APART = """case_id,activity,timestamp,deadline
1,Open,2020-03-02T09:00:00Z,2020-03-02T12:00:00Z
1,Close,2020-03-02T10:00:00Z,
"""


def test_replay_publishes_every_event_once_unless_told_to_append(tickets, deployment):
    events = list(read_log(tickets, attributes=None).events())
    succeed("replay", tickets, *deployment.flags)
    deployment.expect(len(events), "events")
    assert by_case(map(decode_event, deployment.raw("events"))) == by_case(events)

    assert "--append" in refusal("replay", tickets, *deployment.flags)
    succeed("replay", tickets, "--append", *deployment.flags)
    wait_until(lambda: len(deployment.raw("events")) == 2 * len(events))


def test_replay_keeps_the_pace_and_ends_at_the_present(deployment, tmp_path):
    (tmp_path / "log.csv").write_text(AN_HOUR_APART)
    began = time.time()
    succeed("replay", "log.csv", "--speed", 1800, "--shift-to-now", *deployment.flags)
    ended = time.time()
    deployment.expect(2, "events")
    opened, closed = map(decode_event, deployment.raw("events"))
    assert (closed.time - opened.time, opened.deadline - opened.time) == (3_600, 3 * 3_600)
    assert began + 1.5 <= closed.time <= ended + 0.5


@pytest.fixture
def tail(deployment, monkeypatch):
    """Runs tail, and presses Ctrl-C once it has read some messages."""
    follow = reader.follow

    def tail(messages, *flags):
        def until_ctrl_c(*arguments):
            left = messages
            for records in follow(*arguments):
                yield records
                if (left := left - len(records)) <= 0:
                    raise KeyboardInterrupt

        monkeypatch.setattr(reader, "follow", until_ctrl_c)
        ran = call("tail", *flags, *deployment.flags)
        assert (ran.returncode, ran.stderr.strip()) == (130, "")
        return ran.stdout.splitlines()

    return tail


def test_tail_prints_each_topic_for_people_and_for_programs(tail, deployment, model):
    events = simulate(10, pace=10)
    events[0].case_id = "\x1b[2J"
    outcome = next(Monitor(model, clock="events").follow(events))
    prediction, alert = map(msgspec.json.encode, (outcome.predictions[0], outcome.alerts[0]))
    for kind, value in ("predictions", prediction), ("alerts", alert), ("rejected", b"\xff\x1b"):
        deployment.send([value], deployment.options.topic(kind))

    assert tail(1, "--json") == [prediction.decode()]
    (line,) = tail(1)
    assert line.split()[2:6] == [r"\x1b[2J", "Open", "next", "Triage"]
    (line,) = tail(1, "--alerts")
    assert outcome.alerts[0].kind in line
    assert tail(1, "--rejected") == ["\ufffd\\x1b"]
    assert tail(0, "--only-new") == []
