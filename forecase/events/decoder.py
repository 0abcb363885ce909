"""Decodes messages of any JSON shape into events, by the paths of --field, --only and --skip."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from typing import Any

import msgspec

from forecase.config.settings import SourceOptions
from forecase.events.event import (
    MAPPED,
    Event,
    UnusableMessageError,
    as_text,
    decode_event,
    parse_message,
    to_datetime,
    to_event,
)
from forecase.events.messages import EventMessage
from forecase.times import UNITS_PER_SECOND, epoch_unit

_FIELDS = EventMessage.__struct_fields__
_TEXT_FIELDS = ("activity", "lifecycle")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class EventDecoder:
    """Decodes and filters the messages of an events topic.

    Only a message's bytes decide what becomes of it, so the worker and the archive agree.
    """

    def __init__(self, options: SourceOptions = SourceOptions(), zone: tzinfo = UTC) -> None:
        self._zone, self._is_plain = zone, not options.is_shaped
        named = dict(each.split("=", 1) for each in options.field)
        self._paths = {name: named.pop(name, name) for name in _FIELDS}
        self._attribute_paths = named
        self._only, self._skip = _by_path(options.only), _by_path(options.skip)

    def decode(self, value: bytes | None) -> Event | None:
        """None for a tombstone or a message that is filtered out. Raises `UnusableMessageError`."""
        if value is None:
            return None
        if self._is_plain or value.startswith(MAPPED):
            return decode_event(value, self._zone)
        message = parse_message(value)
        if any(as_text(_at(message, path)) not in wanted for path, wanted in self._only.items()):
            return None
        if any(as_text(_at(message, path)) in unwanted for path, unwanted in self._skip.items()):
            return None
        try:
            return to_event(msgspec.convert(self._fields(message), EventMessage), self._zone)
        except msgspec.ValidationError as error:
            raise UnusableMessageError(str(error)) from None

    def _fields(self, message: Any) -> dict[str, Any]:
        fields = {name: _at(message, path) for name, path in self._paths.items()}
        for name in ("case_id", "activity", "timestamp"):
            if fields[name] is None:
                raise UnusableMessageError(f"there is no {name} at {self._paths[name]}")
        for name in _TEXT_FIELDS:
            if isinstance(fields[name], int):
                fields[name] = as_text(fields[name])
        fields["timestamp"] = _iso(fields["timestamp"])
        fields["deadline"] = _iso(fields["deadline"] or None, keep_date=True)  # 0 is none, too
        fields["end"] = _FLAGS.get(as_text(fields["end"]), fields["end"])
        if isinstance(fields["attributes"] or {}, dict):
            picked = {name: _at(message, path) for name, path in self._attribute_paths.items()}
            fields["attributes"] = (fields["attributes"] or {}) | picked
        return fields


def _by_path(conditions: Iterable[str]) -> dict[str, set[str]]:
    values = defaultdict(set)
    for path, _, value in (each.partition("=") for each in conditions):
        values[path].add(value)
    return values


def _at(value: Any, path: str) -> Any:
    """A number in the path picks from a list. None if the path leads nowhere."""
    for key in path.split("."):
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


def _iso(time: Any, keep_date: bool = False) -> Any:
    """An ISO date or time, or an epoch time in any unit, as RFC 3339. The rest is kept."""
    if isinstance(time, str) and time[4:5] == "-":
        kind = date if keep_date and len(time) <= len("2026-03-16") else datetime
        with suppress(ValueError):
            return kind.fromisoformat(time).isoformat()
    with suppress(TypeError, ValueError, OverflowError):
        if unit := epoch_unit(number := float(time)):
            return to_datetime(number / UNITS_PER_SECOND[unit]).isoformat()
    return time
