"""Many cases' states at once: packed in a table to be read, or unpacked to be changed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from forecase.compiled import Bytes, Records
from forecase.config.targets import MAX_ATTRIBUTES
from forecase.models.case.hashing import text_key
from forecase.models.case.layout import (
    ATTRIBUTE,
    CASE,
    CLOCK,
    HEAD,
    HEAD_FIELDS,
    LISTS,
    MAX_NOTES,
    STANDING,
)
from forecase.models.case.packing import list_texts, pack_all, unpack_all
from forecase.models.case.state import Case
from forecase.models.distribution import Flags, Integers

_MAX_TEXTS = 2 * MAX_ATTRIBUTES + MAX_NOTES + 6
_ITEM_SIZES = np.array([kind.itemsize for kind, _ in LISTS.values()])


class Texts(dict[int, str]):
    """Texts by their keys."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        super().__init__({text_key(each): each for each in {"", *texts}})

    def add(self, text: str) -> int:
        self[key := text_key(text)] = text
        return key

    def of(self, keys: Integers) -> list[str]:
        return list(map(self.__getitem__, keys.tolist()))


@dataclass(frozen=True)
class CaseTable:
    """A row for each of some packed records. Choosing rows copies none of them."""

    packed: Bytes
    starts: Integers
    texts: Texts

    @classmethod
    def of(cls, cases: Collection[Case]) -> Self:
        records = [each.record for each in cases]
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        packed = np.frombuffer(bytearray().join(records), np.uint8)
        texts = Texts(chain.from_iterable([each.texts for each in cases]))
        return cls(packed, sizes.cumsum() - sizes, texts)

    @classmethod
    def of_records(cls, records: Records, texts: Texts) -> Self:
        packed, bounds = _pack(records)
        return cls(packed, bounds[:-1], texts)

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        texts, sizes = Texts(), np.array([len(each.packed) for each in tables])
        for each in tables:
            texts |= each.texts
        starts = [each.starts + at for each, at in zip(tables, sizes.cumsum() - sizes, strict=True)]
        return cls(np.concatenate([each.packed for each in tables]), np.concatenate(starts), texts)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Flags | Integers) -> Self:
        return type(self)(self.packed, np.ascontiguousarray(self.starts[rows]), self.texts)

    @cached_property
    def head(self) -> Records:
        return self._read(self.starts, HEAD)

    def column(self, name: str) -> NDArray[Any]:
        """One field of the head, which for a whole log takes far less memory."""
        kind, offset = HEAD_FIELDS[name][:2]
        return self._read(self.starts + offset, kind)

    def steps(self) -> tuple[list[tuple[str, str]], Integers]:
        """The distinct pairs of last activity and lifecycle, and each row's place among them."""
        return distinct_steps(self.column("activity"), self.column("lifecycle"), self.texts)

    def text(self, name: str) -> list[str]:
        return self.texts.of(self.column(name))

    def clocks(self, targets: int) -> Records:
        """[cases, targets], for cases that are all under rules with so many."""
        return self._read(self.starts[:, None] + _offsets(0, CLOCK, targets), CLOCK)

    def standings(self, targets: int) -> Records:
        offsets = _offsets(targets * CLOCK.itemsize, STANDING, targets)
        return self._read(self.starts[:, None] + offsets, STANDING)

    def last_items(self, name: str) -> Records:
        """Of a list that no case has empty."""
        (starts, counts), (kind, _) = self._locate(name), LISTS[name]
        return self._read(starts + (counts - 1) * kind.itemsize, kind)

    def attribute_keys(self, name: str) -> Integers:
        """Those of each case's value, with 0 where it has none."""
        (rows, items), keys = self._attributes, np.zeros(len(self), np.int64)
        own = items["name"] == text_key(name)
        keys[rows[own]] = items["value"][own]
        return keys

    def attribute(self, name: str) -> list[str]:
        return self.texts.of(self.attribute_keys(name))

    def labels(self, names: Sequence[str]) -> list[dict[str, str]]:
        rows = zip(*map(self.attribute, names), strict=True) if names else [()] * len(self)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def unpack(self) -> Records:
        unpack_all(self.packed, self.starts, records := np.empty(len(self), CASE))
        return records

    @cached_property
    def _attributes(self) -> tuple[Integers, Records]:
        """Those of all the cases, and the row of each."""
        starts, counts = self._locate("attributes")
        rows = np.repeat(np.arange(len(self)), counts)
        places = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        return rows, self._read(starts[rows] + places * ATTRIBUTE.itemsize, ATTRIBUTE)

    def _locate(self, name: str) -> tuple[Integers, Integers]:
        """Where each case's list begins, and how long it is."""
        index = list(LISTS).index(name)
        counts = self._read(self.starts, f"V{index + 1}").view(np.uint8).reshape(-1, index + 1)
        before = counts[:, :index] @ _ITEM_SIZES[:index]
        return self.starts + HEAD.itemsize + before, counts[:, index].astype(np.int64)

    def _read(self, offsets: Integers, kind: DTypeLike) -> NDArray[Any]:
        size = np.dtype(kind).itemsize
        at_every_byte = (max(len(self.packed) - size + 1, 0),), f"V{size}", self.packed, 0, (1,)
        return np.ndarray(*at_every_byte)[offsets].view(kind)


class CaseRecords:
    """Some cases, unpacked. Changes to the `records` reach them with `save`."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self.cases = list(cases)
        table = CaseTable.of(self.cases)
        self.records, self.texts = table.unpack(), table.texts

    def save(self) -> None:
        packed, bounds = _pack(self.records)
        keys, key_bounds = np.empty(len(self.cases) * _MAX_TEXTS, np.int64), np.empty_like(bounds)
        list_texts(self.records, keys, key_bounds)
        texts = tuple(self.texts.of(keys[: key_bounds[-1]]))
        changed = pieces(packed.tobytes(), bounds), pieces(texts, key_bounds)
        for case, record, own in zip(self.cases, *changed, strict=True):
            case.record, case.texts = record, own


def distinct_steps(
    activities: Integers, lifecycles: Integers, texts: Texts
) -> tuple[list[tuple[str, str]], Integers]:
    _, first, places = np.unique(activities * 3 + lifecycles, True, True)
    return list(zip(texts.of(activities[first]), texts.of(lifecycles[first]), strict=True)), places


def pieces(whole: Any, bounds: Integers) -> list[Any]:
    return [whole[start:end] for start, end in pairwise(bounds.tolist())]


def _pack(records: Records) -> tuple[Bytes, Integers]:
    packed, bounds = np.empty(records.nbytes, np.uint8), np.empty(len(records) + 1, np.int64)
    pack_all(records, packed, bounds)
    return packed[: bounds[-1]], bounds


def _offsets(after: int, kind: np.dtype[Any], count: int) -> Integers:
    return HEAD.itemsize + after + np.arange(count) * kind.itemsize
