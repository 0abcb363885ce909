"""Finds how cases differ from the norms, and puts each such deviation into words."""

from collections.abc import Iterator

import numpy as np

from forecase.compiled import Records
from forecase.events.messages import Factor
from forecase.models.baseline import LOOKUP_LEVELS
from forecase.models.case.hashing import resource_key, text_key
from forecase.models.case.layout import CASE, RECENT_EVENTS
from forecase.models.case.table import CaseTable
from forecase.models.distribution import Flags, Floats
from forecase.models.features.encoder import attribute_inputs
from forecase.models.features.prefix_features import RESOURCE_INPUTS
from forecase.models.model import Model
from forecase.models.monitor.reasons import delays
from forecase.models.monitor.reasons.clock_text import describe_time_allowed
from forecase.models.monitor.reasons.counterfactuals import DEVIATION
from forecase.models.monitor.reasons.delays import KINDS, MAX_DELAYS, Usual, find_delays, is_longer
from forecase.models.sla.targets import Sla, Target
from forecase.times import describe_duration

_HALF = int(np.abs(LOOKUP_LEVELS - 0.5).argmin())
_TOLD = ["history", "kind", "step", "next_step", "amount", "usual", "attribute", "more_allowed"]


class Deviations:
    """Sets cases against one model's norms."""

    def __init__(self, model: Model, sla: Sla, names_resources: bool) -> None:
        self._sla, self._norms, vocabulary = sla, model.norms, model.encoder.vocabulary
        self._names = [each or "" for each in vocabulary.names]
        self._usual = Usual(
            vocabulary.index,
            model.lookup.gaps[:, _HALF].astype(float),
            np.maximum(self._norms.repeats or [1] * vocabulary.size, 1).astype(np.int64),
            np.array(self._norms.ages or [np.nan] * vocabulary.size, float),
        )
        self._usual_allowances = np.array(list(map(self._usual_allowance, sla.targets)))

        def is_leaned_on(inputs: str) -> bool:
            """What did not help on held-out cases moves a risk only as noise."""
            return model.card.importance.get(inputs) != 0

        read = model.card.recipe.attributes
        self._attributes = [each for each in read if is_leaned_on(attribute_inputs(each))]
        self._names_assignee = names_resources and is_leaned_on(RESOURCE_INPUTS)

    def find(self, states: CaseTable, histories: Records, is_sent: Flags) -> Records:
        """Those of each history together, in order. `is_sent` says so of its deadline."""
        found = np.zeros(len(states) * MAX_DELAYS, DEVIATION)
        room = np.empty(1, CASE), np.empty(RECENT_EVENTS, np.int64), np.empty(RECENT_EVENTS + 1)
        count = find_delays(self._sla.table, self._usual, states.packed, histories, *room, found)
        parts = [found[:count], *self._of_attributes(states, histories)]
        if self._names_assignee:
            parts.append(_where(states.head["resource"] != 0, delays.ASSIGNEE, 0.0))
            parts[-1]["hides_assignee"] = True
        if (usual := self._norms.sent_allowance) and is_sent.any():
            allowed = histories["allowed"]
            is_short = [is_longer(usual, max(each, 0)) for each in allowed.tolist()]
            parts.append(_where(is_sent & is_short, delays.DEADLINE, usual - allowed))
        joined = np.concatenate([each.view(f"V{DEVIATION.itemsize}") for each in parts])
        owners = np.concatenate([each["history"] for each in parts])
        return joined.take(owners.argsort(kind="stable")).view(DEVIATION)

    def describe(self, states: CaseTable, histories: Records, chosen: Records) -> Iterator[Factor]:
        allowed, targets = histories["allowed"].tolist(), histories["target"].tolist()
        resources, values = states.text("resource"), dict[str, list[str]]()
        for row, kind, step, next_step, amount, usual, attribute, more in chosen[_TOLD].tolist():
            if kind == delays.ATTRIBUTE:
                name, target = states.texts[attribute], self._sla.targets[targets[row]]
                value = (values.get(name) or values.setdefault(name, states.attribute(name)))[row]
                text = (
                    f"{name} is {value}{self._about_value(name, value, target, allowed[row], more)}"
                )
            elif kind == delays.ASSIGNEE:
                duration = self._norms.durations_by_resource.get(
                    resource_key(name := resources[row])
                )
                text = f"last handled by {name}{self._take_longer('their cases', duration)}"
            elif kind == delays.DEADLINE:
                other, own = _in_words(allowed[row] + more, allowed[row])
                name, text = "", f"allowed {own}; half of the cases are allowed {other} or more"
            else:
                name = self._names[step]
                text = self._about_delay(kind, name, self._names[next_step], amount, usual)
            yield Factor(KINDS[kind], name, text)

    def _of_attributes(self, states: CaseTable, histories: Records) -> Iterator[Records]:
        """One that decides the time allowed is made usual in that too."""
        deciding = [each.rules.by for each in self._sla.targets]
        usual = self._usual_allowances[histories["target"]]
        for name in dict.fromkeys([*self._attributes, *filter(None, deciding)]):
            decides = np.array([each == name for each in deciding])[histories["target"]]
            decides &= histories["is_agreed"] & (usual > 0)
            more = np.where(decides, usual - histories["allowed"], 0.0)
            counts = (states.attribute_keys(name) != 0) & ((more > 0) | (name in self._attributes))
            found = _where(counts, delays.ATTRIBUTE, more)
            found["attribute"] = text_key(name)
            yield found

    def _about_delay(self, kind: int, step: str, after: str, amount: float, usual: float) -> str:
        if kind == delays.REWORK:
            often = "once" if usual == 1 else f"at most {usual:.0f} times"
            norm = f"; half of the cases that have it need it {often}" * bool(self._norms.repeats)
            return f"{step} has happened {amount:.0f} times{norm}"
        own, other = _in_words(amount, usual)
        if kind == delays.SILENCE:
            return f"quiet for {own} after {step}; half of the cases move within {other}"
        if kind == delays.AGE:
            return f"took {own} to get to {step}; the median is {other}"
        return (
            f"waited {own} between {step} and {after}; "
            f"half of the cases move on from {step} within {other}"
        )

    def _about_value(
        self, name: str, value: str, target: Target, allowed: float, more: float
    ) -> str:
        if more > 0:
            own, other = (describe_time_allowed(target, e) for e in (allowed, allowed + more))
            return f", which allows {own}; half of the cases are allowed {other} or more"
        if name in self._norms.numbers:
            return f"; the median is {self._norms.numbers[name]:g}"
        duration = self._norms.durations_by_value.get(name, {}).get(value)
        return self._take_longer("such cases", duration)

    def _take_longer(self, cases: str, duration: float | None) -> str:
        """Only where the log's own figure points the same way as the model."""
        if not (duration and self._norms.duration and is_longer(duration, self._norms.duration)):
            return ""
        own, other = _in_words(duration, self._norms.duration)
        return f"; {cases} usually take {own}, against {other} for all"

    def _usual_allowance(self, target: Target) -> float:
        """The median under the present rules, or 0 if it is not known."""
        counts = self._norms.cases_by_value.get(target.rules.by or "", {})
        allowed = np.repeat(list(map(target.allowed_for, counts)), list(counts.values()))
        allowed = allowed[~np.isnan(allowed)]
        return float(np.quantile(allowed, 0.5, method="lower")) if len(allowed) else 0.0


def _where(chosen: Flags, kind: int, more_allowed: Floats | float) -> Records:
    found = np.zeros(len(rows := np.flatnonzero(chosen)), DEVIATION)
    found["history"], found["kind"] = rows, kind
    found["more_allowed"] = np.broadcast_to(more_allowed, chosen.shape)[rows]
    return found


def _in_words(seconds: float, than: float) -> tuple[str, str]:
    return describe_duration(seconds), describe_duration(max(than, 1))
