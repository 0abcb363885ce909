"""What holds for every model. A model joins these tests by being in the catalogue."""

import sys
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import torch

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.messages import Prediction
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry
from forecase.simulation import BEGINS, simulate
from forecase.times import DAY
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from forecase.train.pipeline import train_model
from forecase.train.presets import MODELS, choose_design

RECIPES = {
    **{name: Recipe(model=name) for name in MODELS},
    **{f"{name} --paper": Recipe(model=name, paper=True) for name in MODELS if name != "default"},
    "clusters": Recipe(clusters=("kmeans", 2)),
}
HISTORY = simulate(120, finish=False)
EVENTS = simulate(20, seed=2)


def train(recipe, events=HISTORY, rounds=1):
    """Short and steep. The few held-out durations are noisy, so next steps pick the best round."""
    short = {"batch_size": 64, "max_rounds": rounds, "step_weight": 20}
    design = [
        (part, replace(schedule, **short, learning_rate=2 * schedule.learning_rate))
        for part, schedule in choose_design(recipe)
    ]
    return train_model(events, recipe, "cpu", design=design).model


def predictions(model, events=EVENTS, batch=4_096, clock="wall"):
    monitor, cases = Monitor(model, clock=clock), {}
    batches = (events[start : start + batch] for start in range(0, len(events), batch))
    return [each for some in batches for each in monitor.advance(some, cases).predictions]


@pytest.fixture(scope="module", params=RECIPES)
def model(request):
    recipe = msgspec.structs.replace(RECIPES[request.param], outcomes=("escalated=Escalate",))
    return train(recipe, rounds=16 if recipe.paper else 1)


def test_it_learns_what_comes_next_and_how_long_is_left(model):
    rows = Backtest.of_log(EVENTS, model, Rules(), all_finished=True).run(model).at_events
    # Always naming the commonest step would score 0.2.
    assert score(rows)["next_activity_accuracy"] > 0.6
    remaining = rows.groupby("activity")["p50"].median()
    assert remaining["Open"] > 2 * remaining["Resolve"] > 0


def test_every_field_is_filled_and_coherent(model):
    made = predictions(model, clock="events")
    assert sum(each.trigger == "event" for each in made) == len(EVENTS)
    assert msgspec.json.decode(msgspec.json.encode(made), type=list[Prediction]) == made
    for each in made:
        gap, remaining = each.next_event_seconds, each.remaining_seconds
        assert not each.baseline
        assert 0 < sum(option.probability for option in each.next_activities) <= 1 + 1e-9
        assert 0 <= gap.p10 <= gap.p50 <= gap.p90 <= remaining.p90
        assert 0 <= remaining.p10 <= remaining.p50 <= remaining.p90
        assert 0 <= each.deadline_risk <= 1
        assert 0 <= each.outcomes["escalated"] <= 1


def test_it_gives_reasons_and_a_path(model):
    monitor, cases = Monitor(model, clock="events"), {}
    monitor.advance([each for each in EVENTS if each.case_id == EVENTS[0].case_id][:2], cases)
    (path,) = monitor.likely_paths(monitor.last_snapshots(cases))
    assert path[-1].activity == "Close"
    missed = monitor.check(cases, BEGINS + 30 * DAY).alerts[-1]
    assert missed.kind == "missed" and "silence" in [each.kind for each in missed.factors]


def test_a_batch_equals_one_at_a_time(model):
    whole = predictions(model)
    assert predictions(model, batch=45) == whole
    singly = predictions(model, EVENTS[:20], batch=1)
    assert singly == whole[: len(singly)]


def test_saving_and_loading_change_nothing_and_pickle_nothing(model, tmp_path):
    Registry(tmp_path).add(model)
    assert {path.suffix for path in tmp_path.glob("versions/*/*")} == {".json", ".safetensors"}
    loaded = Registry(tmp_path).load()
    assert loaded.card.recipe == model.card.recipe
    assert predictions(loaded) == predictions(model)


def test_unseen_names_get_a_prediction(model):
    strange = [Event("c", "Open", BEGINS, "portal"), Event("c", "Levitate", BEGINS + 60, "nobody")]
    outcome = Monitor(model).advance(strange, {})
    assert (outcome.unseen_activities, outcome.unseen_resources) == (1, 1)
    assert [each.baseline for each in outcome.predictions] == [False, False]


@pytest.mark.parametrize("name", RECIPES)
def test_a_seed_repeats_even_on_the_smallest_log(name):
    def weights():
        networks = train(RECIPES[name], simulate(5)).networks
        return torch.cat([each.flatten() for each in networks.state_dict().values()])

    first = weights()
    assert np.isfinite(first.numpy()).all()
    assert torch.equal(first, weights())


@pytest.mark.parametrize(
    ("recipe", "advice"),
    [
        (Recipe(model="gpt"), "Choose from default, cgan, cqrnn, ssmf, xlnet"),
        (Recipe(model="ssmf", clusters=("kmeans", 3)), "Use --model default or cqrnn"),
        (Recipe(clusters=("kmeans", 500)), "16 or fewer"),
        (Recipe(pretrained="weights"), "Add --model xlnet"),
    ],
)
def test_a_wrong_choice_says_what_to_do(recipe, advice):
    with pytest.raises(ForecaseError, match=advice):
        choose_design(recipe)


def test_xlnet_names_its_extra_where_that_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ForecaseError, match="pip install transformers"):
        train(RECIPES["xlnet"])
