"""Several targets on one case: their settings, statuses, alerts and risks."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace

import forecase
from forecase.config.keywords import pairs
from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS, CLOSES, OPENS
from forecase.times import DAY, HOUR
from forecase.train.pipeline import train_model
from tests.support.commands import export
from tests.support.desk import RULES, TARGETS, desk_events, results

MONDAY = BEGINS + 9 * HOUR
LATER = desk_events(900, seed=1)


def ticket(*steps, team="Network"):
    attributes = {"team": team, "priority": "normal"}
    return [Event("c", name, MONDAY + hours * HOUR, attributes=attributes) for hours, name in steps]


def statuses(model, events):
    made = Monitor(model).advance(events, {}).predictions
    open_as_one = {"fine": "open", "at_risk": "open"}
    return [
        {name: open_as_one.get(each.status, each.status) for name, each in one.targets.items()}
        for one in made
        if one.trigger == "event"
    ]


@pytest.fixture(scope="module")
def streamed(desk_model):
    batches = list(Monitor(desk_model, clock="events").follow(LATER))
    return [e for b in batches for e in b.predictions], [e for b in batches for e in b.alerts]


def test_a_target_starts_pauses_stops_and_is_reopened(desk_model):
    steps = [(0, "Open"), (1, "Triage"), (2, "Wait for customer"), (3, "Assign")]
    events = ticket(*steps, (4, "Investigate"), (5, "Resolve"), (24, "Rework"), (25, "Close"))
    fix = [each.get("fix") for each in statuses(desk_model, events)]
    assert fix == [None, "open", "paused", "paused", "open", "met", "open", "cancelled"]
    last = Monitor(desk_model).advance(events[:6], {}).predictions[-1].targets
    assert (last["fix"].used_seconds, last["fix"].allowed_seconds) == (2 * HOUR, 12 * HOUR)
    assert (last["response"].status, last["response"].risk) == ("missed", 1)


def test_a_target_is_absent_where_it_does_not_apply_or_its_start_was_not_seen(desk_model):
    assert statuses(desk_model, ticket((0, "Open"), (0.1, "Triage"), team="Accounts")) == [
        {"response": "open"},
        {"response": "met"},
    ]
    assert statuses(desk_model, ticket((0, "Assign"), (90, "Resolve"))) == [{}, {}]


def test_a_case_seen_midway_gets_no_result_and_a_forecast_for_its_step(desk_model):
    monitor, cases = Monitor(desk_model, clock="events"), {}
    (made,) = monitor.advance(ticket((0, "Assign")), cases).predictions
    chances = {each.activity: each.probability for each in made.next_activities}
    assert made.partial and chances["Investigate"] > 0.7 and chances.get("Triage", 0) < 0.05
    monitor.advance(ticket((1, "Close")), cases)
    assert monitor.assess(monitor.last_snapshots(cases)).clocks.at(0, 0).is_certain is False


def test_each_late_target_is_missed_once_and_no_other_is(streamed):
    _, alerts = streamed
    truth = results(LATER)
    missed = Counter((each.case_id, each.target) for each in alerts if each.kind == "missed")
    late = {key for key, result in truth.items() if result in ("missed", "late, then cancelled")}
    assert missed == Counter(late)
    assert {target for _, target in late} == {"default", "response", "fix"}
    assert len({each.id for each in alerts}) == len(alerts)
    for own in by_case(alerts).values():
        for name in TARGETS:
            kinds = [each.kind for each in own if each.target == name]
            assert all(one != other for one, other in pairwise(["recovered", *kinds]))


def test_final_statuses_are_the_true_results(streamed):
    last = {each.case_id: each for each in streamed[0]}
    found = {
        (key, name): each.status for key, one in last.items() for name, each in one.targets.items()
    }
    truth = {
        key: each.rpartition(" ")[2] for key, each in results(LATER).items() if key[1] in TARGETS
    }
    assert found == truth
    assert set(found.values()) == {"met", "missed", "cancelled"}


@pytest.mark.parametrize("trained_with_the_rules", [True, False])
def test_the_risk_is_the_share_that_is_missed_also_in_a_pause(model, trained_with_the_rules):
    monitor = Monitor(model, RULES)
    if trained_with_the_rules:
        # A model follows its latest cases, and among the fixture's few, luck alone gives 0.1.
        recipe = Recipe(RULES, attributes=("priority", "team"))
        monitor = Monitor(train_model(desk_events(3_000, finish=False), recipe, "cpu").model)
    assert bool(monitor.advice) != trained_with_the_rules
    later = desk_events(4_000, seed=1)  # few cases pause
    truth, groups = results(later), {}
    for made in monitor.advance(later, {}).predictions:
        risks = {name: (each.status == "paused", each.risk) for name, each in made.targets.items()}
        for name, (is_paused, risk) in (
            risks | {"default": (made.paused, made.deadline_risk)}
        ).items():
            if 0 < risk < 1 and (made.case_id, name) in truth:
                groups.setdefault((name, is_paused), []).append(
                    (risk, truth[made.case_id, name] == "missed")
                )
    assert len(groups) == 5
    for group, pairs_ in groups.items():
        risk, missed = np.mean(pairs_, axis=0)
        assert risk == pytest.approx(missed, abs=0.06 if trained_with_the_rules else 0.15), group


def test_cases_are_expected_to_end_in_working_hours(streamed):
    ends = np.array([e.expected_end.timestamp() for e in streamed[0] if e.remaining_seconds.p50])
    days, seconds = np.divmod(ends, DAY)
    assert (((days + 3) % 7 < 5) & (seconds >= OPENS) & (seconds <= CLOSES)).all()


def test_a_target_has_its_own_threshold(streamed):
    warned = [each for each in streamed[1] if each.kind == "at_risk"]
    assert 0.5 <= min(each.targets["fix"].risk for each in warned if each.target == "fix") < 0.55
    assert min(each.deadline_risk for each in warned if each.target == "default") >= 0.7


def test_the_batch_size_changes_no_status_and_no_alert(desk_model):
    def messages(size):
        monitor, cases = Monitor(desk_model, clock="events"), {}
        batches = [monitor.advance(LATER[at : at + size], cases) for at in range(0, 300, size)]
        return [e for b in batches for e in b.predictions], [e for b in batches for e in b.alerts]

    assert messages(1) == messages(30) == messages(300)


def test_python_takes_targets_as_a_dictionary(desk_model, tmp_path):
    log = export(
        tmp_path / "desk.csv", [replace(each) for each in ticket((0, "Open"), (1, "Triage"))]
    )
    frame = forecase.predict(
        desk_model, log, target={"quick": {"stop": ["Triage"], "allowed": "2h"}}
    )
    assert frame["targets.quick.status"].tolist() == ["fine", "met"]
    assert "targets.fix.status" not in frame
    assert not forecase.predict(desk_model, log, target=[]).filter(like="targets").size


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"a": {"stop": ["Triage"]}}, "target.a allows no time"),
        ({"a": {}}, "cannot be read"),
        ({"a b": {"allowed": "1h"}}, "only letters"),
        ({"a": {"alowed": "1h"}}, "Did you mean 'allowed'"),
        ({"a": {"allowed": "soon"}}, "target.a.allowed: 'soon' is not a duration"),
        ({"a": {"allowed": ["1h", "2h"]}}, "takes one value"),
        ({"a": {"allowed": "1h", "when": "phone"}}, "takes a table"),
        ({"a": {"allowed": "1h", "by": "team"}}, "both by and allowed_by"),
        ({"a": {"allowed": "1h", "stop": "Triage", "pause": "Triage"}}, "both stop and pause"),
        ({"a": {"allowed": "1h", "resume": "Triage"}}, "no pause"),
        ({"a": {"by": "team", "allowed_by": {"x": "1h", "X": "2h"}}}, "two times"),
        ({"a": {"allowed": "1h", "stop": "Triaje"}}, "never saw 'Triaje'.*train again"),
        ({"default": {"allowed": "1h"}}, "another name"),
        ({f"t{each}": {"allowed": "1h"} for each in range(9)}, "8 or fewer"),
    ],
)
def test_a_target_that_cannot_be_obeyed_is_refused(model, target, message):
    with pytest.raises(ForecaseError, match=message):
        Monitor(model, Rules(target=tuple(pairs(target))))
