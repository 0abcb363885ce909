import numpy as np
import pytest
import torch
from msgspec.structs import replace

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.models.card import Recipe
from forecase.models.distribution import UNSEEN
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.times import DAY, HOUR
from forecase.train.dataset.prepare import prepare
from forecase.train.dataset.survival import Survival
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig

BRIEF, UNTRAINED = TrainingConfig(max_rounds=1), TrainingConfig(max_rounds=0)
LATER = simulate(400, seed=6)


def test_the_model_beats_the_lookup_table_on_new_cases(model):
    backtest = Backtest.of_log(LATER, model, Rules(), all_finished=True)
    ours, lookup = (score(backtest.run(model, baseline).at_events) for baseline in (False, True))
    assert ours["next_time_mae_days"] < 0.9 * lookup["next_time_mae_days"]
    assert ours["remaining_mae_days"] < lookup["remaining_mae_days"]
    assert ours["next_activity_accuracy"] > 0.75
    assert 0.72 < ours["remaining_80_coverage"] < 0.88
    assert ours["risk_calibration_error"] < 0.07


def gaps_by_activity(model):
    rows = Backtest.of_log(LATER, model, Rules(), all_finished=True).run(model).at_events
    return rows.groupby("activity")[["gap", "true_gap"]].median()


def test_the_generator_has_not_collapsed(model):
    gaps = gaps_by_activity(model)
    assert gaps["gap"]["Order part"] > 20 * gaps["gap"]["Open"] > 0
    made = Monitor(model).advance(LATER[:200], {}).predictions
    running = [each.next_event_seconds for each in made if each.remaining_seconds.p50]
    assert all(each.p10 < each.p50 < each.p90 for each in running)


def test_the_discriminator_alone_can_teach_the_generator():
    """With no supervised loss on the gap, all that it knows of time comes from the game."""
    waits = np.random.default_rng(0).lognormal(0, 0.3, (600, 3)) * [60, HOUR, 2 * DAY]
    times = np.pad(waits.cumsum(1), ((0, 0), (1, 0))) + np.arange(600)[:, None] * HOUR
    events = [
        Event(str(case), "ABCD"[at], float(time)) for (case, at), time in np.ndenumerate(times)
    ]
    events.sort(key=lambda event: event.time)
    game = TrainingConfig(
        64, 4e-3, max_rounds=20, patience=20, adversarial_weight=1, supervised_gap_weight=0
    )
    model = train_model(events, Recipe(all_finished=True, model="cgan"), "cpu", config=game).model
    rows = Backtest.of_log(events, model, Rules(), all_finished=True).run(model).at_events
    medians = rows.groupby("activity")["gap"].median()[:3].to_numpy()
    assert medians == pytest.approx([60, HOUR, 2 * DAY], rel=0.5)


def test_a_seed_repeats():
    def weights(seed):
        model = train_model(simulate(40), Recipe(seed=seed), "cpu", config=BRIEF).model
        return torch.cat([each.flatten() for each in model.networks.parameters()])

    assert torch.equal(weights(1), weights(1))
    assert not torch.equal(weights(1), weights(2))


@pytest.mark.parametrize("ends_are_named", [True, False])
def test_open_cases_count_as_having_lasted_at_least_so_long(ends_are_named):
    whole = [replace(each, end=each.end and ends_are_named) for each in simulate(1200, pace=8)]
    last_opened = max(own[0].time for own in by_case(whole).values())
    cut = [each for each in whole if each.time <= last_opened]
    card = (model := train_model(cut, Recipe(), "cpu").model).card

    still_open = sum(own[-1].time > last_opened for own in by_case(whole).values())
    assert still_open > 400
    assert sum(count for why, count in card.cases.items() if why.startswith("open")) == still_open
    rows = Backtest.of_log(whole, model, Rules(), all_finished=True).run(model).at_events
    # Weekends make the median itself jump by days, so count the cases that keep within it.
    opening = rows[rows["position"] == 1]
    durations = opening["true_remaining"]
    assert (durations <= opening["p50"]).mean() == pytest.approx(0.5, abs=0.08)
    of_finished_cases = durations[opening["ends_at"] <= last_opened].median()
    assert (durations <= of_finished_cases).mean() < 0.38


def test_a_stray_future_time_and_a_case_seen_midway_are_set_aside():
    events = simulate(200, finish=False)
    midway = [Event("midway", name, events[0].time) for name in ("Escalate", "Resolve")]
    stray = Event("stray", "Open", events[-1].time + 9_000 * DAY)
    card = train_model([*midway, *events, stray], Recipe(), "cpu", config=UNTRAINED).model.card
    assert card.log_ends.timestamp() == events[-1].time
    assert card.cases["first seen midway, so no durations were learned"] == 1
    assert card.cases["left out: dated far after all the others"] == 1


