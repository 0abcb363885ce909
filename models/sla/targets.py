"""A process's SLA targets, ready to apply: their activities, times allowed and calendars."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import astuple
from enum import IntEnum

from forecase.config.settings import Rules
from forecase.config.targets import ROLES, TargetRules
from forecase.errors import ForecaseError
from forecase.models.case.hashing import StepNames, fingerprint
from forecase.models.sla.business_calendar import Calendar
from forecase.times import parse_duration

# What exports write for no value. "None" and "NA" are left alone: they name priorities and regions.
_ABSENT = frozenset(["", "null", "nan", "\\n"])
# A case's phases are packed into one number: its own, and then each target's.
PHASE_BITS = 3
CASE = -1
LISTED_VALUES = 5
_MAX_REMEMBERED = 100_000


class Phase(IntEnum):
    """The state of an SLA clock."""

    WAITING = 0
    RUNNING = 1
    PAUSED = 2
    STOPPED = 3
    CANCELLED = 4


def comparable(value: str) -> str:
    """An attribute's value as rules match it, or "" if it stands for no value.

    >>> comparable(" High"), comparable("NULL")
    ('high', '')
    """
    return "" if (folded := value.strip().casefold()) in _ABSENT else folded


class Target:
    """One target: how events move its clock, and how much time it allows a case."""

    def __init__(self, rules: TargetRules, case_ends: Iterable[str] = ()) -> None:
        self.rules, self.name, self.attributes = rules, rules.name, rules.attributes
        self.calendar = Calendar(*rules.calendar)
        self.roles = [StepNames(getattr(rules, role)) for role in ROLES]
        self.key = fingerprint(rules.name)
        self.activities_key = fingerprint(
            [sorted(each) for each in (case_ends, *(getattr(rules, role) for role in ROLES))]
        )
        self.attributes_key = fingerprint(sorted(rules.attributes))
        self._when: dict[str, set[str]] = {}
        for name, _, value in (each.partition("=") for each in rules.when):
            self._when.setdefault(name, set()).add(comparable(value))
        # For each time allowed, the smallest unit in which it was written.
        self.units: dict[float, str] = {}
        self._allowed = self._seconds(rules.allowed) if rules.allowed else math.nan
        self._allowed_by: dict[str, float] = {}
        for value, _, text in (each.rpartition("=") for each in rules.allowed_by):
            seconds = self._seconds(text)
            if self._allowed_by.setdefault(comparable(value), seconds) != seconds:
                raise ForecaseError(
                    f"{rules.setting('allowed_by')} gives {value!r} two times. Values match "
                    "without regard to case, so keep one."
                )

    def _seconds(self, text: str) -> float:
        seconds = parse_duration(text, self.calendar.day_seconds, self.calendar.week_seconds)
        self.units[seconds] = min(re.findall("[a-z]", text), key="smhdw".index)
        return seconds

    def applies(self, attributes: Mapping[str, str]) -> bool:
        return all(
            comparable(attributes.get(name, "")) in values for name, values in self._when.items()
        )

    def allowed(self, attributes: Mapping[str, str]) -> float:
        """In working seconds, or NaN where it makes no promise."""
        if self._when and not self.applies(attributes):
            return math.nan
        if self.rules.by is None:
            return self._allowed
        return self._allowed_by.get(comparable(attributes.get(self.rules.by, "")), self._allowed)

    def unmatched(self, values: Iterable[str]) -> list[str]:
        """Those values of its `by` attribute for which no time of their own is named."""
        return sorted(each for each in values if comparable(each) not in ("", *self._allowed_by))

    def doubts(self, seen: Mapping[str, Collection[str]]) -> Iterator[str]:
        """Warnings, given the values that were seen of each attribute."""
        rules = self.rules
        if rules.by and (values := self.unmatched(seen.get(rules.by, ()))):
            listed = ", ".join(map(repr, values[:LISTED_VALUES]))
            more = f" and {len(values) - LISTED_VALUES} more" * (len(values) > LISTED_VALUES)
            result = f"are allowed {rules.allowed}" if rules.allowed else "have no such deadline"
            yield (
                f"{rules.setting('allowed_by')} names no time for the {rules.by} {listed}{more}, "
                f"so those cases {result}."
            )
        for name, wanted in self._when.items():
            if seen.get(name) and wanted.isdisjoint(map(comparable, seen[name])):
                yield f"{rules.setting('when')} matches no {name} so far. Check its spelling."

    def next_phase(self, phase: Phase, step: int, ends_case: bool) -> Phase:
        start, stop, reopen, pause, resume, cancel = self.roles
        if phase == Phase.WAITING and start and step not in start:
            return phase
        if phase >= Phase.STOPPED and (step not in reopen or ends_case):
            return phase
        if step in cancel:
            return Phase.CANCELLED
        if step in stop or (ends_case and not stop):
            return Phase.STOPPED
        if ends_case:
            return Phase.CANCELLED
        stays_paused = phase == Phase.PAUSED and resume and step not in resume
        return Phase.PAUSED if step in pause or stays_paused else Phase.RUNNING


class Sla:
    """All of a process's targets, with `default` first."""

    def __init__(self, rules: Rules) -> None:
        described = rules.targets
        self.targets = [Target(each, rules.end_activity) for each in described]
        self.names = [each.name for each in described]
        self.ends = StepNames(rules.end_activity)
        # The case itself, as a clock that never pauses. Whatever reopens a target reopens it.
        reopen = tuple(name for each in described for name in each.reopen)
        self._case = Target(TargetRules(reopen=reopen))
        # Its remaining time, as a target: all working time counts, up to its next end.
        self.until_end = Target(TargetRules(calendar=described[0].calendar))
        self.attributes = tuple(dict.fromkeys(name for t in described for name in t.attributes))
        # Labels count too, as a change must reach the tally of open cases.
        self.key = fingerprint([*map(astuple, described), rules.end_activity, rules.label])
        self._transitions: dict[tuple[int, int, bool], int] = {}

    def next_phases(self, phases: int, step: int, is_flagged_as_end: bool) -> int:
        """The packed phases after an event. It is one look-up, however many targets there are."""
        key = phases, step, is_flagged_as_end
        if (after := self._transitions.get(key)) is None:
            ends_case = is_flagged_as_end or step in self.ends
            after = own = self._case.next_phase(phase_at(phases, CASE), step, ends_case)
            is_bookkeeping = own == phase_at(phases, CASE) == Phase.STOPPED
            for index, target in enumerate(self.targets):
                phase = phase_at(phases, index)
                phase = phase if is_bookkeeping else target.next_phase(phase, step, ends_case)
                after |= phase << PHASE_BITS * (index + 1)
            if len(self._transitions) < _MAX_REMEMBERED:
                self._transitions[key] = after
        return after


def phase_at(phases: int, index: int) -> Phase:
    """Of the target with this index, or of the `CASE` itself."""
    return _PHASES[phases >> PHASE_BITS * (index + 1) & 2**PHASE_BITS - 1]


_PHASES = list(Phase)
