"""A process's SLA targets, ready to apply: their activities, times allowed and calendars."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import astuple
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecase.compiled import Records, inlined, record_type
from forecase.config.settings import Rules
from forecase.config.targets import ROLES, TargetRules
from forecase.errors import ForecaseError
from forecase.models.case.hashing import (
    StepNames,
    Steps,
    fingerprint,
    kind_of,
    named_steps,
    text_key,
)
from forecase.models.sla.business_calendar import Calendar
from forecase.times import parse_duration

# What exports write for no value. "None" and "NA" are left alone: they name priorities and regions.
_ABSENT = frozenset(["", "null", "nan", "\\n"])
# A case's phases are packed into one number: its own, and then each target's.
PHASE_BITS = 3
CASE = -1
LISTED_VALUES = 5

_RANGES = "span", "condition", "allowance"
# With the rows that are its own, in each of the other arrays of an `SlaTable`.
_TARGET = record_type(
    ("key", "u4"),
    ("activities_key", "u4"),
    ("attributes_key", "u4"),
    ("allowed", "f8"),
    ("by", "i8"),
    ("threshold", "f8"),
    ("has_start", "?"),
    ("has_stop", "?"),
    *((f"{end}_{name}", "i8") for name in _RANGES for end in ("first", "last")),
)
_CONDITION = record_type(("name", "i8"), ("match", "u4"))
_ALLOWANCE = record_type(("match", "u4"), ("allowed", "f8"))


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


def match_key(value: str) -> int:
    """The same for values that are `comparable`, and 0 for no value."""
    return fingerprint(folded) or 1 if (folded := comparable(value)) else 0


class SlaTable(NamedTuple):
    """The targets as arrays, for compiled code."""

    key: int
    targets: Records
    hours: Records
    conditions: Records
    allowances: Records
    steps: Steps
    # [the case and then each target, phase, kind of step, flagged as the end]: the next phase
    transitions: NDArray[np.int8]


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

    def allowed_for(self, value: str) -> float:
        """For a value of its `by` attribute: working seconds, or NaN where it makes no promise."""
        return self._allowed_by.get(comparable(value), self._allowed)

    def as_arrays(self) -> tuple[tuple[float, ...], list[Records]]:
        """Its own fields of an `SlaTable`, and its rows for the other arrays."""
        by = text_key(self.rules.by or "")
        when = [(text_key(name), match_key(e)) for name, own in self._when.items() for e in own]
        times = [(match_key(value), each) for value, each in self._allowed_by.items() if by]
        rows = [self.calendar.hours, np.array(when, _CONDITION), np.array(times, _ALLOWANCE)]
        keys, rules = (self.key, self.activities_key, self.attributes_key), self.rules
        return (
            *keys,
            self._allowed,
            by,
            rules.threshold,
            bool(rules.start),
            bool(rules.stop),
        ), rows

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
        self.table = self._tabulate()

    def _tabulate(self) -> SlaTable:
        clocks = self._case, *self.targets
        steps = named_steps([self.ends, *(names for each in clocks for names in each.roles)])
        events = [[(step, step in self.ends), (step, True)] for step in steps.tolist()]
        transitions = [
            [[[each.next_phase(phase, *e) for e in kind] for kind in events] for phase in Phase]
            for each in clocks
        ]
        fields, rows = zip(*(each.as_arrays() for each in self.targets), strict=True)
        sizes = np.array([list(map(len, own)) for own in rows])
        ranges = np.dstack([sizes.cumsum(axis=0) - sizes, sizes.cumsum(axis=0)])
        targets = [(*own, *each.ravel()) for own, each in zip(fields, ranges, strict=True)]
        hours, conditions, allowances = (
            np.concatenate(each).view(each[0].dtype) for each in zip(*rows, strict=True)
        )
        arrays = np.array(targets, _TARGET), hours, conditions, allowances
        return SlaTable(self.key, *arrays, steps, np.array(transitions, np.int8))


@inlined
def next_phases(sla: SlaTable, phases: int, step: np.uint64, is_flagged_as_end: bool) -> int:
    """The packed phases after an event."""
    kind, flag, before = kind_of(sla.steps, step), int(is_flagged_as_end), phase_at(phases, CASE)
    after = int(sla.transitions[0, before, kind, flag])
    if after == before == Phase.STOPPED:  # what follows the end is bookkeeping
        return phases
    for index in range(len(sla.targets)):
        phase = int(sla.transitions[index + 1, phase_at(phases, index), kind, flag])
        after |= phase << PHASE_BITS * (index + 1)
    return after


@inlined
def phase_at(phases: int, index: int) -> int:
    """The `Phase` of the target with this index, or of the `CASE` itself."""
    return phases >> PHASE_BITS * (index + 1) & 2**PHASE_BITS - 1
