import numpy as np
import pytest
import torch

from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.distribution import Durations
from forecase.times import DAY, HOUR
from forecase.train.dataset.prepare import prepare
from forecase.train.fitting.training_set import TrainingSet

CASES = 2_000
LOG_ENDS = CASES * HOUR


def taught_quantiles(durations, keeps_open_cases=True):
    """The teacher's quartiles at the opening of held-out cases, in days. One opens each hour."""
    events = []
    for case, seconds in enumerate(durations.tolist()):
        if keeps_open_cases or case * HOUR + seconds < LOG_ENDS:
            events.append(Event(str(case), "Open", case * HOUR))
            events.append(Event(str(case), "Close", case * HOUR + seconds, end=True))
    events = sorted((e for e in events if e.time < LOG_ENDS), key=lambda each: each.time)
    random = np.random.default_rng(0)
    examples = prepare(events, Recipe(), random).examples
    held_out = TrainingSet.of(examples, False, torch.device("cpu"), random).held_out
    silence = held_out.features[:, examples.encoder.groups["silence"][-1]]
    shares = held_out.taught["remaining"][silence == 0].mean(0).numpy()
    assert shares.sum() == pytest.approx(1, abs=1e-4)
    remaining = Durations(examples.encoder.remaining_edges, np.append(0, shares.cumsum()))
    return remaining.quantiles(np.array([[0.25, 0.5, 0.75]]))[0] / DAY


@pytest.mark.parametrize("keeps_open_cases", [True, False])
def test_the_latest_cases_do_not_seem_quick_for_being_cut_off(keeps_open_cases):
    durations = np.random.default_rng(1).exponential(8 * DAY, CASES)
    true = -8 * np.log([0.75, 0.5, 0.25])
    assert taught_quantiles(durations, keeps_open_cases) == pytest.approx(true, rel=0.15)


def test_the_pace_of_the_latest_cases_prevails():
    pace = np.where(np.arange(CASES) < 0.6 * CASES, 4 * DAY, DAY)
    durations = pace * np.random.default_rng(1).uniform(0.8, 1.2, CASES)
    assert taught_quantiles(durations) == pytest.approx([1, 1, 1], rel=0.25)
