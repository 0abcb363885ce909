"""Applies events to their cases under the user's rules. Training and serving both come this way."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, islice
from typing import NamedTuple

import numpy as np

from forecase.compiled import Bytes, Record, Records, compiled, inlined
from forecase.config.settings import Rules
from forecase.config.targets import MAX_ATTRIBUTES
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.models.case.event_columns import EventColumns, event_columns
from forecase.models.case.layout import CASE
from forecase.models.case.moves import START, MoveBuffer, Moves, add_delayed_moves, add_move
from forecase.models.case.outcomes import Outcomes, OutcomeTable, note_outcome
from forecase.models.case.packing import pack
from forecase.models.case.prefix import add_event, find_attribute, is_repeat, set_attribute
from forecase.models.case.state import Case, Cases
from forecase.models.case.table import CaseRecords, CaseTable
from forecase.models.case.timeline import (
    DEADLINE,
    insert_late,
    list_known_events,
    note_at,
    note_value,
    set_entry,
)
from forecase.models.distribution import Flags, Integers
from forecase.models.sla.clock import reset_clocks, start_standings, update_clocks
from forecase.models.sla.milestones import pass_event, replay_milestones
from forecase.models.sla.targets import Sla, SlaTable

EVENTS_A_BATCH = 4_096


class UpdateRules(NamedTuple):
    """All that an update depends on, for compiled code."""

    sla: SlaTable
    outcomes: OutcomeTable
    is_noted: Flags  # for each attribute that is kept: whether a clock depends on it


class Applied(NamedTuple):
    """What came of some events."""

    is_new: Flags  # for each: it is no repeat
    is_before_end: Flags  # for each: it is new, and its case was running before it or is after it
    states: CaseTable  # after each of those
    moves: Moves


class CaseUpdater:
    """Updates cases' prefixes, attributes and SLA clocks, for events in any order."""

    def __init__(
        self, rules: Rules, attributes: Iterable[str] = (), outcomes: Iterable[str] = ()
    ) -> None:
        self.sla, self.outcomes, self.label_names = Sla(rules), Outcomes(outcomes), rules.label
        # Attributes that nothing uses are never stored.
        self.kept = tuple(dict.fromkeys([*rules.attributes, *attributes]))
        if len(self.kept) > MAX_ATTRIBUTES:
            raise ForecaseError(
                f"The model and the rules name {len(self.kept)} attributes, and a case keeps at "
                f"most {MAX_ATTRIBUTES}. Leave some out."
            )
        self._with_resources = not rules.no_resources
        is_noted = np.array([name in self.sla.attributes for name in self.kept], bool)
        self.rules = UpdateRules(self.sla.table, self.outcomes.table, is_noted)

    def load(
        self, events: Sequence[Event], case_ids: Sequence[str], cases: Sequence[Case]
    ) -> tuple[CaseRecords, EventColumns]:
        """The events, and some cases that include theirs, as compiled code takes them."""
        batch, rows = CaseRecords(cases), dict(zip(case_ids, count()))
        return batch, event_columns(events, rows, batch.texts, self.kept, self._with_resources)

    def apply(self, events: Sequence[Event], cases: Cases, lists: int = 0) -> Applied:
        """To cases that are new, or under these rules. The states keep their first `lists`."""
        case_ids = list_cases(events)
        own = [cases.get(each) or cases.setdefault(each, Case()) for each in case_ids]
        batch, columns = self.load(events, case_ids, own)
        moves = MoveBuffer.of(len(events), self.label_names)
        flags = np.zeros((2, len(events)), bool)
        packed = np.empty(len(events) * CASE.itemsize, np.uint8)
        bounds = np.zeros(len(events) + 1, int)
        _apply_all(
            self.rules, batch.records, columns, moves, flags[0], flags[1], lists, packed, bounds
        )
        batch.save()
        states = CaseTable(packed[: bounds[-1]].copy(), bounds[:-1][flags[1]], batch.texts)
        return Applied(flags[0], flags[1], states, moves.moves(batch.texts))

    def apply_all(self, events: Iterable[Event], cases: Cases) -> list[Moves]:
        return [applied.moves for _, applied in self.follow(events, cases)]

    def follow(
        self, events: Iterable[Event], cases: Cases, lists: int = 0
    ) -> Iterator[tuple[list[Event], Applied]]:
        """`apply`, a batch at a time."""
        stream = iter(events)
        while batch := list(islice(stream, EVENTS_A_BATCH)):
            yield batch, self.apply(batch, cases, lists)


