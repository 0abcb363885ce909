"""Takes a batch's cases through its events and timers, with a snapshot for each prediction."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from forecase.compiled import Bytes, Record, Records, compiled, inlined, record_type
from forecase.models.case.event_columns import (
    CHECK,
    IS_GONE,
    SEEDED,
    STEP,
    SYNCED_MORE,
    UNSYNCED,
    EventColumns,
)
from forecase.models.case.layout import CASE, FOR_REASONS
from forecase.models.case.moves import MoveBuffer
from forecase.models.case.packing import pack
from forecase.models.case.prefix import is_repeat
from forecase.models.case.table import CaseRecords, CaseTable
from forecase.models.case.update import UpdateRules, apply_event
from forecase.models.distribution import UNSEEN
from forecase.models.features.vocabulary import place_of
from forecase.models.monitor.snapshot import CLOSED, EVENT, SILENCE, SNAPSHOT, Snapshots
from forecase.models.monitor.timers import INSTANT, Timing, closes_at, next_check
from forecase.models.monitor.watching import begins_to_be_watched, date_by_its_record

# Enough for a worker's full batch, unless it is mostly silences.
MAX_SNAPSHOTS = 4_096
_AN_EVENT = 2  # its answer, and its case's close

_PROGRESS = record_type(
    ("events", "i8"),
    ("cases", "i8"),  # whose timers have fired, after the events
    ("snapshots", "i8"),
    ("packed_bytes", "i8"),
    ("repeats", "i8"),
    ("future_events", "i8"),
    ("unseen_activities", "i8"),
)


class _Loop(NamedTuple):
    rules: UpdateRules
    timing: Timing
    records: Records
    progress: Records  # one row
    snapshots: Records
    packed: Bytes


class EventLoop:
    """Timers fire up to `now`, and for synced cases up to `exported_until`. NaN is never."""

    def __init__(self, rules: UpdateRules, timing: Timing, batch: CaseRecords) -> None:
        self._rules, self._timing, self._batch = rules, timing, batch
        self._progress = np.zeros(1, _PROGRESS)
        self.counts = self._progress[0]

    def run(
        self,
        case_ids: Sequence[str],
        columns: EventColumns,
        moves: MoveBuffer,
        now: float = math.nan,
        exported_until: float = math.nan,
    ) -> Iterator[Snapshots]:
        """Some at a time. The caller may note in the records what it makes of them."""
        batch, is_done = self._batch, False
        most = MAX_SNAPSHOTS if self._timing.by_events else _AN_EVENT * len(columns.events)
        room = min(most + len(case_ids) + _AN_EVENT, MAX_SNAPSHOTS)
        while not is_done:
            self.counts.snapshots = self.counts.packed_bytes = 0
            rows, packed = np.empty(room, SNAPSHOT), np.empty(room * CASE.itemsize, np.uint8)
            loop = _Loop(self._rules, self._timing, batch.records, self._progress, rows, packed)
            is_done = _run(loop, columns, moves, float(now), float(exported_until))
            if len(rows := rows[: self.counts.snapshots]):
                states = CaseTable(packed, rows["start"].copy(), batch.texts)
                yield Snapshots(rows, states, case_ids)


@compiled
def _run(
    loop: _Loop, columns: EventColumns, moves: MoveBuffer, now: float, exported_until: float
) -> bool:
    """Returns whether it is done. If it ran out of room, the next call goes on from there."""
    done = loop.progress[0]
    while done.events < len(columns.events):
        event = columns.events[done.events]
        case = loop.records[event.case]
        if not _has_room(loop):
            return False
        if event.kind == CHECK:
            _check(loop, event.case, event.time)
        elif event.kind not in (STEP, SEEDED):
            _heed_notice(loop, event)
        else:
            case.is_synced = event.mark != UNSYNCED
            if event.kind == SEEDED or is_repeat(case, event):
                done.repeats += 1
            elif loop.timing.by_events and not _fire_timers(loop, event.case, event.time):
                return False
            else:
                _answer(loop, event, columns.attributes[done.events], moves)
        done.events += 1
    while done.cases < len(loop.records) and not math.isnan(now):
        case, until = loop.records[done.cases], now
        if case.is_synced:
            # A check that is wanted at once, as under new rules, takes no time.
            is_wanted = case.due <= case.scored_at + INSTANT
            until = (
                max(exported_until, case.scored_at + 2 * INSTANT) if is_wanted else exported_until
            )
        if not _fire_timers(loop, done.cases, until):
            return False
        done.cases += 1
    return True


@inlined
def _answer(loop: _Loop, event: Record, sent: Records, moves: MoveBuffer) -> None:
    case, done, timing = loop.records[event.case], loop.progress[0], loop.timing
    if not timing.by_events:
        done.future_events += date_by_its_record(loop.rules.sla, case, event)
    was_running = math.isnan(case.ended_at)
    is_last = apply_event(loop.rules, case, event, sent, moves)
    case.live = case.live or begins_to_be_watched(timing, case, event)
    # A delayed event is answered as of the last check, so that `as_of` never goes back.
    case.as_of = max(case.as_of, case.time)
    snapshot = loop.snapshots[_take_snapshot(loop, event.case, EVENT, case.as_of)]
    snapshot.activity, snapshot.lifecycle = event.activity, event.lifecycle
    snapshot.is_late, snapshot.is_superseded = not is_last, event.mark == SYNCED_MORE
    # No model learns what follows an end.
    done.unseen_activities += is_last and was_running and snapshot.step == UNSEEN
    if snapshot.is_superseded and not timing.by_events and case.due < event.received:
        case.due = event.received  # which no earlier export reaches: it waits for its other events
    if was_running and not math.isnan(case.ended_at):
        _take_snapshot(loop, event.case, CLOSED, case.as_of)


@inlined
def _heed_notice(loop: _Loop, notice: Record) -> None:
    """Close a case that has gone from an export of open cases, or open it again."""
    case, is_gone = loop.records[notice.case], notice.kind == IS_GONE
    if case.position and math.isnan(case.ended_at) and case.is_gone != is_gone:
        case.is_gone = is_gone
        if is_gone:
            _take_snapshot(loop, notice.case, CLOSED, max(case.as_of, case.time))
        else:
            case.due = case.scored_at + INSTANT if case.live else math.nan


@inlined
def _fire_timers(loop: _Loop, row: int, until: float) -> bool:
    """Returns whether they have all fired, with room left for an event."""
    case = loop.records[row]
    while case.due < until and _has_room(loop):
        case.as_of = _check(loop, row, case.due if loop.timing.by_events else until)
    return _has_room(loop)


@inlined
def _check(loop: _Loop, row: int, as_of: float) -> float:
    case = loop.records[row]
    as_of = max(as_of, case.scored_at)
    # A new rule may have ended it.
    closes = as_of >= closes_at(loop.timing, case) or not math.isnan(case.ended_at)
    _take_snapshot(loop, row, CLOSED if closes else SILENCE, as_of)
    return as_of


@inlined
def _take_snapshot(loop: _Loop, row: int, trigger: int, as_of: float) -> int:
    """Record it in the case, and set the case's next check. Returns its place."""
    case, done = loop.records[row], loop.progress[0]
    own = loop.snapshots[done.snapshots]
    own.case, own.start, own.trigger, own.as_of = row, done.packed_bytes, trigger, as_of
    own.step = place_of(loop.timing.steps, case.step)
    own.activity, own.lifecycle = case.activity, case.lifecycle
    own.is_inferred_end = trigger == CLOSED and math.isnan(case.ended_at)
    own.ended_at = case.time if own.is_inferred_end else case.ended_at
    own.is_late = own.is_superseded = False
    case.scored_at = max(case.scored_at, as_of)
    is_open = case.live and math.isnan(own.ended_at)
    case.due = next_check(loop.rules.sla, loop.timing, case) if is_open else math.nan
    done.packed_bytes = pack(loop.records, row, FOR_REASONS, loop.packed, own.start)
    done.snapshots += 1
    return done.snapshots - 1


@inlined
def _has_room(loop: _Loop) -> bool:
    return loop.progress[0].snapshots + _AN_EVENT <= len(loop.snapshots)
