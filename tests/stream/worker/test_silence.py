"""Cases in which nothing happens, on the wall clock: through a crash and a loss of Redis."""

import signal
import time
from collections import Counter

from confluent_kafka import Producer

from forecase.events.event import Event
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.redis import RedisStore
from forecase.times import DAY
from tests.support.deployment import QUIET, wait_until
from tests.support.faulty_worker import program

CASES = 40


def opened(name, allowed):
    now, labels = time.time(), {"team": "Network", "priority": "normal"}
    return [
        Event(f"{name}-{number}", "Open", now, deadline=now + allowed, attributes=labels)
        for number in range(CASES)
    ]


def gauges(workers):
    names = ("open", "at_risk", "overdue")
    return [sum(each.metric(f"forecase_cases_{name}") for each in workers) for name in names]


def test_each_miss_is_published_once_through_a_crash_and_a_rebuild(deployment):
    def missed(count):
        return Counter(
            each["case_id"] for each in deployment.expect(count, "alerts", kind="missed")
        )

    # Its second commit is a silence check, or the events' second batch.
    doomed = deployment.serve(program=program("kill", "written"))
    deployment.send(opened("relaxed", 300 * DAY) + opened("first", 3))
    assert doomed.wait() == -signal.SIGKILL
    workers = deployment.serve_pair()
    assert missed(CASES) == Counter(f"first-{number}" for number in range(CASES))
    wait_until(lambda: gauges(workers) == [2 * CASES, 0, CASES])

    deployment.send(opened("second", 5))
    deployment.expect(3 * CASES, trigger="event")
    deployment.await_offset_commits()
    deployment.wipe_redis()
    wait_until(lambda: any("rebuild is complete" in each.output for each in workers))
    assert set(missed(2 * CASES).values()) == {1}
    wait_until(lambda: gauges(workers) == [3 * CASES, 0, 2 * CASES])

    now = time.time()
    deployment.send([Event("first-0", "Triage", now, deadline=now + 300 * DAY)])
    (recovered,) = deployment.expect(1, "alerts", kind="recovered")
    assert (recovered["case_id"], recovered["position"]) == ("first-0", 2)
    assert recovered["labels"] == {"team": "Network"}
    changes = Counter((each["case_id"], each["kind"]) for each in deployment.read("alerts"))
    assert set(changes.values()) == {1}
    assert not any(case_id.startswith("relaxed") for case_id, _ in changes)
    predictions = deployment.read()
    assert len({each["id"] for each in predictions}) == len(predictions)


def test_an_open_transaction_holds_the_timers_back_and_shows_as_lag(deployment):
    worker, topic = deployment.serve(), deployment.options.topic("events")
    other = Producer({"bootstrap.servers": deployment.kafka, "transactional.id": topic} | QUIET)
    other.init_transactions(60)
    other.begin_transaction()
    other.produce(topic, None, partition=0)
    assert other.flush(60) == 0

    # The deadlines are after the transaction began, so no delay of the worker's can reach them.
    cases, late = opened("in time", 2), opened("late", 2)[0]
    deployment.send([*cases, late], partition=1)
    ends = [Event(each.case_id, "Close", each.time + 1, end=True) for each in cases]
    deployment.send(ends, partition=0)
    deployment.expect(CASES + 1, trigger="event")
    wait_until(lambda: time.time() > late.deadline)
    store = RedisStore(deployment.redis_url, deployment.process)
    ticks = StoredOffsets.read(store).of(0).sequence + 5  # an idle worker writes once a tick
    wait_until(lambda: StoredOffsets.read(store).of(0).sequence > ticks)
    assert not [each for each in deployment.everything("alerts") if b'"missed"' in each]
    wait_until(lambda: worker.metric("forecase_lag_events") == CASES + 1)
    assert worker.is_healthy

    other.abort_transaction(60)
    deployment.expect(CASES, trigger="closed")
    assert [each["case_id"] for each in deployment.expect(1, "alerts", kind="missed")] == ["late-0"]
    wait_until(lambda: worker.metric("forecase_lag_events") == 0)
