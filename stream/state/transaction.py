"""An optimistic transaction: reads cases, and prepares the write that stores them changed."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from forecase.config.targets import DEFAULT_TARGET
from forecase.errors import ForecaseError
from forecase.events.messages import OpenStatus
from forecase.models.case.format_1 import read_format_1
from forecase.models.case.hashing import step_key
from forecase.models.case.moves import Moves
from forecase.models.case.state import Case, Result, decode_case, encode_case
from forecase.models.case.table import CaseTable
from forecase.models.sla.clock import NO_DEADLINE
from forecase.models.sla.status import MET
from forecase.reporting.columns import distinct_rows
from forecase.reporting.open_cases import OTHER, summarise
from forecase.reporting.record_counts import count_record
from forecase.stream.state.store import (
    ABSENT,
    STATE_FORMAT,
    UNWATCHED,
    VERSION,
    VERSION_BYTES,
    Changes,
    Store,
    shard_of,
    unwatched_until,
)

if TYPE_CHECKING:  # the forwarder reads cases too, and needs no torch
    from forecase.models.monitor.monitor import Monitor

_STATUSES: tuple[OpenStatus, ...] = get_args(OpenStatus)
_encode_json = msgspec.json.Encoder().encode


class Cell(NamedTuple):
    """The group in which an open case is counted."""

    status: OpenStatus  # of the target that needs attention most
    activity: str
    labels: dict[str, str]
    named: dict[str, OpenStatus] | None = None  # where there are named targets, each open one's
    needs_seeding: bool = False

    @property
    def targets(self) -> dict[str, OpenStatus]:
        return {DEFAULT_TARGET: self.status} if self.named is None else self.named


read_cell = msgspec.json.Decoder(Cell).decode


def read_case(state: bytes) -> Case:
    if state[0] == 1:
        return read_format_1(state[VERSION.stop :])
    if state[0] != STATE_FORMAT:
        raise ForecaseError(f"A case is stored in format {state[0]}. Upgrade forecase to read it.")
    return decode_case(state[VERSION.stop :])


class CaseTransaction:
    """Cases as they were read, to be changed in place on the caller's thread."""

    def __init__(self, states: dict[str, bytes | None]) -> None:
        self._states = states
        self.cases = {case_id: read_case(state) for case_id, state in states.items() if state}
        self._counted = {key: case.results for key, case in self.cases.items() if case.results}
        self._were_synced = {case_id for case_id, case in self.cases.items() if case.is_synced}

    @classmethod
    def begin(
        cls, store: Store, case_ids: Iterable[str], pending: Mapping[str, bytes] = {}
    ) -> Self:
        """`pending` has states that are on their way to the store."""
        states = {case_id: pending.get(case_id) for case_id in case_ids}
        wanted = [case_id for case_id, state in states.items() if state is None]
        states.update(zip(wanted, store.states(wanted), strict=True))
        return cls(states)

    def changed_results(self) -> tuple[list[Result], list[Result]]:
        """Those that the record does not have yet, and those that it has but no longer hold."""
        added, withdrawn = list[Result](), list[Result]()
        for case_id, case in self.cases.items():
            if (now := case.results) != (before := self._counted.get(case_id, ())):
                added += [each for each in now if each not in before]
                withdrawn += [each for each in before if each not in now]
        return added, withdrawn

    def prepare(
        self,
        monitor: "Monitor",
        keep_seconds: float,
        partitions: Mapping[str, int] = {},
        moves: Sequence[Moves] = (),
    ) -> Changes:
        """The cases as they are now, on condition that the store still has them as they were.

        `partitions` says where cases' new events came from.
        """
        cases = self.cases
        monitor.apply_rules(cases.values())
        self.table = CaseTable.of(cases.values())  # as they are to be stored
        head, before = self.table.head, [case.counted_as for case in cases.values()]
        is_open = ~np.isnan(head["due"])
        after = np.full(len(cases), "", object)
        after[~head["live"] & np.isnan(head["ended_at"])] = unwatched_until(keep_seconds)
        after[is_open] = _cells(still_open := self.table[is_open], monitor)
        summaries = np.full(len(cases), b"", object)
        summaries[is_open] = np.array(summarise(monitor, still_open), object)

        shards, moved_from, were_synced = [], {}, self._were_synced
        own = after.tolist(), is_open.tolist(), head["is_synced"].tolist()
        for (case_id, case), cell, has_timer, is_synced in zip(cases.items(), *own, strict=True):
            was_open = case.counted_as and not case.counted_as.startswith(UNWATCHED)
            partition, was_synced = partitions.get(case_id, case.partition), case_id in were_synced
            shard = shard_of(case_id, partition, is_synced) if was_open or has_timer else -1
            if partition != case.partition or was_synced != is_synced:
                if was_open and (old := shard_of(case_id, case.partition, was_synced)) != shard:
                    moved_from[case_id] = old
                case.partition = partition
            shards.append(shard)
            case.counted_as = cell
        tally = Counter(own[0])
        tally.subtract(Counter(before))
        header = bytes([STATE_FORMAT]) + os.urandom(VERSION_BYTES)
        return Changes(
            case_ids=list(cases),
            expected_versions=self._versions(),
            states=[header + encode_case(case) for case in cases.values()],
            shards=shards,
            due=[each if each == each else None for each in head["due"].tolist()],
            summaries=summaries.tolist(),
            keep_seconds=keep_seconds,
            moved_from=moved_from,
            tally={cell: change for cell, change in tally.items() if cell and change},
            record=count_record(monitor, *self.changed_results(), moves),
        )

    def prepare_deletion(self) -> Changes:
        """Of all the cases, with their timers and their counts in the tally. The record stays."""
        cases, empty = self.cases, [b""] * len(self.cases)
        tally = Counter(case.counted_as for case in cases.values() if case.counted_as)
        return Changes(
            case_ids=list(cases),
            expected_versions=self._versions(),
            states=empty,
            shards=[shard_of(key, case.partition, case.is_synced) for key, case in cases.items()],
            due=[None] * len(cases),
            summaries=empty,
            is_deletion=True,
            tally={cell: -count for cell, count in tally.items()},
        )

    def _versions(self) -> list[bytes]:
        return [each[VERSION] if each else ABSENT for each in map(self._states.get, self.cases)]


