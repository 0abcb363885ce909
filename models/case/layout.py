"""A case's state as a fixed-width record: a head, and some lists with a cap on each.

It is a stored format. Packed, a record is its head and then the used part of each list. A time that
is not set is NaN, and a text stands as its `text_key`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forecase.compiled import record_type
from forecase.config.targets import MAX_ATTRIBUTES, MAX_NAMED_TARGETS
from forecase.events.event import EARLIEST

MAX_TARGETS = 1 + MAX_NAMED_TARGETS
RECENT_EVENTS = 12
MAX_TOTALS = 32
MAX_MILESTONES = 32
MAX_NOTES = 24
# Only a case's first risks are kept. Any other choice would depend on how long the case turns out.
MAX_RISKS = 64

# Durations are working seconds up to `since`, when the phase began.
CLOCK = record_type(
    ("target", "<u4"),
    ("activities_key", "<u4"),
    ("attributes_key", "<u4"),
    ("phase", "i1"),
    ("source", "i1"),
    ("lacks", "i1"),
    ("applies", "?"),  # the target's `when` holds
    ("since", "<f8"),
    ("used", "<f8"),
    ("paused", "<f8"),
    ("allowed", "<f8"),
    ("deadline", "<f8"),  # if the clock runs from `since` on
    # The last time at which it is not yet late: after a deadline at closing time, the next opening.
    ("expires", "<f8"),
)
STANDING = record_type(
    ("target", "<u4"),
    ("status", "i1"),
    ("level", "i1"),
    ("alerted", "i1"),  # the level that was last announced
    ("risk", "<i2"),  # in 1/10,000
    ("notice", "<f8"),  # the seconds from its first warning to the deadline that it had then
)
RECENT = record_type(("time", "<f8"), ("step", "<u8"), ("resource", "<u4"), ("is_end", "?"))
TOTAL = record_type(("step", "<u8"), ("count", "<u2"), ("time", "<f8"))
# `match` is the key by which rules compare the value.
ATTRIBUTE = record_type(("name", "<i8"), ("value", "<i8"), ("match", "<u4"))
# An event with its position, and the packed phases after it.
MILESTONE = record_type(
    ("time", "<f8"), ("step", "<u8"), ("position", "<i4"), ("is_end", "?"), ("phases", "<i4")
)
# A value that a clock depends on, from the first event that carried it to the last. Bit N of
# `carriers` says that the event N places before the last did.
NOTE = record_type(*ATTRIBUTE.descr, ("first", "<i4"), ("last", "<i4"), ("carriers", "<u2"))
# What a clock had counted before its oldest milestone.
CARRIED = record_type(("used", "<f8"), ("paused", "<f8"))
RISK = record_type(("target", "<u2"), ("percent", "u1"))  # with 16 bits of the target's key
# What a model version predicted after one event, kept until it can be scored.
PENDING = record_type(
    ("model", "<i8"),
    ("step", "<u8"),
    ("time", "<f8"),
    ("next_step", "<u8"),
    ("gap", "<f4"),
    ("remaining", "<f4"),
)

# Each has its length in the head, as NAME_count. Those that fewer readers need come later.
LISTS = {
    "clocks": (CLOCK, MAX_TARGETS),
    "standings": (STANDING, MAX_TARGETS),
    "recent": (RECENT, RECENT_EVENTS),
    "totals": (TOTAL, MAX_TOTALS),
    "attributes": (ATTRIBUTE, MAX_ATTRIBUTES),
    "milestones": (MILESTONE, MAX_MILESTONES),
    "carried": (CARRIED, MAX_TARGETS),
    "notes": (NOTE, MAX_NOTES),
    "event_ids": (np.dtype("<i8"), RECENT_EVENTS),
    "risks": (RISK, MAX_RISKS),
    "last_pending": (PENDING, 1),
    "sampled_pending": (PENDING, 1),
}
# How many of the lists a copy needs: to read its clocks, for a model, and for its reasons.
FOR_CLOCKS, FOR_MODEL, FOR_REASONS, WHOLE = 1, 5, 6, len(LISTS)

HEAD = record_type(
    *((f"{name}_count", "i1") for name in LISTS),
    # The prefix, with `recent`, `totals` and `attributes`, is all that models read.
    ("position", "<i4"),
    ("start", "<f8"),
    ("first_step", "<u8"),
    ("time", "<f8"),
    ("step", "<u8"),
    ("activity", "<i8"),
    ("lifecycle", "<i8"),
    ("resource", "<i8"),
    # What the user said of it.
    ("sent_deadline", "<f8"),
    ("sent_deadline_at", "<f8"),
    ("ended_at", "<f8"),
    ("outcome_at", "<f8"),  # with the step that first decided a named outcome
    ("outcome_step", "<u8"),
    ("is_gone", "?"),  # from an export of open cases, so closed with no result
    # Its last event came by `sync`, so nothing is known of it since the last export.
    ("is_synced", "?"),
    # Its SLA clocks are under the rules with this key.
    ("rules_key", "<u4"),
    ("phases", "<i4"),
    ("needs_seeding", "?"),  # a changed rule needs events or attributes that it lacks
    # How it stands. A case is open while a check is `due`.
    ("live", "?"),
    ("due", "<f8"),
    ("scored_at", "<f8"),
    ("as_of", "<f8"),  # of its last prediction. Seeding scores it without one
    # The open target that needs attention most, by its index, with its status and risk.
    ("lead", "i1"),
    ("status", "i1"),
    ("risk", "<i2"),
)
HEAD_FIELDS: Mapping[str, Any] = HEAD.fields or {}  # each one's type and offset
CASE = record_type(
    *HEAD.descr,
    *((name, kind, (cap,)) for name, (kind, cap) in LISTS.items()),
    ("timeline", MILESTONE, (MAX_MILESTONES + RECENT_EVENTS + 1,)),  # room to work in
)

_new = np.zeros(1, HEAD)
_new[["sent_deadline", "ended_at", "outcome_at", "due"]] = np.nan
_new[["scored_at", "as_of"]] = EARLIEST
NEW_CASE = _new.tobytes()
