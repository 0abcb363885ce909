import random

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.case.outcomes import UNDECIDED, Outcomes
from forecase.models.case.state import Case
from forecase.models.case.table import CaseTable
from forecase.models.case.update import CaseUpdater
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS
from forecase.times import DAY
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from forecase.train.pipeline import train_model

OUTCOMES = ("approved=Approve", "declined=Decline", "declined=Refuse")
RECIPE = Recipe(Rules(end_activity=("Close",)), ("size",), outcomes=OUTCOMES)
APPROVED, WITHDRAWN = {"small": 0.7, "large": 0.3}, 0.1


def applications(count, seed, days=None):
    """They come in over 40 days. Approving takes about 20, and all else about one."""
    chance, events = random.Random(seed), []
    for number in range(count):
        size, luck = chance.choice(list(APPROVED)), chance.random()
        result = chance.choice(["Decline", "Refuse"])
        result = "Approve" if luck < APPROVED[size] else "Withdraw" if luck > 0.9 else result
        time = BEGINS + 40 * DAY * number / count
        for step, wait in (
            ("Apply", 0.1),
            ("Check", 20 if result == "Approve" else 1),
            (result, 1),
        ):
            events.append(Event(f"{seed}-{number}", step, time, attributes={"size": size}))
            time += wait * DAY * chance.lognormvariate(0, 0.2)
        events.append(Event(f"{seed}-{number}", "Close", time))
    return sorted(
        (e for e in events if not days or e.time < BEGINS + days * DAY), key=lambda e: e.time
    )


@pytest.fixture(scope="module")
def model():
    return train_model(applications(1_500, 0, days=40), RECIPE, "cpu").model


def predictions(model, steps, **how):
    events = [
        Event("c", step, BEGINS + (50 + at / 10) * DAY, attributes={"size": "small"})
        for at, step in enumerate(steps)
    ]
    return Monitor(model, **how).advance(events, {}).predictions


@pytest.mark.parametrize("size", APPROVED)
def test_open_cases_count_so_that_a_slow_outcome_keeps_its_share(model, size):
    """Half of the approvals are still open. Without them it would be 54% and 18%."""
    events = [e for e in applications(300, 1) if e.attributes == {"size": size}]
    made = Monitor(model).advance(events, {}).predictions
    chances = pd.DataFrame([each.outcomes for each in made if each.activity == "Check"]).mean()
    assert chances["approved"] == pytest.approx(APPROVED[size], abs=0.07)
    assert chances["declined"] == pytest.approx(1 - WITHDRAWN - APPROVED[size], abs=0.07)


def test_the_first_activity_decides_and_an_end_with_none_leaves_nothing(model):
    *_, decided, later, _, closed = predictions(model, ["Apply", "Refuse", "Approve", "Close"])
    assert decided.outcomes == later.outcomes == closed.outcomes == {"approved": 0, "declined": 1}
    assert predictions(model, ["Apply", "Close"])[-1].outcomes == {"approved": 0, "declined": 0}


def test_the_lookup_table_answers_too(model):
    apply, _, withdraw = predictions(model, ["Apply", "Check", "Withdraw"], baseline=True)
    assert min(apply.outcomes.values()) > 0.2 and sum(apply.outcomes.values()) < 0.95
    assert sum(withdraw.outcomes.values()) < 0.01


def test_scores_of_a_log_with_open_cases_are_those_of_the_same_cases_finished(model):
    def brier(events):
        rows = Backtest.of_log(events, model, Rules(), False).run(model).at_events
        return score(rows[rows["activity"] == "Check"])["outcome_brier"]

    # For sizes of equal share, the mean of p * (1 - p) over the two outcomes.
    true = (0.7 * 0.3 + 0.2 * 0.8 + 0.3 * 0.7 + 0.6 * 0.4) / 4
    assert brier(applications(3_000, 1)) == pytest.approx(true, abs=0.012)
    assert brier(applications(3_000, 1, days=40)) == pytest.approx(true, abs=0.015)
    assert model.card.scores["outcome_brier"] < model.card.lookup_scores["outcome_brier"]


@given(st.data(), st.lists(st.sampled_from(["A", "Approve", "Decline", "Refuse"]), min_size=1))
def test_the_order_of_arrival_does_not_change_the_outcome(data, steps):
    case, updater = Case(), CaseUpdater(Rules(), (), OUTCOMES)
    for event in data.draw(st.permutations([Event("c", e, at) for at, e in enumerate(steps)])):
        updater.apply([event], {"c": case})
    first = next((int(each != "Approve") for each in steps if each != "A"), UNDECIDED)
    assert updater.outcomes.of_cases(CaseTable.of([case])).tolist() == [first]


def test_a_case_that_was_decided_under_a_model_without_outcomes_stays_so():
    case = Case()
    for at, step in enumerate(["Apply", "Decline"]):
        CaseUpdater(Rules()).apply([Event("c", step, at)], {"c": case})
    (updater := CaseUpdater(Rules(), (), OUTCOMES)).apply([Event("c", "Approve", 5)], {"c": case})
    assert updater.outcomes.of_cases(CaseTable.of([case])).tolist() == [1]


def test_mistakes_are_named():
    with pytest.raises(ForecaseError, match="gives 'Approve' to two outcomes"):
        Outcomes(["a=Approve", "b=Approve"])
    never_first = Recipe(outcomes=("checked=Check", "approved=Approve"))
    with pytest.raises(ForecaseError, match="No case has the outcome 'approved'"):
        train_model(applications(20, 0), never_first, "cpu")
