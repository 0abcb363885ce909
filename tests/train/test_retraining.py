import pytest

from forecase.config.settings import Rules
from forecase.events.overlap import join_logs
from forecase.simulation import simulate
from forecase.train import retraining
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig
from forecase.train.retraining import TooLittleDataError, retrain

TRAINED_ON = simulate(800, finish=False)


def then(cases, pace):
    return join_logs([TRAINED_ON, simulate(cases, 7, TRAINED_ON[-1].time, pace, finish=False)])


def test_too_few_new_cases_train_nothing(registry):
    with pytest.raises(TooLittleDataError, match="40 cases are new"):
        retrain(then(40, pace=1), registry)
    assert len(registry.versions()) == 1


def test_a_worse_challenger_is_recorded_but_not_promoted(model, registry, monkeypatch):
    hasty = TrainingConfig(max_rounds=1, learning_rate=1e-4)
    monkeypatch.setattr(retraining, "train_model", lambda *given: train_model(*given, config=hasty))
    events = then(300, pace=1)
    card = retrain(events, registry)
    assert not card.contest.won
    assert card.contest.error_ratio > 1
    assert registry.card(card.version).contest == card.contest
    assert registry.current() == card.contest.rival == model.card.version
    assert (card.recipe.rules, card.recipe.attributes) == (Rules(label=("team",)), ("priority",))
    assert len(registry.load(card.version).known_cases) == 1_100 - card.contest.cases
    with pytest.raises(TooLittleDataError, match="since the last challenger"):
        retrain(events, registry)