def list_cases(events: Sequence[Event], others: Iterable[str] = ()) -> list[str]:
    return list(dict.fromkeys([*others, *[each.case_id for each in events]]))


def without_repeats(events: Iterable[Event]) -> list[Event]:
    """Those events that a worker would answer."""
    events = list(events)
    if not any(each.event_id for each in events):
        return events
    batches = CaseUpdater(Rules()).follow(events, {})
    return [each for batch, applied in batches for each in compress(batch, applied.is_new)]


@compiled
def _apply_all(
    rules: UpdateRules,
    records: Records,
    columns: EventColumns,
    moves: MoveBuffer,
    is_new: Flags,
    is_before_end: Flags,
    lists: int,
    packed: Bytes,
    bounds: Integers,
) -> None:
    for at, event in enumerate(columns.events):
        case, bounds[at + 1] = records[event.case], bounds[at]
        if not is_repeat(case, event):
            is_new[at], was_running = True, math.isnan(case.ended_at)
            apply_event(rules, case, event, columns.attributes[at], moves)
            if was_running or math.isnan(case.ended_at):
                is_before_end[at] = True
                bounds[at + 1] = pack(records, event.case, lists, packed, bounds[at])


@inlined
def apply_event(
    rules: UpdateRules, case: Record, event: Record, sent: Records, moves: MoveBuffer
) -> bool:
    """Returns whether the event is now the case's last one, and not a late one."""
    sla, is_first, has_ended = rules.sla, not case.position, not math.isnan(case.ended_at)
    note_outcome(rules.outcomes, case, event)
    if is_first:
        reset_clocks(sla, case)
        start_standings(sla, case)
    elif event.time < case.time:
        add_delayed_moves(moves, case, event)
        _apply_late(rules, case, event, sent)
        return False
    else:
        add_move(moves, case, case.step, case.time, event, 1)

    has_changed = not math.isnan(event.deadline) and event.deadline != case.sent_deadline
    add_event(case, event)
    _note_terms(rules, case, event, sent, case.position)
    for at, each in enumerate(sent):
        if each.value and set_attribute(case, each):
            has_changed |= rules.is_noted[at]
    set_entry(case.timeline[0], event, case.position)
    if pass_event(sla, case, case.timeline[0]) or has_changed:
        update_clocks(sla, case, math.inf, False)

    if is_first:
        add_move(moves, case, START, event.time, event, 1)
    elif has_ended and not math.isnan(case.ended_at):
        moves.used[0] -= 1  # what follows a case's end makes none
    return True


@inlined
def pull_back(sla: SlaTable, case: Record, latest: float) -> None:
    """Date its events no later than this."""
    known = case.timeline[: list_known_events(case)]
    for entry in known:
        entry.time = min(entry.time, latest)
    for event in case.recent[: case.recent_count]:
        event.time = min(event.time, latest)
    for total in case.totals[: case.totals_count]:
        total.time = min(total.time, latest)
    case.start, case.sent_deadline_at = min(case.start, latest), min(case.sent_deadline_at, latest)
    case.time = case.scored_at = case.as_of = latest
    case.milestones_count = case.carried_count = 0
    case.last_pending_count = case.sampled_pending_count = 0
    replay_milestones(sla, case, known)
    reset_clocks(sla, case)
    update_clocks(sla, case, -math.inf, True)


@inlined
def _apply_late(rules: UpdateRules, case: Record, event: Record, sent: Records) -> None:
    known = list_known_events(case)
    position = insert_late(case, known, event)
    add_event(case, event)
    _note_terms(rules, case, event, sent, position)
    for at, each in enumerate(sent):
        if each.value and rules.is_noted[at]:
            set_attribute(case, case.notes[note_at(case, each.name, case.position)])
        elif each.value and find_attribute(case, each.name) < 0:
            set_attribute(case, each)
    replay_milestones(rules.sla, case, case.timeline[: known + 1])
    update_clocks(rules.sla, case, event.time, True)


@inlined
def _note_terms(
    rules: UpdateRules, case: Record, event: Record, sent: Records, position: int
) -> None:
    """What the event says of the time allowed."""
    if not math.isnan(event.deadline):
        note_value(case, DEADLINE, int(np.float64(event.deadline).view(np.int64)), 0, position)
    for at, each in enumerate(sent):
        if each.value and rules.is_noted[at]:
            note_value(case, each.name, each.value, int(each.match), position)
