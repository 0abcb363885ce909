"""A batch of events as columns of numbers, which is how a case's state is updated from them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from forecase.compiled import Records, record_type
from forecase.events.event import Event, as_text
from forecase.events.synced import BACK, EXPORTED, GONE, LAST, MORE, SYNCED
from forecase.models.case.hashing import resource_key, step_key, text_key
from forecase.models.case.layout import ATTRIBUTE
from forecase.models.case.table import Texts
from forecase.models.sla.targets import match_key

MAX_TEXT_CHARACTERS = 128

# What a row is: a step of its case, one that the case was seeded with, one of the notices of
# `sync`, or a call to check the case at that time.
STEP, SEEDED, IS_GONE, IS_BACK, CHECK = range(5)
# Whether it came by `sync`, and there as the last of its case.
UNSYNCED, SYNCED_LAST, SYNCED_MORE, SYNCED_OTHERWISE = range(4)

EVENT = record_type(
    ("case", "i8"),  # a row of the cases
    ("kind", "i1"),
    ("mark", "i1"),
    ("is_end", "?"),
    ("time", "f8"),
    ("received", "f8"),  # its Kafka record's time
    ("deadline", "f8"),
    ("id", "i8"),
    ("step", "u8"),
    ("activity", "i8"),
    ("lifecycle", "i8"),
    ("resource", "i8"),
    ("resource_key", "u4"),
)

_KINDS = {GONE: IS_GONE, BACK: IS_BACK, EXPORTED: IS_BACK}
_MARKS = {"": UNSYNCED, LAST: SYNCED_LAST, MORE: SYNCED_MORE}

K = TypeVar("K", bound=Hashable)


class EventColumns(NamedTuple):
    """A row for each event."""

    events: Records
    attributes: Records  # [events, the attributes that are kept], with no value where absent


def event_columns(
    events: Sequence[Event],
    rows: Mapping[str, int],
    texts: Texts,
    kept: Sequence[str],
    with_resources: bool,
) -> EventColumns:
    """`rows` numbers the cases. `texts` gains those of the events."""
    own = np.zeros(len(events), EVENT)
    own["case"] = [rows[each.case_id] for each in events]
    own["time"], own["received"] = [each.time for each in events], np.nan
    deadlines, ids = [each.deadline for each in events], [each.event_id for each in events]
    own["deadline"] = np.nan if deadlines.count(None) == len(events) else np.array(deadlines, float)
    own["id"] = list(map(text_key, ids)) if any(ids) else 0
    own["is_end"] = [each.end for each in events]

    def describe_step(step: tuple[str, str]) -> tuple[int, ...]:
        return _KINDS.get(step[0], STEP), step_key(*step), *map(texts.add, step)

    def describe_resource(resource: str) -> tuple[int, int]:
        return texts.add(resource[:MAX_TEXT_CHARACTERS]), resource_key(resource)

    def describe_value(value: str) -> tuple[int, int]:
        match = match_key(text := value.strip()[:MAX_TEXT_CHARACTERS])
        return texts.add(text) if match else 0, match

    resources = [each.resource for each in events] if with_resources else [""] * len(events)
    steps = [(each.activity, each.lifecycle) for each in events]
    _fill(own, ["kind", "step", "activity", "lifecycle"], steps, describe_step)
    _fill(own, ["resource", "resource_key"], resources, describe_resource)

    attributes, sent = np.zeros((len(events), len(kept)), ATTRIBUTE), [e.attributes for e in events]
    if any(sent) and any(marks := _values(sent, SYNCED, [""] * len(events))):
        own["mark"] = [_MARKS.get(each, SYNCED_OTHERWISE) for each in marks]
    for column, name in zip(attributes.T, kept, strict=True):
        column["name"] = texts.add(name)
        values = _values(sent, name, resources if name == "resource" else [""] * len(events))
        _fill(column, ["value", "match"], values, describe_value)
    return EventColumns(own, attributes)


def _values(sent: Iterable[dict[str, Any] | None], name: str, otherwise: list[str]) -> list[str]:
    found = [own.get(name, e) if own else e for own, e in zip(sent, otherwise, strict=True)]
    return found if set(map(type, found)) <= {str} else list(map(as_text, found))


def _fill(
    target: Records, fields: list[str], values: list[K], describe: Callable[[K], tuple[int, ...]]
) -> None:
    """Each distinct value is described once."""
    places = {value: place for place, value in enumerate(set(values))}
    kind: DTypeLike = [(name, target.dtype[name]) for name in fields]
    described: NDArray[Any] = np.array(list(map(describe, places)), kind)
    codes = np.fromiter(map(places.__getitem__, values), np.intp, len(values))
    for name in fields:
        target[name] = described[name][codes]
