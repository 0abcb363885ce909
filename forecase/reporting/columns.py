"""A dictionary-encoded column, by which many rows are filtered and grouped at numpy's speed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from forecase.models.distribution import Flags, Floats, Integers

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)

# A case's labels as names and values, in a form that can be a key.
Labels = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Column(Generic[T]):
    """The distinct values, and each row's place among them.

    >>> Column.of("abca").map(str.upper).sums([[1], [2], [3], [4]])["A"]
    array([5.])
    """

    values: list[T]
    codes: Integers

    @staticmethod
    def of(rows: Iterable[U]) -> "Column[U]":
        places = defaultdict[U, int](count().__next__)
        codes = np.fromiter(map(places.__getitem__, rows), np.int64)
        return Column(list(places), codes)

    def map(self, change: Callable[[T], U]) -> "Column[U]":
        changed = Column.of(map(change, self.values))
        return Column(changed.values, changed.codes[self.codes])

    @property
    def present(self) -> list[T]:
        """The values that some row has."""
        return [self.values[code] for code in np.flatnonzero(np.bincount(self.codes)).tolist()]

    def take(self, rows: Flags | Integers) -> "Column[T]":
        return Column(self.values, self.codes[rows])

    def where(self, passes: Callable[[T], bool]) -> Flags:
        return np.array([passes(each) for each in self.values], bool)[self.codes]

    def sums(self, numbers: ArrayLike) -> dict[T, Floats]:
        """For each value that some row has, the sum of its [rows, n] numbers."""
        size = len(self.values)
        totals = np.array([np.bincount(self.codes, e, size) for e in np.transpose(numbers)]).T
        present = np.flatnonzero(np.bincount(self.codes, minlength=size))
        return {self.values[code]: totals[code] for code in present.tolist()}


def label_column(labels: Column[Labels], name: str) -> Column[str]:
    return labels.map(lambda each: dict(each).get(name, ""))


def joined(labels: Labels) -> str:
    """All of a case's labels in one, as the gauges have them."""
    return " / ".join(value for _, value in labels)


def distinct_rows(columns: Sequence[Integers]) -> tuple[list[Integers], Integers]:
    """The same columns with each row once, and each row's place among those."""
    order = np.lexsort(columns)
    ordered = [each[order] for each in columns]
    is_new = np.ones(len(order), bool)
    is_new[1:] = np.any([each[1:] != each[:-1] for each in ordered], axis=0)
    places = np.empty_like(order)
    places[order] = is_new.cumsum() - 1
    return [each[is_new] for each in ordered], places
