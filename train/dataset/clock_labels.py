"""Labels for the SLA clocks: the working time until each one's final stop, censored if open."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecase.config.targets import DEFAULT_THRESHOLD, TargetRules
from forecase.events.event import LATEST
from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.features.encoder import Encoding
from forecase.models.sla.status import time_used
from forecase.models.sla.targets import CASE, Phase, Sla
from forecase.train.dataset.prefixes import Prefixes

MIN_CASES = 5
# With fewer of the ends in working hours, plain time tells better when a case ends.
ENDS_IN_HOURS = 0.8


class TimeLeftLabels(NamedTuple):
    """One an example."""

    seconds: Floats  # at least this, where it is not `observed`
    observed: Flags
    cause: Flags | Integers  # which of some competing risks: for a clock, whether it was cancelled
    horizon: Floats  # the most that the log could have shown
    is_open: Flags  # where it is not, there is nothing to learn


@dataclass(frozen=True)
class ClockLabeller:
    """For the clocks that differ from a case's plain remaining time."""

    sla: Sla
    indices: list[int]  # of their targets, or CASE for the time until the case's end
    end_clock: int | None  # a place among those

    @classmethod
    def choose(cls, sla: Sla, prefixes: Prefixes) -> "ClockLabeller":
        ends, calendar = prefixes.time[prefixes.is_last], sla.until_end.calendar
        in_hours = calendar.between_many(ends - 1, ends + 1) > 0
        has_end_clock = not calendar.is_continuous and in_hours.mean() >= ENDS_IN_HOURS
        chosen = {_what_is_learned(sla.until_end.rules): CASE} if has_end_clock else {}
        for index, target in enumerate(sla.targets):
            rules = _what_is_learned(target.rules)
            is_plain = target.calendar.is_continuous and rules == TargetRules(
                calendar=rules.calendar
            )
            cases = np.unique(prefixes.case[_is_open(prefixes, index) & ~prefixes.is_last])
            if len(cases) >= MIN_CASES and not is_plain:
                chosen.setdefault(rules, index)
        return cls(sla, list(chosen.values()), 0 if has_end_clock else None)

    @classmethod
    def of_encoding(cls, sla: Sla, encoding: Encoding) -> "ClockLabeller":
        """The one with which a model was trained, given the rules of that time."""
        learned = [_what_is_learned(each.rules) for each in sla.targets]
        indices = [
            CASE if at == encoding.end_clock else learned.index(each.target)
            for at, each in enumerate(encoding.clocks)
        ]
        return cls(sla, indices, encoding.end_clock)

    @property
    def targets(self) -> list[TargetRules]:
        own = (self.sla.until_end if at == CASE else self.sla.targets[at] for at in self.indices)
        return [_what_is_learned(each.rules) for each in own]

    def label(
        self, prefixes: Prefixes, rows: Integers, silence: Floats, over: Flags, log_ends: float
    ) -> list[TimeLeftLabels]:
        """`over` says whether each row's run is taken to have ended."""
        if not self.indices:
            return []
        now = prefixes.time[rows] + silence
        until = prefixes.observed_until(min(log_ends, LATEST))[rows]
        final = rows + prefixes.to_final[rows]
        # A case that was reopened may be open again, though this run of it is over.
        case_is_over = over & (prefixes.ended[final] | (final == prefixes.last_rows[rows]))
        last_seen = np.where(case_is_over, prefixes.time[final], until)
        used = time_used(self.sla, prefixes.clocks[rows], now)
        used_in_all = time_used(self.sla, prefixes.clocks[final], last_seen)

        def of_clock(index: int) -> TimeLeftLabels:
            target = self.sla.until_end if index == CASE else self.sla.targets[index]
            horizon = target.calendar.between_many(now, until)
            if index == CASE:
                until_end = target.calendar.between_many(now, prefixes.run_ends[rows])
                everywhere = np.ones(len(rows), bool)
                seconds = np.where(over, until_end, horizon)
                return TimeLeftLabels(seconds, over, ~everywhere, horizon, everywhere)
            phase = prefixes.clocks["phase"][final, index]
            seconds, is_final = (used_in_all - used)[:, index], phase >= Phase.STOPPED
            observed = is_final | case_is_over
            is_cancelled = np.where(is_final, phase == Phase.CANCELLED, bool(target.rules.stop))
            horizon = np.where(observed, horizon, seconds)
            is_open = _is_open(prefixes, index, rows)
            return TimeLeftLabels(seconds, observed, is_cancelled, horizon, is_open)

        return list(map(of_clock, self.indices))


def _what_is_learned(target: TargetRules) -> TargetRules:
    """Without what may change at any time: its name, the times allowed and the threshold."""
    free = {"allowed": None, "by": None, "allowed_by": (), "threshold": DEFAULT_THRESHOLD}
    return replace(target, name=TargetRules.name, **free)  # type: ignore[arg-type]


def _is_open(prefixes: Prefixes, index: int, rows: Integers | slice = slice(None)) -> Flags:
    applies, phase = (prefixes.clocks[name][rows, index] for name in ("applies", "phase"))
    return applies & (phase != Phase.WAITING) & (phase < Phase.STOPPED)
