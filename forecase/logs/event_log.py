"""`EventLog`: an event log in memory, whatever it was read from."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from forecase.config.settings import LogOptions
from forecase.events.event import Event
from forecase.logs.columns import USUAL_NAMES, match_columns

EVENTS_PER_CHUNK = 16_384


@dataclass(frozen=True, eq=False)
class EventLog:
    """Events in time order, with ties in the order of the source.

    `table` has the text columns case_id, activity, resource, lifecycle and event_id, the UTC times
    timestamp and deadline, and the flag end. `attributes` holds other columns as text, row for row.
    Absent text is "" and an absent deadline is NaT. `columns` names the source of each field.
    """

    table: pd.DataFrame
    attributes: pd.DataFrame
    columns: dict[str, str]
    # The names of the source's remaining columns.
    unread: tuple[str, ...] = ()

    def events(self) -> Iterator[Event]:
        """Yield every event. They are made a chunk at a time, so that memory stays flat."""
        for start in range(0, len(self.table), EVENTS_PER_CHUNK):
            rows = slice(start, start + EVENTS_PER_CHUNK)
            chunk = self.table.iloc[rows]
            yield from map(
                Event,
                _values(chunk["case_id"]),
                _values(chunk["activity"]),
                _seconds(chunk["timestamp"]),
                _values(chunk["resource"]),
                _values(chunk["lifecycle"]),
                _seconds(chunk["deadline"]),
                _values(chunk["end"]),
                _values(chunk["event_id"]),
                _present_attributes(self.attributes.iloc[rows]),
            )

    def to_frame(self) -> pd.DataFrame:
        """The fields and attributes side by side, which read again as the same log."""
        fields = list(USUAL_NAMES)

        def apart(name: str) -> str:
            is_taken = name in match_columns([*fields, name], LogOptions()).values()
            while is_taken:
                name = f"other:{name}"
                is_taken = name in self.attributes
            return name

        return pd.concat([self.table[fields], self.attributes.rename(columns=apart)], axis=1)

    def summary(self) -> dict[str, Any]:
        """What `forecase inspect` reports, ready for JSON."""
        counts = self.table["activity"].value_counts()
        return {
            "cases": int(self.table["case_id"].nunique()),
            "events": len(self.table),
            "activities": len(counts),
            "activity_counts": {str(name): int(count) for name, count in counts.items()},
            "first": _to_the_second(self.table["timestamp"].min()),
            "last": _to_the_second(self.table["timestamp"].max()),
            "columns": dict(self.columns),
        }


def _values(column: pd.Series) -> list[Any]:
    # Equal texts share one object, or they would be most of the events' memory.
    places, distinct = column.factorize(use_na_sentinel=False)
    return distinct.to_numpy()[places].tolist()


def _seconds(column: pd.Series) -> list[Any]:
    moments = column.to_numpy("datetime64[us]")
    seconds = (moments.view(np.int64) / 1e6).astype(object)
    seconds[np.isnat(moments)] = None
    return seconds.tolist()


def _present_attributes(attributes: pd.DataFrame) -> Iterator[dict[str, Any] | None]:
    names = list(attributes.columns)
    if not names:
        return repeat(None)
    return (
        {name: value for name, value in zip(names, row, strict=True) if value} or None
        for row in zip(*(_values(attributes[name]) for name in names), strict=True)
    )


def _to_the_second(moment: pd.Timestamp) -> str | None:
    return None if pd.isna(moment) else moment.tz_localize(None).isoformat(timespec="seconds") + "Z"
