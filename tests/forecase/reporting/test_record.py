"""The record, against results and waits that are worked out from the events alone."""
# ruff: noqa: B023

import json
import random
from collections import Counter
from itertools import pairwise

import pytest
from msgspec.structs import replace

from forecase.events.event import Event, to_datetime
from forecase.events.overlap import by_case
from forecase.models.monitor.monitor import Monitor
from forecase.reporting.desk import Desk
from forecase.reporting.process_map import lay_out
from forecase.reporting.query import Query
from forecase.simulation import BEGINS
from forecase.stream.desk_reader import DeskReader
from forecase.stream.state import redis as redis_store
from forecase.stream.state import store as stores
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.transaction import CaseTransaction
from forecase.times import DAY, HOUR
from tests.support.desk import desk_events, results, working_hours

EVENTS = desk_events(120, seed=5)


def commit(store, monitor, events, size):
    """In batches, as a worker does. Returns the alerts and the predictions."""
    alerts, predictions = [], []
    for start in range(0, len(events), size):
        batch = events[start : start + size]
        transaction = CaseTransaction.begin(store, [each.case_id for each in batch])
        result = monitor.advance(batch, transaction.cases)
        store.write(transaction.prepare(monitor, DAY, moves=result.moves))
        alerts, predictions = alerts + result.alerts, predictions + result.predictions
    return alerts, predictions


def record_of(store, monitor, **filters):
    return Desk(monitor, DeskReader(store), None).record(Query(filters))


@pytest.fixture(scope="module")
def counted(desk_model):
    store, monitor = MemoryStore(), Monitor(desk_model, clock="events")
    return store, monitor, *commit(store, monitor, EVENTS, 10_000)


def test_results_are_the_true_ones_by_target_label_priority_and_month(counted):
    store, monitor, *_ = counted
    cases, record = by_case(EVENTS), record_of(store, monitor)
    truth = {key: each.rpartition(" ")[2] for key, each in results(EVENTS).items()}

    def true(target, passes=lambda events: True):
        own = Counter(
            e for (case, name), e in truth.items() if name == target and passes(cases[case])
        )
        return own["met"], own["missed"], own["cancelled"]

    def found(each):
        return each.met, each.missed, each.cancelled

    for name, own in record.targets.items():
        assert found(own) == true(name)
        for team, each in own.by_label["team"].items():
            assert found(each) == true(name, lambda events: events[0].attributes["team"] == team)
    assert all(found(record.targets["fix"]))
    high = record.targets["fix"].by_priority["high"]
    assert found(high) == true("fix", lambda events: events[0].attributes["priority"] == "high")
    for month, each in record.targets["default"].by_month.items():
        assert found(each) == true("default", lambda e: f"{to_datetime(e[-1].time):%Y-%m}" == month)
        only = record_of(store, monitor, to=month, **{"from": month}).targets["default"]
        assert found(only) == found(each)
    for monday, each in record.targets["response"].by_week.items():
        week = to_datetime(0).fromisoformat(monday).isocalendar()[:2]
        assert found(each) == true(
            "response", lambda e: to_datetime(e[1].time).isocalendar()[:2] == week
        )


def test_alerts_and_risks_are_scored_by_what_was_published(counted):
    store, monitor, alerts, predictions = counted
    truth, own = results(EVENTS), record_of(store, monitor).targets["fix"]
    warned = {each.case_id for each in alerts if (each.target, each.kind) == ("fix", "at_risk")}
    turned_out = Counter(truth[each, "fix"] for each in warned)
    assert (own.alerts.caught, own.alerts.false_alarms) == (turned_out["missed"], turned_out["met"])
    errors = [
        (each.targets["fix"].risk - (truth[each.case_id, "fix"] == "missed")) ** 2
        for each in predictions
        if each.trigger == "event" and truth.get((each.case_id, "fix")) in ("met", "missed")
        if "fix" in each.targets and each.targets["fix"].status in ("fine", "at_risk", "paused")
    ]
    assert sum(each.predictions for each in own.calibration) == len(errors)
    assert own.alerts.caught and own.brier == pytest.approx(sum(errors) / len(errors), abs=0.002)


def test_waits_are_the_working_time_between_events_and_the_map_follows_the_flow(counted):
    counts, hours = Counter(), Counter()
    for before, after in (pair for own in by_case(EVENTS).values() for pair in pairwise(own)):
        counts[before.activity, after.activity] += 1
        hours[before.activity, after.activity] += working_hours(after.time) - working_hours(
            before.time
        )
    moves = record_of(*counted[:2]).moves
    assert {(e.source, e.target): e.count for e in moves} == counts | {("", "Open"): 120}
    for each in moves:
        assert each.seconds / HOUR == pytest.approx(hours[each.source, each.target], abs=0.01)
    names = [each.name for each in lay_out(moves).boxes]
    assert (names[:2], names[-1]) == (["Open", "Triage"], "Close")


def test_redis_counts_the_same_in_any_batches_and_holds_no_case(counted, redis, monkeypatch):
    memory, monitor, *_ = counted
    store = redis_store.RedisStore(redis.url, "record")
    commit(store, monitor, EVENTS, 7)
    assert store.record() == memory.record()
    stored = json.dumps(store.record())
    assert "T-" not in stored and "normal" not in stored and EVENTS[1].resource not in stored

    months = sorted({each[2:9] for each in store.record()})
    for module in (stores, redis_store):
        monkeypatch.setattr(module, "MAX_RECORD_CELLS", len(store.record()) - 1)
    store.trim_record()
    assert store.record() == {k: e for k, e in memory.record().items() if k[2:9] != months[0]}


def test_events_out_of_order_end_in_the_same_results_and_waits(counted):
    _, monitor, *_ = counted
    short = [own for own in by_case(EVENTS).values() if len(own) <= 12][:40]
    chance, found = random.Random(0), []
    # Each case's first event stays first, as it brings the labels.
    for events in (short, [[own[0], *chance.sample(own[1:], len(own) - 1)] for own in short]):
        commit(store := MemoryStore(), monitor, [each for own in events for each in own], 5)
        record = record_of(store, monitor)
        found.append([record.moves, *(each.by_week for each in record.targets.values())])
    assert found[0] == found[1]


def test_a_reopened_result_is_taken_back_and_counted_anew(counted):
    store, monitor = MemoryStore(), counted[1]
    first = Event("T-1", "Open", BEGINS + 9 * HOUR, attributes={"team": "Network"})

    def after(hours, *activities):
        events = [
            replace(first, activity=each, time=first.time + hours * HOUR) for each in activities
        ]
        commit(store, monitor, events, 1)
        own = record_of(store, monitor).targets["fix"]
        return own.met, own.missed

    assert after(0, "Open", "Triage", "Resolve") == (1, 0)
    assert after(1, "Rework") == (0, 0)
    assert after(100, "Resolve") == after(101, "Close", "Close") == (0, 1)


def test_a_case_first_seen_midway_can_be_missed_but_never_met(counted):
    store, monitor = MemoryStore(), counted[1]
    for case_id, days in (("quick", 0), ("slow", 30)):
        steps = [("Investigate", BEGINS), ("Close", BEGINS + days * DAY)]
        commit(store, monitor, [Event(case_id, *each) for each in steps], 1)
    own = record_of(store, monitor).targets["default"]
    assert (own.met, own.missed, own.unknown) == (0, 1, 1)
