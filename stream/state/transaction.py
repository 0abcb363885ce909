"""An optimistic transaction: reads cases, and prepares the write that stores them changed."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import msgspec

from forecase.config.targets import DEFAULT_TARGET
from forecase.errors import ForecaseError
from forecase.events.messages import OpenStatus
from forecase.models.case.format_1 import read_format_1
from forecase.models.case.hashing import step_key
from forecase.models.case.moves import Move
from forecase.models.case.state import Case, Result
from forecase.models.monitor.standings import open_targets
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

_decode_case = msgspec.msgpack.Decoder(Case).decode
_encode_case = msgspec.msgpack.Encoder().encode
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
    return _decode_case(state[VERSION.stop :])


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
        moves: Sequence[Move] = (),
    ) -> Changes:
        """The cases as they are now, on condition that the store still has them as they were.

        `partitions` says where cases' new events came from.
        """
        cases, were_synced = self.cases, self._were_synced
        monitor.apply_rules(cases.values())
        before = [case.counted_as for case in cases.values()]
        after = _cells(cases.values(), monitor)
        shards, moved_from, unwatched = [], {}, unwatched_until(keep_seconds)
        for (case_id, case), cell in zip(cases.items(), after, strict=True):
            was_open = case.counted_as and not case.counted_as.startswith(UNWATCHED)
            partition, was_synced = partitions.get(case_id, case.partition), case_id in were_synced
            shard = shard_of(case_id, partition, case.is_synced) if was_open or cell else -1
            if partition != case.partition or was_synced != case.is_synced:
                if was_open and (old := shard_of(case_id, case.partition, was_synced)) != shard:
                    moved_from[case_id] = old
                case.partition = partition
            shards.append(shard)
            case.counted_as = cell if case.live or case.ended_at is not None else unwatched
        tally = Counter([case.counted_as for case in cases.values()])
        tally.subtract(Counter(before))
        summaries = iter(summarise(monitor, [e for e in cases.values() if e.due is not None]))
        header = bytes([STATE_FORMAT]) + os.urandom(VERSION_BYTES)
        return Changes(
            case_ids=list(cases),
            expected_versions=self._versions(),
            states=[header + _encode_case(case) for case in cases.values()],
            shards=shards,
            due=[case.due for case in cases.values()],
            summaries=[b"" if case.due is None else next(summaries) for case in cases.values()],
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


def _cells(cases: Iterable[Case], monitor: "Monitor") -> list[str]:
    """Each case's `Cell` as text, or an empty string if it is not open."""
    vocabulary, has_labels = monitor.model.encoder.vocabulary, bool(monitor.rules.label)
    has_named_targets = len(monitor.sla.targets) > 1
    known: dict[object, str] = {}

    def describe(case: Case, named: dict[str, OpenStatus] | None) -> str:
        activity = vocabulary.names[vocabulary.place(case.step)] or OTHER
        cell = Cell(case.status, activity, monitor.labels(case), named, case.needs_seeding)
        return _encode_json(cell if named is not None or case.needs_seeding else cell[:3]).decode()

    cells = []
    for case in cases:
        named = open_targets(monitor.sla, case) if has_named_targets else None
        labels = has_labels and tuple(monitor.labels(case).values())
        key = case.status, case.step, labels, tuple((named or {}).items()), case.needs_seeding
        cells.append(
            ""
            if case.due is None
            else known.get(key) or known.setdefault(key, describe(case, named))
        )
    return cells


def step_names(steps: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Entries for the store's table of names, from activities and their lifecycles."""
    return {str(step_key(*step)): _encode_json(step).decode() for step in steps}
