"""A log as prefixes: each case's state after every event, and what really came next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from forecase.compiled import Records
from forecase.events.event import Event
from forecase.events.synced import last_seen_open
from forecase.models.case.hashing import case_key
from forecase.models.case.layout import FOR_MODEL
from forecase.models.case.table import CaseTable
from forecase.models.case.update import CaseUpdater
from forecase.models.distribution import Flags, Floats, Integers


@dataclass(frozen=True)
class Runs:
    """One row an event, case after case. Events after a named end are left out.

    A run is the stretch from a case's start or reopening to its end, or to its last event so far.
    """

    step: NDArray[np.uint64]
    time: Floats
    ended: Flags  # the user said that the case ends with this event
    is_last: Flags  # of its run
    next_time: Floats
    to_last: Integers  # how many rows further on the run's last event is
    gone_after: Floats  # when a case that left an export of open cases was last seen, or else inf

    @staticmethod
    def join(parts: Iterable["Runs"]) -> "Runs":
        columns = [[getattr(each, field.name) for field in fields(Runs)] for each in parts]
        return Runs(*map(np.concatenate, zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(self.time)

    @property
    def last_rows(self) -> Integers:
        return np.arange(len(self)) + self.to_last

    def gaps(self, horizon: float) -> Floats:
        """Seconds until the next event, or after the last of a run until `observed_until`."""
        return np.where(self.is_last, self.observed_until(horizon), self.next_time) - self.time

    def observed_until(self, horizon: float) -> Floats:
        """Each row's censoring time: the log's `horizon`, unless its case had gone before."""
        return np.minimum(self.gone_after, horizon)


@dataclass(frozen=True)
class Prefixes(Runs):
    """Runs, with each case's state after each event."""

    states: CaseTable
    case_ids: NDArray[np.object_]
    case: Integers
    next_step: NDArray[np.uint64]
    run_ends: Floats  # the time of the run's last event
    to_final: Integers  # like `to_last`, to the case's last event after any reopening
    clocks: Records  # [rows, targets]
    outcome: Integers  # the one that has been decided so far, or UNDECIDED
    decided_at: Floats

    def of_cases(self, chosen: Flags) -> "Prefixes":
        """Keep the rows of some cases, chosen by their number."""
        if (rows := chosen[self.case]).all():
            return self
        return Prefixes(*(getattr(self, field.name)[rows] for field in fields(self)))

    def cases_within(self, log_ends: float) -> Flags:
        """By case number: those with no stray event after the log's end."""
        return np.bincount(self.case, self.time > log_ends) == 0

    @property
    def is_first(self) -> Flags:
        return np.diff(self.case, prepend=-1) != 0


def extract_prefixes(
    events: Iterable[Event], updater: CaseUpdater, lists: int = FOR_MODEL
) -> Prefixes:
    """Follow events, given in time order, through the same updater as a worker.

    The states keep their first `lists`.
    """
    numbers: dict[str, int] = {}
    gone_after: dict[str, float] = {}
    parts, owners = [updater.apply([], {}).states], [np.empty(0, np.int64)]
    for batch, applied in updater.follow(events, {}, lists):
        kept = compress(batch, applied.is_before_end)
        owners.append(np.array([numbers.setdefault(e.case_id, len(numbers)) for e in kept], int))
        last_events = {each.case_id: each for each in batch}
        gone_after.update(zip(last_events, map(last_seen_open, last_events.values()), strict=True))
        parts.append(applied.states)

    order = (number := np.concatenate(owners)).argsort(kind="stable")
    states, number, lengths = CaseTable.join(parts)[order], number[order], np.bincount(number)
    step, time, decided_at = map(states.column, ("step", "time", "outcome_at"))
    ended = ~np.isnan(states.column("ended_at"))
    is_last = ended | (np.diff(number, append=-1) != 0)
    rows = np.arange(len(states))
    last_rows = rows[is_last][np.searchsorted(rows[is_last], rows)]
    return Prefixes(
        states=states,
        case_ids=np.array(list(numbers), dtype=object)[number],
        case=number,
        step=step,
        time=time,
        ended=ended,
        is_last=is_last,
        next_step=np.where(is_last, np.uint64(0), np.roll(step, -1)),
        next_time=np.where(is_last, time, np.roll(time, -1)),
        run_ends=time[last_rows],
        to_last=last_rows - rows,
        to_final=np.cumsum(lengths, dtype=np.int64)[number] - 1 - rows,
        gone_after=np.array([gone_after[each] for each in numbers], float)[number],
        clocks=states.clocks(len(updater.sla.targets)),
        outcome=updater.outcomes.of_cases(states),
        decided_at=np.where(np.isnan(decided_at), np.inf, decided_at),
    )


def case_starts(events: Sequence[Event]) -> dict[str, float]:
    """From events in time order, and so in the order in which the cases began."""
    starts: dict[str, float] = {}
    for event in events:
        starts.setdefault(event.case_id, event.time)
    return starts


def case_keys(events: Sequence[Event]) -> Integers:
    return np.array([case_key(*each) for each in case_starts(events).items()], dtype=np.int64)
