"""Checks the order of an alert's reasons by editing the log itself, and predicting from the start.

It shares no code with the product's counterfactuals. An attribute or an assignee is made usual by
trying those of other cases, and a delay by moving the earlier events up.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean

import numpy as np
from msgspec.structs import replace

from forecase.events.event import Event
from forecase.events.messages import Alert, Factor
from forecase.events.overlap import by_case
from forecase.models.baseline import LOOKUP_LEVELS
from forecase.models.case.hashing import step_key
from forecase.models.case.state import Cases
from forecase.models.distribution import Durations
from forecase.models.model import Model
from forecase.models.monitor.monitor import Monitor

OTHER_CASES = 24
MAX_ALERTS = 500


class LogEditor:
    def __init__(self, model: Model, history: Sequence[Event]) -> None:
        self._model, self._monitor, self._history = model, Monitor(model), history
        self._calendar, self._chance = self._monitor.sla.targets[0].calendar, random.Random(0)
        half = np.full((len(model.lookup.gaps), 1), 0.5)
        self._usual_waits = Durations(model.lookup.gaps, LOOKUP_LEVELS).quantiles(half)[:, 0]

    def fall(self, events: list[Event], alert: Alert, factor: Factor) -> float:
        """By how much the alert's risk falls once this is usual."""
        cases: Cases = {}
        edits = list(self._edits(events, alert, factor))
        renamed = [replace(e, case_id=str(n)) for n, (own, _) in enumerate(edits) for e in own]
        self._monitor.advance(renamed, cases)
        for case, (_, as_of) in zip(cases.values(), edits, strict=True):
            case.scored_at = as_of
        snapshots = self._monitor.last_snapshots(cases)
        return alert.deadline_risk - float(
            self._monitor.assess(snapshots).standings["risk"][:, 0].mean()
        )

    def _edits(
        self, events: list[Event], alert: Alert, factor: Factor
    ) -> Iterator[tuple[list[Event], float]]:
        as_of, last, name = alert.as_of.timestamp(), events[-1], factor.name
        if factor.kind == "attribute":
            having = [each for each in self._history if (each.attributes or {}).get(name)]
            for other in self._chance.choices(having, k=OTHER_CASES):
                value = {name: (other.attributes or {})[name]}
                yield [replace(e, attributes=(e.attributes or {}) | value) for e in events], as_of
        elif factor.kind == "assignee":
            alike = [each for each in self._history if each.activity == last.activity]
            for other in self._chance.choices(alike, k=OTHER_CASES):
                swap = {last.resource: other.resource}
                yield [replace(e, resource=swap.get(e.resource, e.resource)) for e in events], as_of
        elif factor.kind == "silence":
            yield events, last.time + self._usual_waits[self._step(last)]
        elif factor.kind == "age":
            # Those delays that the alert names apart are not a part of this one.
            others = [each for each in alert.factors if each.kind in ("wait", "rework")]
            named = sum(self._without(events, each)[0].time - events[0].time for each in others)
            age = last.time - events[0].time
            share = max(age - named - self._model.norms.ages[self._step(last)], 0) / age
            for at in range(1, len(events)):
                events = self._cut(events, at, share * (events[at].time - events[at - 1].time))
            yield events, as_of
        else:
            yield self._without(events, factor), as_of

    def _without(self, events: list[Event], factor: Factor) -> list[Event]:
        places = [at for at, each in enumerate(events) if each.activity == factor.name]
        if factor.kind == "rework":
            kept = max(self._model.norms.repeats[self._step(events[places[0]])], 1)
            first, last = places[kept - 1], places[-1]
            loops = events[last].time - events[first].time
            return self._cut([*events[:first], *events[last:]], first, loops)
        at = max(
            (each + 1 for each in places if each + 1 < len(events)),
            key=lambda each: self._calendar.between(events[each - 1].time, events[each].time),
        )
        wait = events[at].time - events[at - 1].time
        return self._cut(events, at, wait - self._usual_waits[self._step(events[at - 1])])

    def _cut(self, events: list[Event], at: int, seconds: float) -> list[Event]:
        """Without the last seconds of the wait for one event. The earlier ones keep their pace."""
        end = events[at].time
        worked = self._calendar.between(end - seconds, end)
        moved = [
            replace(e, time=min(self._calendar.after(e.time, worked), end)) for e in events[:at]
        ]
        return [*moved, *events[at:]]

    def _step(self, event: Event) -> int:
        return self._model.encoder.vocabulary.place(step_key(event.activity, event.lifecycle))


def judge_order(model: Model, history: Sequence[Event], later: Sequence[Event]) -> dict[str, str]:
    batches = Monitor(model, clock="events").follow(later)
    alerts = [each for batch in batches for each in batch.alerts if each.kind == "at_risk"]
    several = [each for each in alerts if len(each.factors) > 1]
    editor, cases = LogEditor(model, history), by_case(later)
    falls = [
        [editor.fall(cases[alert.case_id][: alert.position], alert, each) for each in alert.factors]
        for alert in random.Random(0).sample(several, min(len(several), MAX_ALERTS))
    ]
    kinds = Counter(kind for alert in alerts for kind in {each.kind for each in alert.factors})
    return {
        "at_risk alerts": str(len(alerts)),
        "with no factor": str(sum(not each.factors for each in alerts)),
        **{f"that name: {kind}": str(count) for kind, count in kinds.most_common()},
        "checked, with two or more": str(len(falls)),
        "the first lowers the risk most": f"{mean(e[0] >= max(e[1:]) for e in falls):.1%}",
        "mean fall by the first": f"{mean(each[0] for each in falls):.3f}",
        "by the best of the others": f"{mean(max(each[1:]) for each in falls):.3f}",
    }
