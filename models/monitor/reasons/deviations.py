"""Finds how a case differs from a usual one at its step, each with a fact that can be checked.

No second of a case's past belongs to two deviations. Whether one raises the risk is not known here.
"""

from collections.abc import Iterator

import numpy as np

from forecase.events.messages import Factor
from forecase.models.baseline import LOOKUP_LEVELS
from forecase.models.case.hashing import resource_key
from forecase.models.case.state import TOTAL
from forecase.models.distribution import UNSEEN
from forecase.models.features.encoder import RESOURCE_INPUTS, attribute_inputs
from forecase.models.model import Model
from forecase.models.monitor.reasons.clock_text import describe_time_allowed
from forecase.models.monitor.reasons.counterfactuals import Deviation, History
from forecase.models.sla.clock import BY_SLA, SENT
from forecase.models.sla.targets import Sla, Target
from forecase.times import describe_duration

_HALF = int(np.abs(LOOKUP_LEVELS - 0.5).argmin())


class Deviations:
    """Sets cases against one model's norms."""

    def __init__(self, model: Model, sla: Sla, names_resources: bool) -> None:
        self._norms, self._vocabulary = model.norms, model.encoder.vocabulary
        self._usual_waits: list[float] = model.lookup.gaps[:, _HALF].tolist()
        self._usual_allowances = {each.name: self._usual_allowance(each) for each in sla.targets}

        def is_leaned_on(inputs: str) -> bool:
            """What did not help on held-out cases moves a risk only as noise."""
            return model.card.importance.get(inputs) != 0

        read = model.card.recipe.attributes
        self._attributes = [each for each in read if is_leaned_on(attribute_inputs(each))]
        self._names_assignee = names_resources and is_leaned_on(RESOURCE_INPUTS)

    def find(self, history: History) -> list[Deviation]:
        steps = [self._vocabulary.place(step) for _, step, _ in history.events]
        waits = list(history.waits)  # what no deviation has yet laid claim to
        found = []
        for finder in (self._silence, self._long_wait, self._rework, self._age):
            if deviation := finder(history, steps, waits):
                found.append(deviation)
                for wait, seconds in deviation.cuts.items():
                    waits[wait] -= seconds
        return [*found, *self._of_attributes(history), *self._others(history)]

    def _silence(self, _: History, steps: list[int], waits: list[float]) -> Deviation | None:
        usual = self._usual_waits[steps[-1]]
        if steps[-1] == UNSEEN or not (than := _longer(waits[-1], usual)):
            return None
        step = self._name(steps[-1])
        text = f"quiet for {than[0]} after {step}; half of the cases move within {than[1]}"
        return Deviation(Factor("silence", step, text), {len(steps): waits[-1] - usual})

    def _long_wait(self, past: History, steps: list[int], waits: list[float]) -> Deviation | None:
        excess = {
            at: waits[at] - self._usual_waits[steps[at - 1]]
            for at in range(1, len(steps))
            if UNSEEN not in steps[at - 1 : at + 1] and waits[at] > self._usual_waits[steps[at - 1]]
        }
        if not excess:
            return None
        at = max(excess, key=lambda each: (past.counted(each, excess[each]), excess[each]))
        if not (than := _longer(waits[at], waits[at] - excess[at])):
            return None
        before, after = self._name(steps[at - 1]), self._name(steps[at])
        text = (
            f"waited {than[0]} between {before} and {after}; "
            f"half of the cases move on from {before} within {than[1]}"
        )
        return Deviation(Factor("wait", before, text), {at: excess[at]})

    def _rework(self, past: History, steps: list[int], waits: list[float]) -> Deviation | None:
        """The loops of the step whose repeats took longest."""
        loops = []
        for key, count, _ in TOTAL.iter_unpack(past.case.totals):
            if count > 1 and (step := self._vocabulary.place(key)) != UNSEEN:
                usual = max(self._norms.repeats[step], 1) if self._norms.repeats else 1
                places = [at for at, each in enumerate(steps) if each == step]
                if count > usual and len(places) > 1:
                    dropped = range(places[max(len(places) - 1 - count + usual, 0)], places[-1])
                    seconds = sum(waits[at + 1] for at in dropped)
                    loops.append((seconds, step, count, usual, dropped))
        if not loops:
            return None
        _, step, count, usual, dropped = max(loops, key=lambda each: each[:2])
        text = f"{self._name(step)} has happened {count} times"
        if self._norms.repeats:
            often = "once" if usual == 1 else f"at most {usual} times"
            text += f"; half of the cases that have it need it {often}"
        cuts = {at + 1: waits[at + 1] for at in dropped}
        return Deviation(Factor("rework", self._name(step), text), cuts, dropped)

    def _age(self, past: History, steps: list[int], waits: list[float]) -> Deviation | None:
        """Many small delays: what is left beyond the usual age, spread over all the waits."""
        if not self._norms.ages or steps[-1] == UNSEEN:
            return None
        usual, rest = self._norms.ages[steps[-1]], sum(waits[:-1])
        if rest <= usual or not (than := _longer(past.case.time - past.case.start, usual)):
            return None
        step = self._name(steps[-1])
        text = f"took {than[0]} to get to {step}; the median is {than[1]}"
        cuts = {at: seconds * (1 - usual / rest) for at, seconds in enumerate(waits[:-1])}
        return Deviation(Factor("age", step, text), cuts)

    def _of_attributes(self, history: History) -> Iterator[Deviation]:
        """One that decides the time allowed is made usual in that too."""
        values, target, clock = history.case.attributes or {}, history.target, history.clock
        usual = self._usual_allowances[target.name]
        by = target.rules.by if usual and clock.source == BY_SLA else None
        for name in dict.fromkeys([*self._attributes, *filter(None, [by])]):
            if not (value := values.get(name)):
                continue
            text, more = f"{name} is {value}", usual - clock.allowed if name == by else 0.0
            if more > 0:
                own, other = (
                    describe_time_allowed(target, each) for each in (clock.allowed, usual)
                )
                text += f", which allows {own}; half of the cases are allowed {other} or more"
            elif name not in self._attributes:
                continue
            elif name in self._norms.numbers:
                text += f"; the median is {self._norms.numbers[name]:g}"
            else:
                text += self._take_longer(
                    "such cases", self._norms.durations_by_value.get(name, {}).get(value)
                )
            yield Deviation(Factor("attribute", name, text), attribute=name, more_allowed=more)

    def _others(self, history: History) -> Iterator[Deviation]:
        name, clock, usual = history.case.resource, history.clock, self._norms.sent_allowance
        if name and self._names_assignee:
            duration = self._norms.durations_by_resource.get(resource_key(name))
            text = f"last handled by {name}{self._take_longer('their cases', duration)}"
            yield Deviation(Factor("assignee", name, text), hides_assignee=True)
        if clock.source == SENT and usual and (than := _longer(usual, max(clock.allowed, 0))):
            text = f"allowed {than[1]}; half of the cases are allowed {than[0]} or more"
            yield Deviation(Factor("deadline", "", text), more_allowed=usual - clock.allowed)

    def _take_longer(self, cases: str, duration: float | None) -> str:
        """Only where the log's own figure points the same way as the model."""
        if not (duration and self._norms.duration):
            return ""
        than = _longer(duration, self._norms.duration)
        return f"; {cases} usually take {than[0]}, against {than[1]} for all" if than else ""

    def _usual_allowance(self, target: Target) -> float:
        """The median under the present rules, or 0 if it is not known."""
        by = target.rules.by or ""
        counts = self._norms.cases_by_value.get(by, {})
        allowed = np.repeat([target.allowed({by: each}) for each in counts], list(counts.values()))
        allowed = allowed[~np.isnan(allowed)]
        return float(np.quantile(allowed, 0.5, method="lower")) if len(allowed) else 0.0

    def _name(self, step: int) -> str:
        return self._vocabulary.names[step] or ""


def _longer(seconds: float, than: float) -> tuple[str, str] | None:
    """Both in words, if the first is the longer, and still reads so once they are rounded."""
    words = describe_duration(seconds), describe_duration(max(than, 1))
    return words if seconds > max(than, 1) and words[0] != words[1] else None
