"""A case at rest: its packed record, and what has no fixed width."""

import struct
from collections.abc import Iterable
from typing import Any, Generic, TypeVar, get_args

import msgspec
import numpy as np

from forecase.compiled import Records
from forecase.compression import compress, decompress
from forecase.events.messages import OpenStatus
from forecase.events.overlap import Known
from forecase.models.case.hashing import text_key
from forecase.models.case.layout import HEAD, HEAD_FIELDS, LISTS, NEW_CASE

T = TypeVar("T")


class Result(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """How a case turned out for one target. The order of the fields is a stored format."""

    target: str
    status: str  # met, missed or cancelled, or unknown if its earlier events were not seen
    stopped: float
    allowed: int
    used: int
    labels: dict[str, str]  # as they were then
    priority: str  # the rules' own name for its time allowed, or "" for the usual time
    was_watched: bool
    notice: int | None  # the seconds from its first warning to the deadline that it had then
    risks: bytes  # in per cent, one for each event while it could still be met


class _Field(Generic[T]):
    """A field of the head, with None for NaN."""

    def __init__(self, name: str) -> None:
        kind, self._offset = HEAD_FIELDS[name][:2]
        self._format = struct.Struct(f"={kind.char}" if kind.itemsize < 8 else kind.char)

    def __get__(self, case: "Case", _: object = None) -> T:
        (value,) = self._format.unpack_from(case.record, self._offset)
        return value if value == value else None  # type: ignore[return-value]

    def __set__(self, case: "Case", value: T) -> None:
        record = bytearray(case.record)
        self._format.pack_into(record, self._offset, np.nan if value is None else value)
        case.record = bytes(record)


class Case(msgspec.Struct, array_like=True, gc=False):
    """One case's state. No field is changed in place, so a shallow copy is a snapshot.

    The order of the fields is a stored format. The properties are for reading a few cases, and a
    `CaseTable` is for many.
    """

    record: bytes = NEW_CASE
    texts: tuple[str, ...] = ()  # those whose keys are in the record
    counted_as: str = ""  # its cell in the tally of open cases
    partition: int = -1  # of its last event from the topic, whose worker also fires its timer
    known: Known | None = None  # set once it is seeded
    results: tuple[Result, ...] = ()

    position = _Field[int]("position")
    start = _Field[float]("start")
    time = _Field[float]("time")
    step = _Field[int]("step")
    sent_deadline = _Field[float | None]("sent_deadline")
    ended_at = _Field[float | None]("ended_at")
    is_synced = _Field[bool]("is_synced")
    rules_key = _Field[int]("rules_key")
    needs_seeding = _Field[bool]("needs_seeding")
    live = _Field[bool]("live")
    due = _Field[float | None]("due")
    scored_at = _Field[float]("scored_at")
    lead = _Field[int]("lead")

    @property
    def head(self) -> Any:
        return np.frombuffer(self.record, HEAD, 1)[0]

    def list(self, name: str) -> Records:
        """One of the record's lists, which cannot be changed."""
        offset = HEAD.itemsize
        for count, (each, (kind, _)) in zip(self.record, LISTS.items(), strict=False):
            if each == name:
                return np.frombuffer(self.record, kind, count, offset)
            offset += count * kind.itemsize
        raise KeyError(name)

    def text(self, key: int) -> str:
        return next((each for each in self.texts if text_key(each) == key), "")

    @property
    def activity(self) -> str:
        return self.text(self.head.activity)

    @property
    def lifecycle(self) -> str:
        return self.text(self.head.lifecycle)

    @property
    def resource(self) -> str:
        """Of its last event, by name: the assignee."""
        return self.text(self.head.resource)

    @property
    def attributes(self) -> dict[str, str]:
        pairs = self.list("attributes").tolist()
        return {self.text(name): self.text(value) for name, value, _ in pairs}

    @property
    def status(self) -> OpenStatus:
        return get_args(OpenStatus)[self.head.status]

    @property
    def risk(self) -> float:
        return int(self.head.risk) / 10_000

    @property
    def is_taken_as_finished(self) -> bool:
        """Whether it was closed by a long silence or as gone, and not by an event."""
        return self.live and self.due is None and self.ended_at is None


Cases = dict[str, Case]

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Case).decode


def encode_case(case: Case) -> bytes:
    return compress(_encode(case))


def decode_case(stored: bytes) -> Case:
    return _decode(decompress(stored))


def under_other_rules(cases: Iterable[Case], key: int) -> list[Case]:
    """Than those with this key. A case with no event yet is under none."""
    wanted, at = struct.pack("<I", key), HEAD_FIELDS["rules_key"][1]
    return [e for e in cases if e.record is not NEW_CASE and not e.record.startswith(wanted, at)]
