"""Packs a case's record into its used bytes, and unpacks it."""

import numpy as np

from forecase.compiled import Bytes, Record, Records, compiled, copy_bytes, inlined
from forecase.models.case.layout import CLOCK, HEAD, LISTS, STANDING, WHOLE
from forecase.models.case.timeline import DEADLINE
from forecase.models.distribution import Integers

_HEAD_BYTES, _CLOCK_BYTES, _STANDING_BYTES = HEAD.itemsize, CLOCK.itemsize, STANDING.itemsize
# For each list: where it lies in a record, the size of an item, and its cap.
_SHAPES = np.array([(kind.itemsize, cap) for kind, cap in LISTS.values()])
_SIZES = _SHAPES.prod(axis=1)
_LISTS = np.column_stack([_HEAD_BYTES + _SIZES.cumsum() - _SIZES, _SHAPES])


@inlined
def pack(records: Records, row: int, lists: int, packed: Bytes, start: int) -> int:
    """Write one record from `start` on, with only its first `lists`. Returns where it ends."""
    raw = records[row : row + 1].view(np.uint8)
    end = start + copy_bytes(packed[start:], raw[:_HEAD_BYTES])
    for index in range(WHOLE):
        if index >= lists:
            packed[start + index] = 0
        elif raw[index]:
            offset = _LISTS[index, 0]
            end += copy_bytes(packed[end:], raw[offset : offset + raw[index] * _LISTS[index, 1]])
    return end


@inlined
def unpack(packed: Bytes, start: int, records: Records, row: int) -> None:
    raw = records[row : row + 1].view(np.uint8)
    start += copy_bytes(raw, packed[start : start + _HEAD_BYTES])
    for index in range(WHOLE):
        size = raw[index] * _LISTS[index, 1]
        if raw[index] > _LISTS[index, 2] or start + size > len(packed):
            raise ValueError("a case's stored state is damaged")
        if size:
            start += copy_bytes(raw[_LISTS[index, 0] :], packed[start : start + size])


@inlined
def head_at(packed: Bytes, start: int) -> Record:
    """Of a packed record, as are the next two."""
    return packed[start : start + _HEAD_BYTES].view(HEAD)[0]


@inlined
def clock_at(packed: Bytes, start: int, target: int) -> Record:
    at = start + _HEAD_BYTES + target * _CLOCK_BYTES
    return packed[at : at + _CLOCK_BYTES].view(CLOCK)[0]


@inlined
def standing_at(packed: Bytes, start: int, target: int) -> Record:
    at = start + _HEAD_BYTES + head_at(packed, start).clocks_count * _CLOCK_BYTES
    return packed[at : at + (target + 1) * _STANDING_BYTES].view(STANDING)[target]


@compiled
def unpack_all(packed: Bytes, starts: Integers, records: Records) -> None:
    for row in range(len(starts)):
        unpack(packed, starts[row], records, row)


@compiled
def pack_all(records: Records, packed: Bytes, bounds: Integers) -> None:
    bounds[0] = 0
    for row in range(len(records)):
        bounds[row + 1] = pack(records, row, WHOLE, packed, bounds[row])


@compiled
def list_texts(records: Records, keys: Integers, bounds: Integers) -> None:
    """The keys of each record's texts, once each."""
    bounds[0] = 0
    for row in range(len(records)):
        bounds[row + 1] = bounds[row] + _list_texts(records[row], keys[bounds[row] :])


@inlined
def _list_texts(case: Record, keys: Integers) -> int:
    count = 0
    for key in (case.activity, case.lifecycle, case.resource):
        count = _include(keys, count, key)
    for each in case.attributes[: case.attributes_count]:
        count = _include(keys, _include(keys, count, each.name), each.value)
    for note in case.notes[: case.notes_count]:
        if note.name != DEADLINE:
            count = _include(keys, count, note.value)
    if case.last_pending_count:
        count = _include(keys, count, case.last_pending[0].model)
    if case.sampled_pending_count:
        count = _include(keys, count, case.sampled_pending[0].model)
    return count


@inlined
def _include(keys: Integers, count: int, key: int) -> int:
    for known in keys[:count]:
        if known == key:
            return count
    keys[count] = key
    return count + (key != 0)
