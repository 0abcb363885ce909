"""Applies an event to its case under the user's rules. Training and serving both come this way."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from forecase.config.settings import Rules
from forecase.events.event import Event, as_text
from forecase.models.case.hashing import StepNames, step_key
from forecase.models.case.state import Case
from forecase.models.sla.targets import Sla

MAX_ATTRIBUTE_CHARACTERS = 128


class CaseUpdater:
    def __init__(self, rules: Rules, attributes: Iterable[str] = ()) -> None:
        self.sla = Sla(rules)
        # Attributes that nothing uses are never stored.
        self.kept = tuple(dict.fromkeys([*rules.attributes, *attributes]))
        self._ends, self._reopens = StepNames(rules.end_activity), StepNames(rules.reopen_activity)
        self._has_named_steps = bool(self._ends or self._reopens)
        self._drops_resources = rules.no_resources

    def apply(self, case: Case, event: Event) -> bool:
        """Update the case. Returns whether the event is now its last one, and not a late one."""
        if self._drops_resources:
            event = replace(event, resource="")
        if self.sla.has_pauses:
            self.sla.note_pause(case, event)
        is_last = case.add(event)
        if event.end or self._has_named_steps:
            step = step_key(event.activity, event.lifecycle)
            if event.end or step in self._ends:
                self._end(case, event.time)
            elif step in self._reopens:
                self._reopen(case, event.time)
        if self.kept:
            self._keep_attributes(case, event, is_last)
        return is_last

    @staticmethod
    def _end(case: Case, time: float) -> None:
        if case.reopened_at is None or time >= case.reopened_at:
            case.ended_at = time if case.ended_at is None else min(time, case.ended_at)

    @staticmethod
    def _reopen(case: Case, time: float) -> None:
        case.reopened_at = time if case.reopened_at is None else max(time, case.reopened_at)
        if case.ended_at is not None and time >= case.ended_at:
            case.ended_at = None

    def _keep_attributes(self, case: Case, event: Event, is_last: bool) -> None:
        offered = {"resource": event.resource, **(event.attributes or {})}
        sent = {
            name: as_text(value)[:MAX_ATTRIBUTE_CHARACTERS]
            for name in self.kept
            if (value := offered.get(name)) not in (None, "")
        }
        if sent:
            known = case.attributes or {}
            case.attributes = known | sent if is_last else sent | known


def without_repeats(events: Iterable[Event]) -> Iterator[Event]:
    """Those events that a worker would answer."""
    cases: defaultdict[str, Case] = defaultdict(Case)
    for event in events:
        if not cases[event.case_id].is_repeat(event):
            cases[event.case_id].add(event)
            yield event
