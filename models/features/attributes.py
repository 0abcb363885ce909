"""Attributes that the user chose as inputs: numbers by their rank, anything else by category."""

import math
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from forecase.models.case.table import CaseTable
from forecase.models.distribution import Floats, Integers
from forecase.models.features.layout import Features

MAX_CATEGORIES = 48
MIN_CATEGORY_CASES = 5
_RAMPS = 8
# A value that stands for all the values of the training cases at once.
USUAL = "\0usual"


class AttributeCode(msgspec.Struct, frozen=True):
    """The encoding of one attribute, as learned from the training cases."""

    name: str
    edges: list[float] = []
    categories: list[str] = []
    usual: list[float] = []  # the mean of the columns. Without it, all values count alike

    @classmethod
    def learn(cls, name: str, values: Sequence[str]) -> "AttributeCode":
        """From each case's value."""
        counts = Counter(filter(None, values))
        numbers = np.array([_number(value) for value in counts.elements()])
        if len(counts) > _RAMPS and np.isfinite(numbers).mean() > 0.95:
            edges = np.quantile(numbers[np.isfinite(numbers)], np.linspace(0, 1, _RAMPS + 1))
            code = cls(name, edges=np.unique(edges).tolist())
        else:
            common = counts.most_common(MAX_CATEGORIES)
            code = cls(name, categories=[value for value, n in common if n >= MIN_CATEGORY_CASES])
        usual = np.array(list(counts.values())) @ code._columns(list(counts))
        return msgspec.structs.replace(code, usual=(usual / max(counts.total(), 1)).tolist())

    @property
    def width(self) -> int:
        return len(self.edges) or len(self.categories) + 1

    def encode(self, cases: CaseTable) -> Features:
        """[cases, columns]. The last column says that the value is absent or unknown."""
        keys, places = np.unique(cases.attribute_keys(self.name), return_inverse=True)
        columns = self._columns(values := cases.texts.of(keys))
        if USUAL in values:
            known = self.categories or list(map(str, self.edges)) or [""]
            usual = self.usual or self._columns(known).mean(axis=0)
            columns[values.index(USUAL)] = usual
        return columns.astype(np.float32)[places]

    def groups(self, cases: CaseTable) -> Integers:
        """The place of each one's category, or of its number among the edges."""
        columns = self.encode(cases)
        if not self.edges:
            return columns.argmax(axis=1)
        return np.where(columns[:, -1], len(self.edges), (columns[:, :-1] > 0).sum(axis=1))

    def _columns(self, values: list[str]) -> Floats:
        if self.edges:
            numbers = np.array([_number(value) for value in values])[:, None]
            ramps = ((numbers - self.edges[:-1]) / np.diff(self.edges)).clip(0, 1) - 0.5
            return np.hstack([np.nan_to_num(ramps), np.isnan(numbers)])
        places = {value: place for place, value in enumerate(self.categories)}
        return np.eye(len(places) + 1)[[places.get(value, -1) for value in values]]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
