"""Reads a case that was stored in state format 1, which had one deadline and no SLA clocks."""

import math
import struct
from typing import Literal

import msgspec
import numpy as np

from forecase.compiled import Record
from forecase.config.targets import DEFAULT_TARGET, MAX_ATTRIBUTES
from forecase.events.event import EARLIEST
from forecase.events.overlap import Known
from forecase.models.case.hashing import fingerprint
from forecase.models.case.state import Case
from forecase.models.case.table import CaseRecords
from forecase.models.sla.clock import FORMAT_1, NEW_CLOCK
from forecase.models.sla.targets import match_key

_Status = Literal["fine", "at_risk", "overdue"]
_CODES = {"fine": 0, "at_risk": 1, "overdue": 2}
_UNCHANGED = "position start first_step time step sent_deadline_at live scored_at"
_NO_ID = bytes.fromhex("2d06800538d394c2")  # the digest of an empty event id


class _Stored(msgspec.Struct, array_like=True, gc=False):
    position: int = 0
    start: float = 0.0
    first_step: int = 0
    time: float = 0.0
    step: int = 0
    activity: str = ""
    lifecycle: str = ""
    recent: bytes = b""
    totals: bytes = b""
    attributes: dict[str, str] | None = None
    event_ids: bytes = b""
    sent_deadline: float | None = None
    sent_deadline_at: float = 0.0
    ended_at: float | None = None
    reopened_at: float | None = None
    paused_for: float = 0.0
    known: Known | None = None
    live: bool = False
    due: float | None = None
    scored_at: float = EARLIEST
    deadline: float = 0.0
    deadline_source: str = ""
    risk: float = 0.0
    status: _Status = "fine"
    alerted: _Status = "fine"
    counted_as: str = ""
    last_pending: bytes = b""
    sampled_pending: bytes = b""
    has_alerted: bool = False  # seeding set `alerted` with no alert


_decode = msgspec.msgpack.Decoder(_Stored).decode


def read_format_1(packed: bytes) -> Case:
    """It belongs to no rules, so its clocks are worked out when a monitor first meets it."""
    old, key = _decode(packed), fingerprint(DEFAULT_TARGET)
    batch = CaseRecords([Case(counted_as=old.counted_as, known=old.known)])
    case, add = batch.records[0], batch.texts.add
    for name in _UNCHANGED.split():
        case[name] = getattr(old, name)
    for name in ("sent_deadline", "ended_at", "due"):
        case[name] = math.nan if getattr(old, name) is None else getattr(old, name)
    case.activity, case.lifecycle = add(old.activity), add(old.lifecycle)
    case.as_of = old.time if old.known else old.scored_at
    case.status, case.risk = _CODES[old.status], round(old.risk * 10_000)

    recent = [(*each, False) for each in struct.iter_unpack("<dQI", old.recent)]
    milestones = [(old.start, old.first_step, 1, False, 0)]
    if old.ended_at is not None:
        # Whether its end was flagged or named is not known, and a flag serves for both.
        later = sum(each[0] > old.ended_at for each in recent)
        if later < len(recent):
            recent[-later - 1] = (*recent[-later - 1][:3], True)
        elif old.position - later > 1:
            milestones.append((old.ended_at, 0, old.position - later, True, 0))
        else:
            milestones = [(old.start, old.first_step, 1, True, 0)]
    attributes = list((old.attributes or {}).items())[-MAX_ATTRIBUTES:]
    ids = [each for (each,) in struct.iter_unpack("8s", old.event_ids)]
    alerted = _CODES[old.alerted] * old.has_alerted
    _set_lists(
        case,
        recent=recent,
        milestones=milestones,
        totals=list(struct.iter_unpack("<QHd", old.totals)),
        attributes=[(add(name), add(value), match_key(value)) for name, value in attributes],
        event_ids=[0 if each == _NO_ID else int.from_bytes(each) - 2**63 for each in ids],
        standings=[(key, case.status, case.status, alerted, case.risk, math.nan)],
        clocks=NEW_CLOCK.tolist(),
    )
    for name in ("last_pending", "sampled_pending"):
        pending = struct.iter_unpack("<18sQdQff", getattr(old, name))
        rows = [(add(model.rstrip(b"\0").decode()), *rest) for model, *rest in pending]
        _set_lists(case, **{name: rows})
    clock = case.clocks[0]
    clock.target, clock.activities_key, clock.paused = key, FORMAT_1, old.paused_for
    clock.deadline = math.nan if old.deadline_source == "typical" else old.deadline
    batch.save()
    return batch.cases[0]


def _set_lists(case: Record, **lists: list) -> None:  # type: ignore[type-arg]
    for name, items in lists.items():
        case[name][: len(items)] = np.array(items, case[name].dtype)
        case[f"{name}_count"] = len(items)
