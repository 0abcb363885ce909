"""Applies an event to its case under the user's rules. Training and serving both come this way."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from forecase.config.settings import Rules
from forecase.events.event import Event, as_text
from forecase.models.case.hashing import step_key
from forecase.models.case.moves import START, Move, delayed_moves
from forecase.models.case.outcomes import Outcomes
from forecase.models.case.state import (
    MAX_ATTRIBUTE_CHARACTERS,
    RECENT_DTYPE,
    STANDING,
    TOTAL_DTYPE,
    Case,
)
from forecase.models.case.timeline import (
    DEADLINE,
    END,
    Entry,
    insert_late,
    known_events,
    note_value,
    value_at,
)
from forecase.models.sla.clock import clocks_of, new_clock, update_clocks
from forecase.models.sla.milestones import add_milestone, replay_milestones
from forecase.models.sla.rule_change import adopt_rules
from forecase.models.sla.targets import Sla, comparable


class CaseUpdater:
    """Updates a case's prefix, attributes and SLA clocks, for events in any order."""

    def __init__(
        self, rules: Rules, attributes: Iterable[str] = (), outcomes: Iterable[str] = ()
    ) -> None:
        self.sla = sla = Sla(rules)
        # Attributes that nothing uses are never stored.
        self.kept = tuple(dict.fromkeys([*rules.attributes, *attributes]))
        self.outcomes = Outcomes(outcomes)
        self._drops_resources = rules.no_resources
        self._new_clocks = [new_clock(each) for each in sla.targets]
        self._new_standings = b"".join(STANDING.pack(t.key, 0, 0, 0, 0) for t in sla.targets)

    def apply(self, case: Case, event: Event) -> bool:
        """Returns whether the event is now the case's last one, and not a late one."""
        sla, is_first = self.sla, not case.position
        if self._drops_resources:
            event = replace(event, resource="")
        if is_first:
            case.rules_key, case.standings = sla.key, self._new_standings
        elif case.rules_key != sla.key:
            adopt_rules(sla, case)
        if self.outcomes.names:
            self.outcomes.note(case, event.time, step_key(event.activity, event.lifecycle))
        if event.time < case.time and not is_first:
            self._apply_late(case, event)
            return False

        has_new_terms = event.deadline is not None and event.deadline != case.sent_deadline
        if has_new_terms:
            note_value(case, DEADLINE, repr(event.deadline), case.position + 1)
        case.add(event)
        if event.end:
            note_value(case, END, "", case.position)
        if self.kept and (sent := self._note_attributes(case, event, case.position)):
            known = case.attributes or {}
            if not sent.items() <= known.items():
                case.attributes, has_new_terms = known | sent, has_new_terms or bool(sla.attributes)
        phases = sla.next_phases(case.phases, case.step, event.end)
        if phases != case.phases:
            add_milestone(sla, case, (case.time, case.step, case.position), phases)
        elif not has_new_terms:
            return True
        clocks = self._new_clocks if is_first else clocks_of(case)
        update_clocks(sla, case, clocks, frozen_until=math.inf, by_past_values=False)
        return True

    def apply_with_moves(self, case: Case, event: Event, moves: list[Move]) -> bool:
        """`apply`, which also notes the event's moves. What follows a case's end makes none."""
        step, time, attributes, ended_at = case.step, case.time, case.attributes, case.ended_at
        if event.time < time and case.position:
            moves += delayed_moves(case, event)
        if not self.apply(case, event):
            return False
        if case.position == 1:
            moves.append((START, case.time, case.step, case.time, case.attributes, 1))
        elif ended_at is None or case.ended_at is None:
            moves.append((step, time, case.step, case.time, attributes, 1))
        return True

    def rerun_clocks(self, case: Case, exported: Sequence[Event], later: list[Entry]) -> None:
        """From an export with the case's first events, and the `later` ones that its state had."""
        whole = Case()
        for event in exported:
            self.apply(whole, event)
        streamed, case.sent = case.sent or {}, whole.sent
        for key, positions in streamed.items():
            name, _, value = key.partition("=")
            for position in (each for each in positions if each > whole.position):
                note_value(case, name, value, position)
        case.attributes = ((whole.attributes or {}) | (case.attributes or {})) or None
        case.milestones, case.carried = whole.milestones, whole.carried
        replay_milestones(self.sla, case, known_events(whole) + later)
        update_clocks(self.sla, case, clocks_of(whole), math.inf, by_past_values=True)

    def pull_back(self, case: Case, latest: float) -> None:
        """Date its events no later than this."""
        recent = np.frombuffer(case.recent, RECENT_DTYPE).copy()
        totals = np.frombuffer(case.totals, TOTAL_DTYPE).copy()
        events = [each._replace(time=min(each.time, latest)) for each in known_events(case)]
        for records in (recent, totals):
            records["time"] = records["time"].clip(max=latest)
        case.recent, case.totals = recent.tobytes(), totals.tobytes()
        case.start, case.sent_deadline_at = (
            min(case.start, latest),
            min(case.sent_deadline_at, latest),
        )
        case.time = case.scored_at = case.as_of = latest
        case.milestones, case.carried, case.last_pending, case.sampled_pending = b"", None, b"", b""
        replay_milestones(self.sla, case, events)
        update_clocks(self.sla, case, self._new_clocks, -math.inf, by_past_values=True)

    def _apply_late(self, case: Case, event: Event) -> None:
        events = known_events(case)
        position = insert_late(case, events, event.time, step_key(event.activity, event.lifecycle))
        case.add(event)
        if event.end:
            note_value(case, END, "", position)
        if event.deadline is not None:
            note_value(case, DEADLINE, repr(event.deadline), position)
        if sent := self._note_attributes(case, event, position):
            case.attributes = known = sent | (case.attributes or {})
            for name in sent.keys() & self.sla.attributes:
                known[name] = value_at(case, name, case.position)
        replay_milestones(self.sla, case, events)
        update_clocks(self.sla, case, clocks_of(case), event.time, by_past_values=True)

    def _note_attributes(self, case: Case, event: Event, position: int) -> dict[str, str]:
        """Returns the event's values of the attributes that are kept."""
        offered = {"resource": event.resource, **(event.attributes or {})}
        sent = {
            name: text
            for name in self.kept
            if (value := offered.get(name)) is not None
            and comparable(text := as_text(value)[:MAX_ATTRIBUTE_CHARACTERS])
        }
        for name in self.sla.attributes:
            if name in sent:
                note_value(case, name, sent[name], position)
        return sent


def without_repeats(events: Iterable[Event]) -> Iterator[Event]:
    """Those events that a worker would answer."""
    cases: defaultdict[str, Case] = defaultdict(Case)
    for event in events:
        if not cases[event.case_id].is_repeat(event):
            cases[event.case_id].add(event)
            yield event
