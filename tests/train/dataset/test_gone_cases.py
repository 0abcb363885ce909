"""A case that has left an export of open cases is censored where it was last seen open."""

import numpy as np
import pytest

from forecase.config.settings import LogOptions, Rules
from forecase.events.event import Event
from forecase.events.synced import BACK, GONE
from forecase.models.card import Recipe
from forecase.offline.inputs import read_for_training
from forecase.simulation import BEGINS
from forecase.times import HOUR
from forecase.train.dataset.examples import Samples
from forecase.train.dataset.prepare import prepare
from tests.support.commands import export

RULES = Rules(deadline="9h", end_activity=("Close",), pause_activity=("Wait",))


def ticket(name, **hours):
    steps = {"Open": 0, "Triage": 1} | hours
    names = {"gone": GONE, "back": BACK}
    return [Event(name, names.get(step, step), BEGINS + at * HOUR) for step, at in steps.items()]


@pytest.mark.parametrize("all_finished", [False, True])
def test_its_durations_are_censored_at_the_last_export_that_listed_it(tmp_path, all_finished):
    log = [
        *(each for name in "abcdefgh" for each in ticket(name, Close=100)),
        *ticket("gone", gone=5),
        *ticket("back", gone=5, back=7),
        *ticket("closed after all", gone=5, Close=8),
    ]
    recipe = Recipe(RULES, all_finished=all_finished)
    events = read_for_training([export(tmp_path / "log.csv", log)], LogOptions(), recipe)
    prepared = prepare(events, recipe, np.random.default_rng(0))
    assert prepared.cases["open until gone from an export of open cases"] == 1
    examples = prepared.examples

    def after_triage(name):
        """Hours until the next event, the end and the clock's stop, and whether each was seen."""
        rows = np.flatnonzero(examples.prefixes.case_ids == name)[1:2]
        labels = examples.durations(Samples(rows, np.zeros(1), examples.censoring.is_over[rows]))
        return [(each.seconds.item() / HOUR, each.observed.item()) for each in labels]

    assert after_triage("gone") == [(4, False)] * 3
    assert after_triage("closed after all") == [(7, True)] * 3
    if not all_finished:
        assert after_triage("back") == [(99, False)] * 3
