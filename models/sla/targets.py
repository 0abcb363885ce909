"""The deadline that the user's rules give a case: by attribute, in working time, less pauses."""

from bisect import bisect_right

from forecase.config.settings import Rules
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.case.hashing import StepNames, step_key
from forecase.models.case.state import RECENT, Case
from forecase.models.sla.business_calendar import Calendar
from forecase.times import parse_duration


class Sla:
    def __init__(self, rules: Rules) -> None:
        if bool(rules.sla) != bool(rules.sla_by):
            raise ForecaseError("Give --sla-by and --sla together: --sla-by priority --sla high=4h")
        self._calendar = Calendar(
            rules.working_hours, rules.sla_timezone or "UTC", rules.holidays, rules.day_off
        )
        self._by = rules.sla_by or ""
        pairs = (each.rpartition("=") for each in rules.sla)
        self._allowed = {value: self._working_seconds(text) for value, _, text in pairs}
        self._default = self._working_seconds(rules.deadline) if rules.deadline else None
        self.pauses = StepNames(rules.pause_activity)
        self.has_pauses = bool(self.pauses)

    def _working_seconds(self, text: str) -> float:
        return parse_duration(text, self._calendar.day_seconds, self._calendar.week_seconds)

    def deadline(self, case: Case, as_of: float) -> float | None:
        """For a paused case, the deadline that it would have if it went on at `as_of`."""
        allowed = self._default
        if self._allowed and case.attributes:
            allowed = self._allowed.get(case.attributes.get(self._by, ""), allowed)
        if allowed is None:
            return None
        paused = case.paused_for
        if self.has_pauses and case.step in self.pauses:
            paused += self._calendar.between(case.time, as_of)
        return self._calendar.after(case.start, allowed + paused)

    def note_pause(self, case: Case, event: Event) -> None:
        """Call before the event is added. A pause lasts from its activity to the next other one."""
        if not case.position or case.ended_at is not None:
            return
        if event.time >= case.time:
            if case.step in self.pauses:
                case.paused_for += self._calendar.between(case.time, event.time)
            return
        # A late event decides anew whether the stretch up to the next one was a pause.
        times, steps, _ = zip(*RECENT.iter_unpack(case.recent), strict=True)
        place = bisect_right(times, event.time)
        if place or event.time < case.start:
            was_paused = place > 0 and steps[place - 1] in self.pauses
            is_paused = step_key(event.activity, event.lifecycle) in self.pauses
            until = times[place] if place else case.start
            case.paused_for += (is_paused - was_paused) * self._calendar.between(event.time, until)
