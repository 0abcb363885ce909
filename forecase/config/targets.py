"""SLA targets as the user wrote them: `[target.NAME]` in forecase.toml, or `--target`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Any, NamedTuple

from forecase.config.parsers import duration_text, pair, probability, value_and_duration
from forecase.errors import ForecaseError, did_you_mean

DEFAULT_TARGET = "default"
DEFAULT_THRESHOLD = 0.7
MAX_NAMED_TARGETS = 8
MAX_ATTRIBUTES = 100
ROLES = ("start", "stop", "reopen", "pause", "resume", "cancel")


class CalendarRules(NamedTuple):
    """The arguments of a business calendar."""

    working_hours: tuple[str, ...] = ()
    sla_timezone: str = "UTC"
    holidays: str | None = None
    day_off: tuple[str, ...] = ()


@dataclass(frozen=True)
class TargetRules:
    """One promise about a case. With no `start` or `stop`, those of the case itself count."""

    name: str = DEFAULT_TARGET
    start: tuple[str, ...] = ()
    stop: tuple[str, ...] = ()
    reopen: tuple[str, ...] = ()
    pause: tuple[str, ...] = ()
    resume: tuple[str, ...] = ()
    cancel: tuple[str, ...] = ()
    when: tuple[str, ...] = ()  # each is ATTRIBUTE=VALUE
    allowed: str | None = None
    by: str | None = None
    allowed_by: tuple[str, ...] = ()  # each is VALUE=DURATION
    threshold: float = DEFAULT_THRESHOLD
    calendar: CalendarRules = CalendarRules()

    @property
    def attributes(self) -> tuple[str, ...]:
        """Those that decide whether it applies, and the time allowed."""
        names = (self.by, *(each.partition("=")[0] for each in self.when))
        return tuple(dict.fromkeys(filter(None, names)))

    def setting(self, key: str) -> str:
        """What the user calls one of these fields, for a message."""
        if self.name != DEFAULT_TARGET:
            return f"target.{self.name}.{key}"
        return {"by": "--sla-by", "allowed_by": "--sla"}.get(key, f"--{key}-activity")


_KEYS = [*(each.name for each in fields(TargetRules)[1:-1]), *CalendarRules._fields]
_PARSERS: dict[str, Callable[[str], Any]] = {
    "when": pair,
    "allowed": duration_text,
    "allowed_by": value_and_duration,
    "threshold": probability,
}
_TABLES = ("when", "allowed_by")
_SINGLE = ("allowed", "by", "threshold", "sla_timezone", "holidays")
# Any other two roles of one activity contradict each other.
_COMPATIBLE = {frozenset(each) for each in combinations(("start", "reopen", "resume"), 2)} | {
    frozenset(("pause", each)) for each in ("start", "reopen")
}


def read_targets(entries: Iterable[str], default: TargetRules) -> list[TargetRules]:
    """From entries such as `response.stop=Triage`, with the process's rules where they are silent.

    >>> (each,) = read_targets(["fix.by=tier", "fix.allowed_by.gold=4h"], TargetRules())
    >>> each.name, each.by, each.allowed_by
    ('fix', 'tier', ('gold=4h',))
    """
    given: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        if not (parts := re.fullmatch(r"([\w-]{1,64})\.([\w-]+)([.=])(.*)", entry, re.A | re.S)):
            raise ForecaseError(
                f"The target {entry.removesuffix('=')!r} cannot be read. Write a table "
                "[target.NAME] with its keys, or --target NAME.KEY=VALUE, where NAME has only "
                "letters, digits, '_' and '-'."
            )
        name, key, sign, value = parts.groups()
        key = "sla_timezone" if key == "timezone" else key.replace("-", "_")
        if key not in _KEYS:
            advice = did_you_mean(key, _KEYS) or f"Its keys are {', '.join(_KEYS)}."
            raise ForecaseError(f"target.{name} has an unknown key, {key}. {advice}")
        if value and (sign == ".") != (key in _TABLES):
            wanted = "a table, as in { high = ... }" if key in _TABLES else "no table"
            raise ForecaseError(f"target.{name}.{key} takes {wanted}.")
        given[name][key].append(value)
    if DEFAULT_TARGET in given:
        raise ForecaseError(
            "The target named default is described by --deadline, --sla and the like. "
            "Give [target.default] another name."
        )
    if len(given) > MAX_NAMED_TARGETS:
        raise ForecaseError(f"There are {len(given)} targets. Name {MAX_NAMED_TARGETS} or fewer.")
    return [_checked(_target(name, given[name], default)) for name in sorted(given)]


def _target(name: str, texts: dict[str, list[str]], default: TargetRules) -> TargetRules:
    values: dict[str, Any] = {}
    for key, written in texts.items():
        try:
            parsed = tuple(_PARSERS.get(key, str)(each) for each in written if each)
        except ValueError as error:
            raise ForecaseError(f"Invalid value for target.{name}.{key}: {error}.") from None
        if key in _SINGLE and len(parsed) > 1:
            raise ForecaseError(f"target.{name}.{key} takes one value, and has {len(parsed)}.")
        values[key] = next(iter(parsed), None) if key in _SINGLE else parsed
    own = {key: values.pop(key) for key in CalendarRules._fields if key in values}
    own["sla_timezone"] = own.get("sla_timezone") or default.calendar.sla_timezone
    values["threshold"] = values.get("threshold") or default.threshold
    target = TargetRules(name, **values, calendar=default.calendar._replace(**own))
    # One that ends with the case also goes on with it.
    return target if target.stop or "reopen" in values else replace(target, reopen=default.reopen)


def _checked(target: TargetRules) -> TargetRules:
    where = f"target.{target.name}"
    if not (target.allowed or target.allowed_by):
        raise ForecaseError(f'{where} allows no time. Give it one, as in allowed = "4h".')
    if bool(target.by) != bool(target.allowed_by):
        raise ForecaseError(f"Give {where} both by and allowed_by, or neither.")
    if target.resume and not target.pause:
        raise ForecaseError(f"{where} has a resume but no pause. Add one, or remove the other.")
    for roles in combinations(ROLES, 2):
        shared = set.intersection(*(set(getattr(target, role)) for role in roles))
        if shared and frozenset(roles) not in _COMPATIBLE:
            raise ForecaseError(
                f"{where} has {min(shared)!r} under both {' and '.join(roles)}. Choose one."
            )
    return target
