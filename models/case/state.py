"""A case's state: its last events and capped totals, whatever the case's length."""

import struct
from bisect import bisect_right

import msgspec
import numpy as np
from xxhash import xxh3_64_digest

from forecase.events.event import EARLIEST, Event
from forecase.events.messages import OpenStatus
from forecase.events.overlap import Known
from forecase.models.case.hashing import resource_key, step_key

RECENT_EVENTS = 12
MAX_TOTALS = 32
MAX_ATTRIBUTE_CHARACTERS = 128

# Each layout twice: `struct` packs one record, numpy reads a batch of them.
RECENT = struct.Struct("<dQI")
RECENT_DTYPE = np.dtype([("time", "<f8"), ("step", "<u8"), ("resource", "<u4")])
TOTAL = struct.Struct("<QHd")
TOTAL_DTYPE = np.dtype([("step", "<u8"), ("count", "<u2"), ("time", "<f8")])
# For each target: its key, its status, its alert level, the last alerted one, and risk in 1/10,000.
STANDING = struct.Struct("<IBBBH")
STANDING_DTYPE = np.dtype(
    [("target", "<u4"), ("status", "u1"), ("level", "u1"), ("alerted", "u1"), ("risk", "<u2")]
)
# What a model version predicted after one event, kept until it can be scored.
PENDING_DTYPE = np.dtype(
    [
        ("model", "S18"),
        ("step", "<u8"),
        ("time", "<f8"),
        ("next_step", "<u8"),
        ("gap", "<f4"),
        ("remaining", "<f4"),
    ]
)

_RECENT_BYTES = RECENT_EVENTS * RECENT.size
_TOTAL_BYTES = TOTAL.size
_ID_BYTES = 8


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


class Case(msgspec.Struct, array_like=True, gc=False):
    """A case's state. No field is changed in place, so a shallow copy is a snapshot.

    The order of the fields is a stored format: add new ones last, with a default.
    """

    # The prefix, which is all that models read.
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

    # What the user said of it.
    event_ids: bytes = b""
    sent_deadline: float | None = None
    sent_deadline_at: float = 0.0
    ended_at: float | None = None
    known: Known | None = None  # set once it is seeded
    # For each NAME=VALUE that a clock depends on, the positions of the events that carried it.
    sent: dict[str, tuple[int, ...]] | None = None

    # Its SLA clocks, under the rules with this key. models/sla has the layouts.
    rules_key: int = 0
    phases: int = 0
    milestones: bytes = b""
    carried: dict[int, tuple[float, float]] | None = None  # used and paused before those
    clocks: bytes = b""
    needs_seeding: bool = False  # a changed rule needs events or attributes that it lacks

    # How it stands. A case is open while a check is `due`.
    live: bool = False
    due: float | None = None
    scored_at: float = EARLIEST
    as_of: float = EARLIEST  # of its last prediction. Seeding scores it without one
    standings: bytes = b""
    # The open target that needs attention most, by its index, with its status and risk.
    lead: int = 0
    status: OpenStatus = "fine"
    risk: float = 0.0
    counted_as: str = ""  # its cell in the tally of open cases
    last_pending: bytes = b""
    sampled_pending: bytes = b""
    partition: int = -1  # of its last event from the topic, whose worker also fires its timer
    is_gone: bool = False  # from an export of open cases, so closed with no result
    # Its last event came by `sync`, so nothing is known of it since the last export.
    is_synced: bool = False
    resource: str = ""  # of its last event, by name: the assignee
    outcome: tuple[float, int] | None = None  # the time and step that first decided one

    # What the record counts of it. models/monitor/results.py has the layouts.
    risks: bytes = b""
    warnings: dict[int, int] | None = None  # `Result.notice`, by each target's key
    results: tuple[Result, ...] = ()

    @property
    def is_taken_as_finished(self) -> bool:
        """Whether it was closed by a long silence or as gone, and not by an event."""
        return self.live and self.due is None and self.ended_at is None

    def is_repeat(self, event: Event) -> bool:
        return bool(event.event_id) and xxh3_64_digest(event.event_id.encode()) in self.event_ids

    def was_seeded_with(self, event: Event) -> bool:
        """Whether the export had this event. Each of its ties answers for one event only."""
        left = self.known and self.known.less(event)
        self.known = left or self.known
        return left is not None

    def add(self, event: Event) -> bool:
        """Put an event in its place in the prefix. Returns whether it is now the last one."""
        time, step = event.time, step_key(event.activity, event.lifecycle)
        record = RECENT.pack(time, step, resource_key(event.resource))
        if time < self.start or not self.position:
            self.start, self.first_step = time, step
        is_last = time >= self.time or not self.position
        if is_last:
            self.time, self.step = time, step
            self.activity, self.lifecycle = event.activity, event.lifecycle
            self.resource = event.resource[:MAX_ATTRIBUTE_CHARACTERS]
            self.recent = (self.recent + record)[-_RECENT_BYTES:]
        else:
            times = [each[0] for each in RECENT.iter_unpack(self.recent)]
            cut = bisect_right(times, time) * RECENT.size
            self.recent = (self.recent[:cut] + record + self.recent[cut:])[-_RECENT_BYTES:]
        self.position, self.is_gone = self.position + 1, False
        self._count(step, time)
        if event.event_id or self.event_ids:
            digest = xxh3_64_digest(event.event_id.encode())
            self.event_ids = (self.event_ids + digest)[-RECENT_EVENTS * _ID_BYTES :]
        if event.deadline is not None and (is_last or self._is_newest_deadline(time)):
            self.sent_deadline, self.sent_deadline_at = event.deadline, time
        return is_last

    def last_events(self, count: int) -> "Case":
        """The prefix that it would have, had only so many of its last events been seen."""
        recent = self.recent[-count * RECENT.size :]
        events = list(RECENT.iter_unpack(recent))
        cut = msgspec.structs.replace(self, position=len(events), recent=recent, totals=b"")
        cut.start, cut.first_step, _ = events[0]
        for time, step, _ in events:
            cut._count(step, time)
        return cut

    def _is_newest_deadline(self, time: float) -> bool:
        return self.sent_deadline is None or time >= self.sent_deadline_at

    def _count(self, step: int, time: float) -> None:
        """Update the step's count and latest time. Only a case's first distinct steps have one."""
        totals = self.totals
        at = totals.find(step.to_bytes(8, "little"))
        if at >= 0 and not at % _TOTAL_BYTES:
            _, count, latest = TOTAL.unpack_from(totals, at)
            total = TOTAL.pack(step, count + (count < 0xFFFF), time if time > latest else latest)
            self.totals = totals[:at] + total + totals[at + _TOTAL_BYTES :]
        elif len(totals) < MAX_TOTALS * _TOTAL_BYTES:
            self.totals = totals + TOTAL.pack(step, 1, time)
