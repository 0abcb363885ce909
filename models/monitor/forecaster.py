"""Turns a model's forecast into remaining times and each target's risk, under the present rules.

A model predicts the working time left on the clocks that it was trained on. Times allowed,
thresholds and calendars are applied here, and so change with no retraining.
"""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecase.config.settings import Rules
from forecase.config.targets import ROLES
from forecase.errors import ForecaseError
from forecase.models.case.hashing import StepNames
from forecase.models.case.outcomes import UNDECIDED, Outcomes
from forecase.models.case.table import CaseTable
from forecase.models.distribution import END, Flags, Floats, Forecast, Integers, TimeLeft
from forecase.models.features.vocabulary import FIRST_KNOWN
from forecase.models.markov import MarkovEstimate
from forecase.models.model import Model
from forecase.models.monitor.paths import PathFinder
from forecase.models.sla.business_calendar import Calendar
from forecase.models.sla.clock import BY_SLA
from forecase.models.sla.status import Readings
from forecase.models.sla.targets import Phase, Sla, Target

logger = logging.getLogger(__name__)

PUBLISHED_LEVELS = np.array([0.1, 0.5, 0.9])
# A step that ended this share of its cases in training is an end, whether or not it is named.
USUALLY_ENDS = 0.9
# Enough to single out a case or two on which the model fails, in a full batch.
MAX_MODEL_TRIES = 48


class Estimates(NamedTuple):
    """A batch's next steps, durations and risks."""

    next_steps: Floats  # [cases, steps]
    gap: Floats  # [cases, PUBLISHED_LEVELS] seconds
    remaining: Floats  # likewise
    risk: Floats  # [cases, targets]
    is_baseline: Flags
    outcomes: Floats  # [cases, named outcomes]


@dataclass(frozen=True)
class _Source:
    """Where a remaining time comes from, and the calendar in which it is counted."""

    clock: int | None = None  # one of the model's own
    markov: MarkovEstimate | None = None  # with neither, it is the case's plain remaining time
    calendar: Calendar = Calendar()  # noqa: RUF009  (it never changes)

    def time_left(self, forecast: Forecast, is_paused: Flags) -> TimeLeft:
        if self.markov is not None:
            return self.markov.time_left(forecast, is_paused)
        return TimeLeft(forecast.remaining) if self.clock is None else forecast.clocks[self.clock]