def _cells(cases: CaseTable, monitor: "Monitor") -> NDArray[np.object_]:
    """Each open case's `Cell` as text."""
    vocabulary = monitor.model.encoder.vocabulary
    targets = monitor.sla.names
    labels = monitor.rules.label
    columns = [
        cases.head["status"],
        vocabulary.places(cases.head["step"]),
        cases.head["needs_seeding"],
    ]
    columns += map(cases.attribute_keys, labels)
    if len(targets) > 1:
        is_agreed = cases.clocks(len(targets))["source"] != NO_DEADLINE
        columns += list(
            np.where(is_agreed, cases.standings(len(targets))["status"], MET).clip(max=MET).T
        )

    def describe(status: int, step: int, needs_seeding: bool, *rest: int) -> str:
        own = {name: cases.texts[key] for name, key in zip(labels, rest, strict=False)}
        statuses = zip(targets, rest[len(labels) :], strict=False)
        named = {name: _STATUSES[each] for name, each in statuses if each < MET}
        has_named = len(targets) > 1
        activity = vocabulary.names[step] or OTHER
        cell = Cell(_STATUSES[status], activity, own, named if has_named else None, needs_seeding)
        return _encode_json(cell if has_named or needs_seeding else cell[:3]).decode()

    distinct, places = distinct_rows(columns)
    return np.array(list(map(describe, *(each.tolist() for each in distinct))), object)[places]


def step_names(steps: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Entries for the store's table of names, from activities and their lifecycles."""
    return {str(step_key(*step)): _encode_json(step).decode() for step in steps}