def test_where_cases_begin_with_any_step_none_is_taken_as_seen_midway():
    events = [
        Event(str(case), f"Room {(case + at) % 60}", (5 * case + at) * 60.0)
        for case in range(60)
        for at in range(5)
    ]
    card = train_model(events, Recipe(all_finished=True), "cpu", config=UNTRAINED).model.card
    assert card.cases == {"finished: declared with --all-finished": 60}
    assert card.typical_duration == 4 * 60


def test_the_lifecycle_names_a_step_only_if_the_log_has_several():
    def names(lifecycle):
        events = [replace(each, lifecycle=lifecycle(each)) for each in simulate(30)]
        model = train_model(events, Recipe(), "cpu", config=UNTRAINED).model
        return model.encoder.vocabulary.names

    assert "Open" in names(lambda _: "complete")
    assert "Open+start" in names(lambda each: "start" if each.activity == "Open" else "complete")


def test_tiny_logs_train_or_say_why_not():
    instant = [Event(str(case), name, 0.0) for case in range(5) for name in "AB"]
    model = train_model(instant, Recipe(), "cpu", config=BRIEF).model
    assert Monitor(model).advance(instant[:1], {}).predictions[0].next_activities[0].activity == "B"
    with pytest.raises(ForecaseError, match="at least 5 cases"):
        train_model(instant[:8], Recipe())


def test_a_fixed_term_is_predicted_to_the_second():
    """Fines with dates alone: a penalty follows the notice after exactly 60 days."""
    random, events = np.random.default_rng(0), []
    for case in range(600):
        sent = case + random.integers(5, 120)
        steps = {"Fine": case, "Notice": sent, "Penalty": sent + 60}
        events += [Event(str(case), name, float(day * DAY)) for name, day in steps.items()]
    events.sort(key=lambda each: each.time)
    model = train_model(
        events, Recipe(all_finished=True), "cpu", config=TrainingConfig(64, max_rounds=4)
    ).model
    rows = Backtest.of_log(events, model, Rules(), all_finished=True).run(model).at_events
    notices = rows.loc[rows["activity"] == "Notice", ["gap", "p10", "p50", "p90"]]
    assert (notices == 60 * DAY).all(axis=None)


def test_kaplan_meier_on_a_worked_example():
    survival = Survival(np.array([1.0, 2, 2, 3, 4]), np.array([True, False, True, True, False]))
    assert survival.beyond(np.array([0.5, 1, 2, 3, 9])) == pytest.approx([1, 0.8, 0.6, 0.3, 0.3])
    assert survival.quantiles(np.array([0.2, 0.5, 0.9])).tolist() == [1, 3, 4]


def test_an_export_of_closed_cases_does_not_teach_that_new_cases_are_quick():
    """Of the cases that ended within some weeks, those that began last are the shortest."""
    whole = simulate(2_500, pace=6)
    until = max(own[0].time for own in by_case(whole).values())
    closed = {key for key, own in by_case(whole).items() if until - 21 * DAY < own[-1].time < until}
    export = [each for each in whole if each.case_id in closed]
    model = train_model(export, Recipe(all_finished=True), "cpu").model

    later = simulate(300, seed=1, begins=until, pace=6)
    rows = Backtest.of_log(later, model, Rules(), all_finished=True).run(model).at_events
    opening = rows[rows["position"] == 1]
    assert opening["p50"].median() == pytest.approx(opening["true_remaining"].median(), rel=0.25)


def test_thousands_of_distinct_activities_train_and_predict():
    events = [
        Event(str(case), f"Note {case} {at}" if at else "Open", 60.0 * (5 * case + at))
        for case in range(1_500)
        for at in range(5)
    ]
    model = train_model(events, Recipe(all_finished=True), "cpu", config=BRIEF).model
    model.lookup.next_steps[:] = np.eye(len(model.lookup.next_steps))[UNSEEN]
    made = Monitor(model, baseline=True).advance(events[:5], {}).predictions
    assert [len(each.next_activities) for each in made] == [1] * 5


def test_the_scores_on_the_card_are_those_of_the_stored_weights(model):
    events = simulate(800, finish=False)
    examples = prepare(events, model.card.recipe, np.random.default_rng(0)).examples
    held_out = set(examples.split()[1].prefixes.case_ids)
    backtest = Backtest.of_log(events, model, Rules(), False).of_cases(held_out)
    assert score(backtest.run(model).at_events) == model.card.scores