class Forecaster:
    """Refuses rules that the model cannot serve. `advice` says where training again would help."""

    def __init__(self, model: Model, rules: Rules, sla: Sla, baseline: bool) -> None:
        self._baseline, self._has_failed = baseline, False
        self._model, self._sla, self.advice = model, sla, list[str]()
        vocabulary, trained = model.encoder.vocabulary, model.card.recipe.rules
        names = [
            name for each in sla.targets for role in ROLES for name in getattr(each.rules, role)
        ]
        self._steps = vocabulary.keys_as_named([*names, *rules.end_activity, *trained.end_activity])
        was_end, is_end = self._among(StepNames(trained.end_activity)), self._among(sla.ends)
        if (dropped := was_end & ~is_end).any():
            name = vocabulary.names[dropped.argmax()]
            raise ForecaseError(
                f"Model {model.card.version} was trained with {name!r} as an end, and knows "
                "nothing of what follows it. Keep it in --end-activity, or train again."
            )
        self._trained_ends = was_end | (model.lookup.next_steps[:, END] >= USUALLY_ENDS)
        self._trained_ends[:FIRST_KNOWN] = True, False
        self._ends = self._trained_ends | is_end
        self._until_end = self._table(sla.until_end, self._ends)
        self._plain = _Source()
        if (self._ends != self._trained_ends).any():
            self._plain = _Source(markov=MarkovEstimate(model.lookup, self._until_end))
        self._end = self._plain
        if self._plain.markov is None and (clock := model.encoder.encoding.end_clock) is not None:
            self._end = self._trained(clock, sla.until_end)
        # For each target: the networks' source, and the lookup table's.
        self._sources = [self._choose(each) for each in sla.targets]

        self._outcomes = Outcomes(model.card.recipe.outcomes)

        # The networks learn nothing of an end that is named: the case is simply over.
        flagged = model.lookup.next_steps[:, END] * model.card.ends_are_named
        self.paths = PathFinder(model, np.where(was_end | is_end, 1, flagged), self._end.calendar)

    def estimate(
        self, cases: CaseTable, steps: Integers, as_of: Floats, clocks: Readings
    ) -> Estimates:
        """Where the model fails, halve the batch, so that only cases at fault get a baseline."""
        if self._baseline:
            return self._estimate(cases, steps, as_of, clocks, baseline=True)
        parts, left, tries = [], [(0, len(cases))], 0
        while left:
            start, stop = left.pop()
            rows, tries = slice(start, stop), tries + 1
            given = cases[rows], steps[rows], as_of[rows], clocks.of_rows(rows)
            try:
                parts.append(self._estimate(*given, baseline=tries > MAX_MODEL_TRIES))
                continue
            except Exception as error:
                if tries > MAX_MODEL_TRIES:
                    raise
                if not self._has_failed:
                    logger.error("The model failed, so some predictions are baselines: %r", error)
                    self._has_failed = True
            if stop - start == 1:
                parts.append(self._estimate(*given, baseline=True))
            else:
                left += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
        return Estimates(*map(np.concatenate, zip(*parts, strict=True))) if tries > 1 else parts[0]

    def _estimate(
        self,
        cases: CaseTable,
        steps: Integers,
        as_of: Floats,
        clocks: Readings,
        baseline: bool,
    ) -> Estimates:
        """A case that has ended needs no model: it ends here, in no time."""
        model, running = self._model, np.flatnonzero(clocks.is_running)
        next_steps = np.zeros((len(cases), model.encoder.vocabulary.size))
        next_steps[:, END] = 1
        gap, remaining = np.zeros((2, len(cases), len(PUBLISHED_LEVELS)))
        chance = np.zeros(clocks.phase.shape)
        outcomes = np.zeros((len(cases), len(self._outcomes.names)))
        if len(asked := cases[running]):
            now = as_of[running]
            if baseline:
                forecast = model.lookup.forecast(steps[running])
            else:
                forecast = model.forecast(asked, now - asked.column("time"))
            next_steps[running] = forecast.next_steps
            gap[running] = forecast.quantiles(forecast.gap, PUBLISHED_LEVELS)
            own = clocks if len(asked) == len(cases) else clocks.of_rows(running)
            remaining[running], chance[running] = self._ahead(forecast, now, own, baseline)
            if self._outcomes.names:
                ahead = model.lookup_outcomes[steps[running]] if baseline else forecast.outcomes
                assert ahead is not None
                outcomes[running] = ahead[:, :-1] * (1 - next_steps[running, END, None])
        if self._outcomes.names:
            decided = self._outcomes.of_cases(cases)[:, None]
            # Rounded down, so that they never add up to more than 1.
            chances = np.floor(outcomes.clip(0, 1) * 1e4) / 1e4
            outcomes = np.where(
                decided == UNDECIDED, chances, decided == np.arange(outcomes.shape[1])
            )
        # The networks are trained apart, but no case ends before its next event.
        gap, remaining = np.minimum(gap, remaining).round(), remaining.round()
        risk = clocks.risk(chance)
        return Estimates(next_steps, gap, remaining, risk, clocks.is_running & baseline, outcomes)

    def _ahead(
        self, forecast: Forecast, now: Floats, clocks: Readings, baseline: bool
    ) -> tuple[Floats, Floats]:
        """Each case's remaining time, and the chance that each of its targets is missed."""
        end = self._plain if baseline else self._end
        until_end = end.time_left(forecast, np.zeros(len(now), bool))
        remaining = forecast.quantiles(until_end.durations, PUBLISHED_LEVELS)
        if not end.calendar.is_continuous:
            # Less than a working second is no time: that case need not wait for the next opening.
            worked = np.where(remaining < 1, 0, remaining)
            remaining = end.calendar.after_many(now[:, None], worked) - now[:, None]

        chance = np.zeros(clocks.phase.shape)
        for index, sources in enumerate(self._sources):
            source, deadline = sources[baseline], clocks.deadline[:, index]
            is_agreed = clocks.source[:, index] == BY_SLA
            if not index and not is_agreed.all():
                left = end.calendar.between_many(now, deadline)
                chance[:, 0] = until_end.chance_of_stopping_after(left)
            if is_agreed.any():
                is_paused = clocks.phase[:, index] == Phase.PAUSED
                time_left = until_end if source is end else source.time_left(forecast, is_paused)
                left = source.calendar.between_many(now, np.where(is_agreed, deadline, now))
                missed = time_left.chance_of_stopping_after(np.maximum(left, 1))
                chance[is_agreed, index] = missed[is_agreed]
        return remaining, chance * (1 - forecast.next_steps[:, END, None])

    def _choose(self, target: Target) -> tuple[_Source, _Source]:
        table, version = self._table(target, self._ends), self._model.card.version
        markov = _Source(markov=MarkovEstimate(self._model.lookup, table))
        ends_with_case = (table[Phase.RUNNING] == self._until_end[Phase.RUNNING]).all()
        baseline = self._plain if ends_with_case else markov
        codes = self._model.encoder.encoding.clocks
        alike = [
            index
            for index, code in enumerate(codes)
            if code.target.when == target.rules.when
            and _runs_alike(self._table(Target(code.target), self._trained_ends), table)
        ]
        if alike:
            wanted = target.rules.calendar.working_hours, target.rules.reopen, target.rules.start

            def differences(index: int) -> int:
                own = codes[index].target
                return sum(map(tuple.__ne__, (own.calendar[0], own.reopen, own.start), wanted))

            if differences(best := min(alike, key=differences)):
                self._advise(target, "other working hours, or another start or reopening")
            return self._trained(best, target), baseline
        if ends_with_case and self._plain.markov is None:
            if target.rules.calendar.working_hours or target.rules.reopen:
                self._advise(target, "no working hours or reopening")
            return self._end, baseline
        if target.rules.stop and not (table[Phase.RUNNING] == Phase.STOPPED).any():
            raise ForecaseError(
                f"Model {version} never saw {target.rules.stop[0]!r} before a case's end, so it "
                f"cannot predict the target {target.name}. Check the spelling, or train again."
            )
        self._advise(target, "other activities, so a lookup table estimates most of the time left")
        return baseline, baseline

    def _advise(self, target: Target, difference: str) -> None:
        if target.rules.allowed or target.rules.by or self._plain.markov:
            self.advice.append(
                f"For the target {target.name}, model {self._model.card.version} was trained with "
                f"{difference}. For the best risks, train again."
            )

    def _trained(self, clock: int, target: Target) -> _Source:
        """People keep the hours that the model learned, but rest on the days now named."""
        calendar = self._model.encoder.encoding.clocks[clock].target.calendar
        if calendar.working_hours:
            present = target.rules.calendar
            calendar = calendar._replace(holidays=present.holidays, day_off=present.day_off)
        return _Source(clock, calendar=Calendar(*calendar))

    def _among(self, names: StepNames) -> Flags:
        return np.array([step in names for step in self._steps])

    def _table(self, target: Target, ends: Flags) -> Integers:
        """[phases, steps]: the phase that each step leads to."""
        steps = list(zip(self._steps, ends.tolist(), strict=True))
        return np.array([[target.next_phase(phase, *each) for each in steps] for phase in Phase])


def _runs_alike(one: Integers, other: Integers) -> bool:
    """Whether two targets that are running would pause, go on and stop at the same steps."""
    can_pause = (one[Phase.RUNNING] == Phase.PAUSED).any()
    phases = [Phase.RUNNING, Phase.PAUSED][: 1 + can_pause]
    return bool((one[phases] == other[phases]).all())
