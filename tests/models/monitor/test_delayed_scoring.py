"""Live accuracy, against a plain count over the same predictions."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace

from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate


def follow(monitors, events, batch):
    """The monitors take turns, as versions do in a worker."""
    cases, by_case, totals = {}, defaultdict(list), defaultdict(lambda: np.zeros(3))
    for turn, start in enumerate(range(0, len(events), batch)):
        outcome = monitors[turn % len(monitors)].advance(events[start : start + batch], cases)
        for prediction in outcome.predictions:
            by_case[prediction.case_id] += [prediction] * (prediction.trigger == "event")
        for key, errors in outcome.errors.items():
            totals[key] += errors
    return by_case, totals


@pytest.mark.parametrize("batch", [7, 200])
def test_each_next_step_is_scored_once_for_the_version_that_predicted_it(model, batch):
    monitors = [Monitor(model), Monitor(model.amended(version="second"))]
    by_case, totals = follow(monitors, simulate(60, seed=3), batch)
    expected = defaultdict(lambda: np.zeros(2))
    for said, came in (pair for own in by_case.values() for pair in pairwise(own)):
        took = (came.as_of - said.as_of).total_seconds()
        is_wrong = said.next_activities[0].activity != came.activity
        expected[said.model, "next_activity"] += 1, is_wrong
        expected[said.model, "next_time"] += 1, abs(said.next_event_seconds.p50 - took)
    assert len(expected) == 4
    for key, (scored, error) in expected.items():
        assert totals[key][:2] == pytest.approx([scored, error])


def test_one_remaining_time_a_case_is_scored_and_any_may_be_the_one(model):
    events, places = simulate(60, seed=3), set()
    for case_id in {event.case_id for event in events}:
        own = [event for event in events if event.case_id == case_id]
        by_case, totals = follow([Monitor(model)], own, batch=3)
        errors = [
            abs(each.remaining_seconds.p50 - (own[-1].time - each.as_of.timestamp()))
            for each in by_case[case_id][:-1]
        ]
        scored, error, _ = totals[model.card.version, "remaining_time"]
        places.add(place := np.abs(np.array(errors) - error).argmin())
        assert (scored, error) == pytest.approx((1, errors[place]), abs=0.01)
    assert places >= set(range(5))


def test_late_events_and_baselines_are_not_scored(model):
    first, second, *_ = (event for event in simulate(1) if not event.end)
    late = replace(second, time=first.time - 1)
    assert not follow([Monitor(model)], [first, late], batch=1)[1]
    assert not follow([Monitor(model, baseline=True)], [first, second], batch=1)[1]
    assert follow([Monitor(model)], [first, second], batch=1)[1]
