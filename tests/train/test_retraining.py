import json

import pytest
from msgspec.structs import replace

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.events.overlap import join_logs
from forecase.models.card import Recipe
from forecase.simulation import simulate
from forecase.times import DAY
from forecase.train import retraining
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig
from forecase.train.retraining import DataChangedError, TooLittleDataError, retrain, run_round
from forecase.train.walk_forward import WalkForward
from tests.support.commands import export, refusal, succeed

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


@pytest.fixture
def no_challenger(monkeypatch):
    monkeypatch.setattr(retraining, "MIN_NEW_CASES", 10_000)


def risk_and_truth(model, events):
    rows = Backtest.of_log(events, model, Rules(), True).run(model).at_events
    opening = rows[rows["position"] == 1]
    return opening["risk"].mean(), opening["late"].mean()


def test_a_slower_process_recalibrates_the_model_with_no_challenger(model, registry, no_challenger):
    later = simulate(600, 8, TRAINED_ON[-1].time, pace=1.7)
    before, true = risk_and_truth(model, later)
    assert before < 0.85 * true
    events = then(900, pace=1.7)
    done = run_round(events, registry)
    assert (done.challenger, done.recalibrated.recalibrated_from) == (None, model.card.version)
    assert registry.current() == done.recalibrated.version
    assert risk_and_truth(registry.load(), later)[0] == pytest.approx(true, rel=0.1)
    assert registry.rules() == model.rules


def test_an_unchanged_process_or_a_lost_end_recalibrates_nothing(registry, no_challenger):
    assert not run_round(then(300, pace=1), registry).recalibrated
    known = {each.case_id for each in TRAINED_ON}
    endless = [replace(e, end=e.end and e.case_id in known) for e in then(900, pace=1)]
    assert not run_round(endless, registry).recalibrated
    assert len(registry.versions()) == 1


def test_walking_forward_uses_only_the_past_and_answers_each_new_event(model, no_challenger):
    log = then(700, pace=2)
    walk = WalkForward(model, Rules(), log, 14 * DAY)
    made = [each for each in walk.predictions() if each.trigger == "event"]
    assert [each.case_id for each in made] == [each.case_id for each in walk.events]
    assert len(walk.events) == len(log) - len(TRAINED_ON)
    first_round = walk.events[0].time + 14 * DAY
    for each in made:
        assert (each.model == model.card.version) == (each.as_of.timestamp() < first_round)
    assert next(iter(walk.rounds.values())) == "too little new data, recalibrated"


def test_evaluate_shows_what_retraining_is_worth(registry, no_challenger, tmp_path, monkeypatch):
    log, report = export(tmp_path / "all.csv", then(500, pace=2.5)), tmp_path / "report.html"
    command = "evaluate", log, "--registry", registry.folder, "--retrain-every"
    found = json.loads(succeed(*command, "10d", "--json", "--report", report).stdout)
    retrained, alone = (
        found["targets"]["default"],
        found["retraining"]["left_alone_targets"]["default"],
    )
    assert alone["expected_breaches"] < retrained["expected_breaches"] < 1.1 * alone["breaches"]
    assert (found["cases"], len(registry.versions())) == (500, 1)
    assert "What retraining is worth" in report.read_text()
    assert "which is 0 rounds" in refusal(*command, "400d")
    assert "Leave out --all-finished" in refusal(*command, "10d", "--all-finished")
    monkeypatch.setenv("FORECASE_KAFKA", "localhost:9092")
    shown = succeed(*command, "15d")
    assert "too little new data, recalibrated" in shown.stdout
    assert "Kafka and Redis are not used" in shown.stderr


def test_a_renamed_end_holds_every_challenger_back(registry):
    events = then(400, pace=1)
    known = {each.case_id for each in TRAINED_ON}
    renamed = [
        replace(each, activity="Done", end=False)
        if each.end and each.case_id not in known
        else each
        for each in events
    ]
    with pytest.raises(DataChangedError, match="most of them after 'Done'"):
        retrain(renamed, registry)
    with pytest.raises(DataChangedError, match="no longer end with `end: true`"):
        retrain([replace(each, end=False) for each in events], registry)
    assert len(registry.versions()) == 1


def test_one_flagged_end_among_many_unflagged_does_not_make_them_open():
    events = [replace(each, end=False) for each in TRAINED_ON]
    next(each for each in events if each.activity == "Close").end = True
    card = train_model(events, Recipe(), "cpu", config=TrainingConfig(max_rounds=0)).model.card
    finished = sum(count for why, count in card.cases.items() if why.startswith("finished"))
    assert (card.ends_are_named, finished) == (False, sum(each.end for each in TRAINED_ON))


@pytest.mark.parametrize("days_ahead", [40, 360, 9_000])
def test_a_stray_time_spoils_no_comparison(model, days_ahead):
    def scores(events):
        return score(Backtest.of_log(events, model, Rules(), False).run(model).at_events)

    events = simulate(300, seed=3, finish=False)
    stray = Event("stray", "Open", events[-1].time + days_ahead * DAY)
    assert scores([*events, stray]) == scores(events)
