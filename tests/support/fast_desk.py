"""The simulated service desk sped up, so that its cases open, pause and go late during a run."""

from collections import defaultdict
from itertools import count

from msgspec.structs import replace

from forecase.config.keywords import pairs
from forecase.config.settings import Rules
from forecase.models.card import Recipe
from forecase.simulation import BEGINS
from forecase.train.pipeline import train_model
from tests.support.desk import WAIT, desk_events, working_hours

SECONDS_AN_HOUR = 5
TARGETS = {
    "response": {"stop": ["Investigate", "Resolve"], "allowed": "25s"},
    "fix": {
        "start": ["Triage"],
        "stop": ["Resolve"],
        "pause": [WAIT],
        "when": {"team": ["Network", "Hardware"]},
        "allowed": "60s",
        "by": "priority",
        "allowed_by": {"high": "30s"},
    },
}
RULES = Rules(
    deadline="90s",
    pause_activity=(WAIT,),
    end_activity=("Close",),
    target=tuple(pairs(TARGETS)),
    label=("team",),
)


def fast_cases(seed=0):
    """Each case's events, without end. Their times are seconds since the case opened."""
    for chunk in count():
        cases = defaultdict(list)
        for event in desk_events(200, seed=seed * 10_000 + chunk):
            cases[f"live-{event.case_id}"].append(event)
        for case_id, own in cases.items():
            hours = [working_hours(each.time) - working_hours(own[0].time) for each in own]
            yield [
                replace(event, case_id=case_id, time=round(at * SECONDS_AN_HOUR, 3))
                for event, at in zip(own, hours, strict=True)
            ]


def opened_at(time, case):
    return [replace(event, time=time + event.time) for event in case]


def fast_model():
    cases = zip(range(800), fast_cases(99), strict=False)
    events = [event for number, case in cases for event in opened_at(BEGINS + 10 * number, case)]
    recipe = Recipe(RULES, attributes=("priority", "team"))
    return train_model(sorted(events, key=lambda each: each.time), recipe, "cpu").model
