import numpy as np
import pytest
from msgspec.structs import replace

from forecase.events.event import Event, to_datetime
from forecase.events.overlap import by_case
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS, simulate
from forecase.times import DAY, HOUR
from forecase.train.dataset.leakage import find_leaks, leak_warning
from forecase.train.dataset.prepare import prepare
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig

CASES = by_case(simulate(400))


def with_attribute(value_of):
    """Tickets that end as Close or as Drop, with one value on every event, as in an export."""
    events = []
    for number, own in enumerate(CASES.values()):
        own = [*own[:-1], replace(own[-1], activity="Close" if number % 3 else "Drop")]
        events += [replace(each, attributes={"extra": value_of(own)}) for each in own]
    return sorted(events, key=lambda event: event.time)


def leaks(value_of):
    recipe = Recipe(attributes=("extra",))
    examples = prepare(with_attribute(value_of), recipe, np.random.default_rng(0)).examples
    return [leak_warning(*each) for each in find_leaks(examples).items()]


def test_an_id_a_constant_and_random_columns_are_not_read_and_a_real_one_is():
    random, events = np.random.default_rng(0), []
    for number, own in enumerate(CASES.values()):
        junk = {"serial": number, "id": own[0].case_id, "constant": "x", "number": random.random()}
        junk["category"] = f"c{random.integers(12)}"
        events += [replace(each, attributes=each.attributes | junk) for each in own]
    recipe = Recipe(attributes=("team", "priority", *junk))
    prepared = prepare(sorted(events, key=lambda each: each.time), recipe, random)
    assert prepared.idle_attributes == list(junk)
    groups = prepared.examples.encoder.groups
    assert [len(groups[f"attribute {name}"]) for name in recipe.attributes] == [4, 4, *[1] * 5]


def test_the_model_learns_from_a_number_and_from_a_category():
    def order(name, start, amount, region):
        attributes = {"amount": amount, "region": region}
        shipped = start + amount * HOUR * (4 if region == "overseas" else 1)
        return [Event(name, "Order", start, attributes=attributes), Event(name, "Ship", shipped)]

    random = np.random.default_rng(0)
    amounts, regions = random.uniform(1, 50, 600).tolist(), random.choice(["home", "overseas"], 600)
    orders = [
        order(str(at), BEGINS + at * HOUR, amounts[at], str(regions[at])) for at in range(600)
    ]
    events = sorted((each for own in orders for each in own), key=lambda event: event.time)
    recipe = Recipe(attributes=("amount", "region"), all_finished=True)
    model = train_model(events, recipe, "cpu", config=TrainingConfig(64, max_rounds=6)).model

    def hours(amount, region):
        placed = order("new", BEGINS + 30 * DAY, amount, region)[:1]
        return Monitor(model).advance(placed, {}).predictions[0].remaining_seconds.p50 / HOUR

    assert 2 * hours(10, "home") < hours(40, "home") < hours(40, "overseas") / 2
    assert hours(40, "overseas") == pytest.approx(160, rel=0.3)
    assert hours(np.nan, "moon") > 0


@pytest.mark.parametrize(
    ("value_of", "told"),
    [
        (lambda own: to_datetime(own[-1].time).isoformat(), "when the case ends"),
        (lambda own: f"{to_datetime(own[-1].time):%d/%m/%Y %H:%M}", "when the case ends"),
        (lambda own: own[-1].time, "when the case ends"),
        (lambda own: (own[-1].time - own[0].time) / DAY, "how long the case takes"),
        (lambda own: f"{(own[-1].time - own[0].time) // DAY} days", "how long the case takes"),
        (len, "how many events"),
        (lambda own: f"status {own[-1].activity}", "the step that ends the case"),
    ],
)
def test_an_attribute_filled_in_afterwards_is_found_out(value_of, told):
    (warning,) = leaks(value_of)
    assert f"'extra' gives away {told}" in warning


@pytest.mark.parametrize(
    "value_of",
    [
        lambda own: own[0].attributes["priority"],
        lambda own: own[0].case_id,
        lambda own: to_datetime(own[0].time).isoformat(),
        lambda own: to_datetime(own[0].deadline).isoformat(),
        lambda own: 7,
    ],
)
def test_an_attribute_known_from_the_start_is_not(value_of):
    assert leaks(value_of) == []


def test_a_recorded_date_is_told_from_a_planned_one():
    """Neither says much of the case's duration, but only one stops where the export does."""
    exported = max(own[-1].time for own in CASES.values())

    def date(own):
        return own[0].time + int(own[0].case_id[2:]) * 7 % 40 * DAY

    assert leaks(date) == []
    (warning,) = leaks(lambda own: date(own) if date(own) <= exported else None)
    assert "a date from the case's future" in warning


def test_an_attribute_that_only_finished_cases_have_is_found_out():
    events = simulate(400, finish=False)
    finished = {each.case_id for each in events if each.end}
    for each in events:
        each.attributes = {"code": each.case_id[-1]} if each.case_id in finished else None
    examples = prepare(events, Recipe(attributes=("code",)), np.random.default_rng(0)).examples
    assert find_leaks(examples) == {"code": "whether the case has ended"}


def test_training_gives_the_warning(caplog):
    recipe = Recipe(attributes=("extra",))
    train_model(with_attribute(len), recipe, "cpu", config=TrainingConfig(max_rounds=0))
    assert "train without it" in caplog.text
