"""The sync state: which events were published, and which cases are open. It is kept in a file.

The events topic is the authority, and the file a summary of it up to some offsets. Whatever lies
beyond those is read back from the topic, so a crash needs no other repair.
"""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock, Timeout
from xxhash import xxh3_64_intdigest

from forecase.atomic_files import replacing
from forecase.errors import ForecaseError
from forecase.events.erased import ErasedCases
from forecase.events.event import EARLIEST, Event
from forecase.events.synced import GONE, NOTICES, newest_export
from forecase.models.case.hashing import step_key
from forecase.models.sla.targets import CASE, Phase, Sla, next_phases, phase_at

SYNC_FORMAT = 1


def event_key(event: Event) -> int:
    """To the second, since exports often drop the fraction that a live event has."""
    second = int(event.time // 1)
    return xxh3_64_intdigest(f"{second}\0{event.activity}\0{event.lifecycle}".encode())


class SentCase(msgspec.Struct, array_like=True, gc=False):
    """What was published of one case. The order of the fields is a stored format."""

    keys: list[int]  # one for each event, so ties repeat
    time: float  # of its last event
    has_ended: bool = False
    is_gone: bool = False

    @property
    def is_open(self) -> bool:
        return not (self.has_ended or self.is_gone)


class _Stored(msgspec.Struct):
    format: int


class SyncState(_Stored):
    """All that `sync` knows of one events topic."""

    topic: str
    topic_id: str = ""
    offsets: dict[int, int] = {}
    cases: dict[str, SentCase] = {}
    # Events up to this time may have been published and forgotten, so are not published again.
    forgotten_until: float = EARLIEST
    exported_until: float = EARLIEST  # the time of the newest export that was sent whole

    @classmethod
    def load(cls, path: Path, topic: str) -> "SyncState":
        if not path.exists():
            return cls(SYNC_FORMAT, topic)
        content = path.read_bytes()
        try:
            if (found := msgspec.msgpack.decode(content, type=_Stored).format) > SYNC_FORMAT:
                raise ForecaseError(f"{path} has format {found}. Upgrade forecase to read it.")
            state = msgspec.msgpack.decode(content, type=cls)
        except msgspec.DecodeError:
            raise ForecaseError(
                f"{path} is damaged, or is no sync state. Check --sync-state, or move the file "
                "away: it is then made anew from the topic."
            ) from None
        if state.topic != topic:
            raise ForecaseError(f"{path} belongs to {state.topic}. Choose another --sync-state.")
        return state

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(msgspec.msgpack.encode(self))

    @property
    def newest(self) -> float:
        return max((case.time for case in self.cases.values()), default=EARLIEST)

    def note(self, events: Sequence[Event], sla: Sla) -> None:
        """Take in messages that are on the topic, in its order."""
        if export := newest_export(events, time.time()):
            self.exported_until = max(self.exported_until, export.time)
        for event in events:
            case = self.cases.get(event.case_id)
            if event.activity in NOTICES:
                if case:
                    case.is_gone = event.activity == GONE
                continue
            case = case or self.cases.setdefault(event.case_id, SentCase([], event.time))
            case.keys.append(event_key(event))
            # A late event can end a case, but the end that came after it still stands.
            if event.time >= case.time or not case.has_ended:
                before = Phase.STOPPED if case.has_ended else Phase.RUNNING
                step = np.uint64(step_key(event.activity, event.lifecycle))
                after = phase_at(next_phases(sla.table, before, step, event.end), CASE)
                case.has_ended = after == Phase.STOPPED
            case.time, case.is_gone = max(case.time, event.time), False

    def erase(self, erased: ErasedCases) -> None:
        for case_id in erased.among(self.cases):
            del self.cases[case_id]

    def forget(self, listed: set[str], before: float, keeps_open: bool) -> None:
        """Drop the cases that the export no longer lists, once their last event is that old."""
        for case_id in self.cases.keys() - listed:
            case = self.cases[case_id]
            if case.time < before and not (keeps_open and case.is_open):
                self.forgotten_until = max(self.forgotten_until, self.cases.pop(case_id).time)


def locked(path: Path) -> AbstractContextManager[object]:
    try:
        return FileLock(f"{path}.lock").acquire(timeout=1)
    except Timeout:
        raise ForecaseError(f"A sync is using {path}. Run this again once it is done.") from None


def erase_from_sync_state(path: Path, topic: str, erased: ErasedCases) -> None:
    with locked(path):
        (state := SyncState.load(path, topic)).erase(erased)
        state.save(path)
