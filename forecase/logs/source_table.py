"""The raw table that every format's reader returns, and errors that name a row and column."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forecase.errors import ForecaseError

Mask = NDArray[np.bool_]
SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class SourceTable:
    """A log's columns as its format gave them, before any is mapped to a field.

    Columns and places are fetched on demand, as most of them are never needed.
    """

    source: str
    names: Sequence[str]
    values_at: Callable[[int], pa.Array | pa.ChunkedArray]
    # From a row's index to words such as "line 12".
    locate: Callable[[int], str]
    # Each row's `attributes` object, in formats that have one.
    nested_attributes: Callable[[], Sequence[dict[str, Any] | None]] = tuple
    # The columns that may be attributes without being asked for by name.
    attribute_names: Sequence[str] = ()
    # The rows as objects, in formats that are made of them.
    records: Sequence[dict[str, Any]] = ()
    is_archive: bool = False

    def with_columns(self, added: Mapping[str, pa.Array | pa.ChunkedArray]) -> "SourceTable":
        """One that has the name of a present column takes its place."""
        names = [*self.names, *sorted(added.keys() - set(self.names))]
        return replace(
            self,
            names=names,
            values_at=lambda at: added[names[at]] if names[at] in added else self.values_at(at),
        )

    def column(self, name: str) -> "Column":
        if self.names.count(name) > 1:
            raise ForecaseError(f"{self.source} has several columns called {name!r}. Rename one.")
        return Column(self, name, self.values_at(self.names.index(name)))


@dataclass(frozen=True)
class Column:
    """One column's values, in the type that the source gave them."""

    table: SourceTable
    name: str
    values: pa.Array | pa.ChunkedArray

    def refuse(self, bad: Mask | pa.Array | pa.ChunkedArray, problem: str, advice: str) -> None:
        """Raise for the first bad row, if there is one. `problem` follows the row's value."""
        rows = np.flatnonzero(bad)
        if not len(rows):
            return
        first = int(rows[0])
        others = f" ({len(rows):,} rows are like this)" if len(rows) > 1 else ""
        raise ForecaseError(
            f"{self.table.source}, {self.table.locate(first)}: {self._shown(first)} in column "
            f"{self.name!r} {problem}{others}. {advice}"
        )

    def _shown(self, row: int) -> str:
        value = self.values[row]
        # Arrow's own text for a time, since Python's datetime holds fewer years.
        held = value.cast(pa.string()) if pa.types.is_temporal(value.type) else value
        return quoted(str(held)) if value.is_valid and str(held).strip() else "an empty value"


def quoted(text: str) -> str:
    """Text from a file, made short and safe to print."""
    return repr(text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "...")
