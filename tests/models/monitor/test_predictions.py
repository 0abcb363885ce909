"""What holds for every prediction that the one path makes."""

import msgspec
import numpy as np
import pytest
import torch

from forecase.events.event import EARLIEST, LATEST, Event
from forecase.models.case.table import CaseTable
from forecase.models.monitor.forecaster import MAX_MODEL_TRIES
from forecase.models.monitor.monitor import Monitor
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.inference import Inference
from forecase.simulation import BEGINS, simulate
from forecase.times import DAY

EVENTS = simulate(150, seed=2)


def predictions(monitor, events, batch=4_096):
    cases = {}
    batches = (events[start : start + batch] for start in range(0, len(events), batch))
    return [each for some in batches for each in monitor.advance(some, cases).predictions]


@pytest.mark.parametrize("clock", ["wall", "events"])
@pytest.mark.parametrize("batch", [1, 7, 33, 600])
def test_the_batch_size_changes_nothing(model, batch, clock):
    monitor = Monitor(model, clock=clock)
    assert predictions(monitor, EVENTS, batch) == predictions(monitor, EVENTS)


def test_neither_later_events_nor_other_cases_change_a_prediction(model):
    whole, monitor = predictions(Monitor(model), EVENTS), Monitor(model)
    cut = predictions(monitor, EVENTS[:500])
    assert cut == whole[: len(cut)]
    one = EVENTS[400].case_id
    alone = predictions(monitor, [each for each in EVENTS if each.case_id == one])
    assert alone == [each for each in whole if each.case_id == one]


def test_silence_checks_change_no_event_prediction(model):
    checked = predictions(Monitor(model, clock="events"), EVENTS)
    assert any(each.trigger == "silence" for each in checked)
    assert [each for each in checked if each.trigger != "silence"] == predictions(
        Monitor(model), EVENTS
    )


@pytest.mark.parametrize("baseline", [False, True])
def test_each_prediction_is_coherent(model, baseline):
    made = predictions(Monitor(model, clock="events", baseline=baseline), EVENTS)
    assert sum(each.trigger == "event" for each in made) == len(EVENTS)
    assert len({each.id for each in made}) == len(made)
    for each in made:
        gap, remaining = each.next_event_seconds, each.remaining_seconds
        shares = [option.probability for option in each.next_activities]
        assert shares == sorted(shares, reverse=True)
        assert 0 < sum(shares) <= 1 + 1e-9
        assert 0 <= gap.p10 <= gap.p50 <= gap.p90 <= remaining.p90
        assert 0 <= remaining.p10 <= remaining.p50 <= remaining.p90
        assert (each.expected_end - each.as_of).total_seconds() == remaining.p50


def test_risk_is_read_from_the_remaining_time(model):
    def opened(deadline):
        return predictions(
            Monitor(model), [Event("c", "Open", BEGINS, "portal", deadline=deadline)]
        )[0]

    remaining = opened(None).remaining_seconds
    risks = [
        opened(BEGINS + each).deadline_risk
        for each in (-1, *msgspec.structs.astuple(remaining), 1e9)
    ]
    assert risks == pytest.approx([1, 0.9, 0.5, 0.1, 0], abs=0.001)
    assert (opened(None).deadline_source, opened(BEGINS).deadline_source) == ("typical", "event")


def test_after_its_end_a_case_has_nothing_left(model):
    events = [
        Event("c", "Open", BEGINS, deadline=BEGINS + DAY),
        Event("c", "Close", BEGINS + 60, end=True),
    ]
    _, *ended = predictions(Monitor(model), [*events, Event("c", "Survey", BEGINS + 9 * DAY)])
    assert [each.trigger for each in ended] == ["event", "closed", "event"]
    for each in ended:
        assert (each.remaining_seconds.p90, each.next_event_seconds.p90, each.deadline_risk) == (
            0,
            0,
            0,
        )
        assert [(option.activity, option.probability) for option in each.next_activities] == [
            (None, 1)
        ]


def test_a_late_event_takes_its_place_and_time_never_goes_back(model):
    first, second, third, fourth = [each for each in EVENTS if each.case_id == EVENTS[0].case_id][
        :4
    ]
    in_order = predictions(Monitor(model), [first, second, third, fourth])
    shuffled = predictions(Monitor(model), [first, third, second, fourth])
    assert [each.position for each in shuffled[:4]] == [1, 2, 3, 4]
    assert (shuffled[2].activity, shuffled[2].as_of) == (second.activity, in_order[2].as_of)
    assert shuffled[2].remaining_seconds == in_order[2].remaining_seconds
    assert shuffled[3:] == in_order[3:]


def test_identical_events_count_but_a_repeated_id_does_not(model):
    plain, named = Event("c", "Open", BEGINS), Event("c", "Triage", BEGINS, event_id="1")
    outcome = Monitor(model).advance([plain, plain, named, named], {})
    assert ([each.position for each in outcome.predictions], outcome.repeats) == ([1, 2, 3], 1)


def test_unseen_names_and_odd_times_get_a_prediction(model):
    events = [
        Event("new", "Never seen", BEGINS, "nobody"),
        Event("midway", "Escalate", BEGINS),
        Event("ancient", "Open", EARLIEST),
        Event("ancient", "Triage", LATEST),
    ]
    outcome = Monitor(model, clock="events").advance(events, {})
    made = [each for each in outcome.predictions if each.trigger == "event"]
    assert [(each.partial, each.baseline) for each in made] == [(True, False)] * 2 + [
        (False, False)
    ] * 2
    assert (outcome.unseen_activities, outcome.unseen_resources) == (1, 1)


def test_a_failure_on_one_case_leaves_the_others_their_model(model, monkeypatch):
    run, unseen = Inference.run, 1

    def fail_on_unseen(self, features):
        spoiled = np.where(features[:, 7:8] == unseen, np.nan, 1).astype("f")
        return {task: each * spoiled for task, each in run(self, features).items()}

    healthy = predictions(Monitor(model), EVENTS[:40])
    monkeypatch.setattr(Inference, "run", fail_on_unseen)
    made = predictions(Monitor(model), [*EVENTS[:20], Event("odd", "?", BEGINS), *EVENTS[20:40]])
    assert [each.case_id for each in made if each.baseline] == ["odd"]
    assert [each for each in made if not each.baseline] == healthy


def test_the_networks_make_no_tensor_off_their_device(model):
    """The meta device stands in for a GPU: it refuses CPU tensors, and any look at a value."""
    networks = Ensemble(model.encoder.sizes, model.networks.architecture).to("meta").eval()
    features = model.encoder.encode(CaseTable.of([]), np.zeros(0))
    sizes = model.encoder.sizes
    outputs = networks(torch.zeros(64, features.shape[1], device="meta"))
    assert outputs.shape == (64, sizes.steps + sizes.gap_bins + sizes.remaining_bins)


def test_a_model_that_always_fails_is_not_tried_for_every_case(model, monkeypatch):
    tries = []
    monkeypatch.setattr(Inference, "run", lambda *_: tries.append(1) or 1 / 0)
    made = Monitor(model).advance(EVENTS, {}).predictions
    assert made == Monitor(model, baseline=True).advance(EVENTS, {}).predictions
    assert len(tries) <= MAX_MODEL_TRIES < len(EVENTS) / 10
