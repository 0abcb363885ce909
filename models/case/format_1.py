"""Reads a case that was stored in state format 1, which had one deadline and no SLA clocks."""

import math
from typing import Literal

import msgspec

from forecase.config.targets import DEFAULT_TARGET
from forecase.events.event import EARLIEST
from forecase.events.overlap import Known
from forecase.models.case.hashing import fingerprint
from forecase.models.case.state import RECENT, STANDING, Case
from forecase.models.case.timeline import END, MILESTONE, note_value
from forecase.models.sla.clock import CLOCK, FORMAT_1, Clock

_Status = Literal["fine", "at_risk", "overdue"]
_CODES = {"fine": 0, "at_risk": 1, "overdue": 2}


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
    shared = set(_Stored.__struct_fields__) & set(Case.__struct_fields__)
    case = Case(**{name: getattr(old, name) for name in shared})
    case.as_of = old.time if old.known else old.scored_at
    level, alerted = _CODES[old.status], _CODES[old.alerted] * old.has_alerted
    case.standings = STANDING.pack(key, level, level, alerted, round(old.risk * 10_000))
    deadline = math.nan if old.deadline_source == "typical" else old.deadline
    case.clocks = CLOCK.pack(*Clock(key, FORMAT_1, paused=old.paused_for, deadline=deadline))
    case.milestones = MILESTONE.pack(old.start, old.first_step, 1, 0)
    if old.ended_at is not None:
        # Whether its end was flagged or named is not known, and a flag serves for both.
        times = [time for time, _, _ in RECENT.iter_unpack(old.recent)]
        position = old.position - sum(time > old.ended_at for time in times)
        if old.ended_at < times[0] and position > 1:
            case.milestones += MILESTONE.pack(old.ended_at, 0, position, 0)
        note_value(case, END, "", position)
    return case
