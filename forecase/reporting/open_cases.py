"""Every open case in one table, made of the small summary that is stored beside each state.

A summary is a fixed-width record and then, in MessagePack, the last activity, the assignee and the
labels. That is what lists sort and filter by, so only the cases on a page are read in full.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, Self
from unicodedata import combining, normalize

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from forecase.config.settings import Rules
from forecase.models.case.table import CaseTable
from forecase.models.distribution import Flags, Floats, Integers
from forecase.models.sla.clock import BY_SLA, NO_DEADLINE
from forecase.models.sla.status import ABSENT, MET, OVERDUE
from forecase.models.sla.targets import Phase, Sla
from forecase.reporting.columns import Column, Labels, distinct_rows

if TYPE_CHECKING:  # the forwarder reads cases too, and needs no torch
    from forecase.models.monitor.monitor import Monitor

OTHER = "(other)"  # an activity that the model does not know

_TARGET = [
    ("status", "u1"),
    ("is_agreed", "?"),
    ("is_on_hold", "?"),  # a pause is moving its deadline
    ("risk", "<u2"),
    ("due", "<f8"),  # its deadline or, while it is on hold, the working seconds left
]
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[str, ...]).decode


@cache
def _layout(targets: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("rules", "<u4"),
            ("status", "u1"),
            ("lead", "u1"),
            ("needs_seeding", "?"),
            ("started", "<f8"),
            ("last_event", "<f8"),
            ("texts", "<u8"),  # their hash, by which a reader decodes each distinct set once
            ("targets", _TARGET, (targets,)),
        ]
    )


def summarise(monitor: "Monitor", cases: CaseTable) -> list[bytes]:
    """Of open cases that are under the monitor's rules."""
    sla, vocabulary, head = monitor.sla, monitor.model.encoder.vocabulary, cases.head
    labels = map(cases.attribute_keys, monitor.rules.label)
    keys = vocabulary.places(head["step"]), assignees(cases, monitor.rules), *labels
    distinct, codes = distinct_rows(keys)
    names = [vocabulary.names[step] or OTHER for step in distinct[0].tolist()]
    texts = list(map(_encode, zip(names, *map(cases.texts.of, distinct[1:]), strict=True)))
    records = np.empty(len(cases), _layout(len(sla.targets)))
    hashes = np.array(list(map(xxh3_64_intdigest, texts)), np.uint64)
    records["rules"], records["texts"] = sla.key, hashes[codes]
    for name in ("status", "lead", "needs_seeding"):
        records[name] = head[name]
    records["started"], records["last_event"] = head["start"], head["time"]

    targets, clocks = records["targets"], cases.clocks(len(sla.targets))
    standings, source = cases.standings(len(sla.targets)), clocks["source"]
    on_hold = (clocks["phase"] == Phase.PAUSED) & (source == BY_SLA) & np.isinf(clocks["expires"])
    due = np.where(on_hold, clocks["allowed"] - clocks["used"], clocks["deadline"])
    if len(sla.targets) == 1:  # beside agreed targets, a made-up deadline counts for nothing
        made_up = records["started"][:, None] + monitor.model.card.typical_duration
        due = np.where(source == NO_DEADLINE, made_up, due)
    targets["status"] = np.where(np.isnan(due), ABSENT, standings["status"])
    targets["is_agreed"], targets["is_on_hold"] = source != NO_DEADLINE, on_hold
    targets["risk"], targets["due"] = standings["risk"], due
    fixed = records.view(f"V{records.itemsize}").tolist()
    return list(map(bytes.__add__, fixed, map(texts.__getitem__, codes.tolist())))


def assignees(cases: CaseTable, rules: Rules) -> Integers:
    """The keys of their names."""
    if rules.assignee:
        return cases.attribute_keys(rules.assignee)
    return cases.head["resource"] * (not rules.no_resources)


def outdated(sla: Sla, summaries: Mapping[str, bytes]) -> list[str]:
    """The cases whose summaries were made under other rules."""
    key = sla.key.to_bytes(4, "little")
    if all(map(bytes.startswith, summaries.values(), repeat(key))):
        return []
    return [case_id for case_id, each in summaries.items() if not each.startswith(key)]


@dataclass(frozen=True)
class OpenCases:
    """A row for each open case, as of `now`. Properties are [cases, targets]."""

    sla: Sla
    ids: NDArray[np.object_]
    records: NDArray[Any]
    activity: Column[str]
    assignee: Column[str]
    labels: Column[Labels]
    now: float = 0.0

    @classmethod
    def of(cls, monitor: "Monitor", summaries: Mapping[str, bytes]) -> Self:
        layout, names = _layout(len(monitor.sla.targets)), monitor.rules.label
        size, values = layout.itemsize, list(summaries.values())
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        windows = sliding_window_view(np.frombuffer(b"".join([*values, bytes(size)]), "u1"), size)
        records = windows[lengths.cumsum() - lengths].view(layout).ravel()
        distinct, codes = np.unique(records["texts"], return_inverse=True)
        examples = np.empty(len(distinct), np.int64)
        examples[codes] = np.arange(len(codes))
        texts = Column([_decode(values[at][size:]) for at in examples.tolist()], codes)
        return cls(
            monitor.sla,
            np.fromiter(summaries, object, len(summaries)),
            records,
            texts.map(lambda each: each[0]),
            texts.map(lambda each: each[1]),
            texts.map(lambda each: each[2:]).map(lambda own: tuple(zip(names, own, strict=True))),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def where(self, passes: Flags) -> Self:
        if passes.all():
            return self
        return replace(
            self,
            ids=self.ids[passes],
            records=self.records.compress(passes),
            activity=self.activity.take(passes),
            assignee=self.assignee.take(passes),
            labels=self.labels.take(passes),
        )

    def with_part_of_id(self, part: str) -> Flags:
        part, ids = searchable(part), self.ids.tolist()
        return np.array([part in (e.lower() if e.isascii() else searchable(e)) for e in ids], bool)

    @property
    def status(self) -> Integers:
        return self.records["targets"]["status"]

    @property
    def is_agreed(self) -> Flags:
        return self.records["targets"]["is_agreed"]

    @property
    def is_on_hold(self) -> Flags:
        return self.records["targets"]["is_on_hold"]

    @property
    def is_open(self) -> Flags:
        return self.status < MET

    @property
    def can_be_met(self) -> Flags:
        return self.is_open & (self.status != OVERDUE)

    @property
    def risk(self) -> Floats:
        return self.records["targets"]["risk"] / 10_000

    @cached_property
    def deadline(self) -> Floats:
        """For a clock on hold, the one that it would have if it went on now."""
        due = np.nan_to_num(self.records["targets"]["due"])
        for index, target in enumerate(self.sla.targets):
            rows = self.is_on_hold[:, index]
            due[rows, index] = target.calendar.after_many(self.now, due[rows, index])
        return due

    @cached_property
    def time_left(self) -> Floats:
        """In working seconds, which are the time in which something can be done."""
        pairs = zip(self.sla.targets, self.deadline.T, strict=True)
        return np.column_stack([each.calendar.between_many(self.now, own) for each, own in pairs])


def searchable(text: str) -> str:
    """Alike for any letter case, Unicode form, width and accents.

    >>> searchable("Ü-\uff11") == searchable("u\u0308-1") == "u-1"
    True
    """
    return "".join(each for each in normalize("NFKD", text).casefold() if not combining(each))
