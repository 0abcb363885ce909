"""Decodes the messages of an events topic, whatever their shape, by the record mapping."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any, cast

from forecase.config.settings import SourceOptions
from forecase.events.event import (
    MAPPED,
    Event,
    UnusableMessageError,
    as_text,
    decode_event,
    decode_events,
    end_of_day,
    parse_message,
    to_seconds,
)
from forecase.events.logical_types import Schema
from forecase.events.mapping import (
    FALSE_WORDS,
    FIELDS,
    NO_DEADLINE_WORDS,
    REQUIRED_FIELDS,
    TRUE_WORDS,
    RecordMapping,
    is_iso,
    time_as_iso,
)
from forecase.events.messages import MAX_FIELD_CHARACTERS
from forecase.events.paths import embedded_json
from forecase.events.pseudonyms import Pseudonyms, key_id_of
from forecase.times import find_zone

# Confluent's framing begins with a zero and the schema's id, in four bytes.
FRAME_BYTES = 5

_NO_FIELDS = dict.fromkeys(FIELDS, "")

Deserializer = Callable[[bytes], tuple[Any, Schema]]


def _without_registry(value: bytes) -> tuple[Any, Schema]:
    raise UnusableMessageError(
        "the message is Avro, Protobuf or JSON Schema in Confluent's framing, with schema "
        f"{int.from_bytes(value[1:FRAME_BYTES])}, and needs --schema-registry"
    )


class EventDecoder:
    """Decodes and filters the messages of an events topic.

    Only a message's bytes decide what becomes of it, so the worker and the archive agree.
    """

    def __init__(
        self,
        options: SourceOptions = SourceOptions(),
        zone: tzinfo = UTC,
        deserialize: Deserializer = _without_registry,
    ) -> None:
        own_zone = options.topic_timezone
        self._zone = find_zone(own_zone, "--topic-timezone") if own_zone else zone
        self._options, self._is_plain = options, not options.is_shaped
        self._mapping, self._deserialize = RecordMapping(options), deserialize
        self._unfinished: bytes | None = None
        key = options.pseudonym_key
        self._pseudonyms = None if key is None else Pseudonyms(key)
        self.pseudonym_key_id = key_id_of(key)

    def decode(self, value: bytes | None) -> Event | None:
        """None for a tombstone or a message that is filtered out. Raises `UnusableMessageError`."""
        event = None if value is None else self._decode(value)
        if self._pseudonyms and event:
            self._pseudonyms.apply(event)
        return event

    def decode_all(self, values: Sequence[bytes | None]) -> list[Event | str | None]:
        """As `decode` gives each, or else the reason why it is unusable."""
        if self._is_plain and not self._pseudonyms and None not in values:
            with suppress(UnusableMessageError):
                return list(decode_events(cast(Sequence[bytes], values), self._zone))
        return list(map(self._decode_or_reason, values))

    def _decode_or_reason(self, value: bytes | None) -> Event | str | None:
        try:
            return self.decode(value)
        except UnusableMessageError as error:
            return str(error)

    def _decode(self, value: bytes) -> Event | None:
        if self._is_plain or value.startswith(MAPPED):
            try:  # A short cut for a message that keeps to the event's schema.
                return decode_event(value, self._zone)
            except UnusableMessageError:
                if value.startswith(MAPPED):
                    raise
        if len(value) >= FRAME_BYTES and value[0] == 0:
            self._unfinished = value
            record, schema = self._deserialize(value)
            self._unfinished = None
        else:
            record, schema = parse_message(value), None
        return self._event(record, schema) if self._mapping.accepts(record, schema) else None

    def check(self) -> None:
        """Raise again if a message could not get its schema, and still cannot."""
        with suppress(UnusableMessageError):
            self.decode(self._unfinished)
        self._unfinished = None

    def _event(self, record: Any, schema: Schema) -> Event:
        found, named = self._mapping.values(record, schema)
        sent = found.pop("attributes", None) or {}
        sent = embedded_json(sent) if isinstance(sent, str) else sent
        if not isinstance(sent, dict):
            raise self._unusable("attributes", "is not an object")
        text = _NO_FIELDS.copy()
        for name, value in found.items():
            if isinstance(value, (dict, list)):
                raise self._unusable(name, "is an object or a list")
            text[name] = written = as_text(value)
            if len(written) > MAX_FIELD_CHARACTERS:
                raise self._unusable(name, f"is longer than {MAX_FIELD_CHARACTERS} characters")
        for name in REQUIRED_FIELDS:
            if not text[name]:
                raise UnusableMessageError(f"there is no {name} at {self._mapping.fields[name]}")
        if (end := text["end"].lower()) not in FALSE_WORDS and end not in TRUE_WORDS:
            raise self._unusable("end", "is neither true nor false")
        return Event(
            text["case_id"],
            text["activity"],
            self._time("timestamp", text["timestamp"]),
            text["resource"],
            text["lifecycle"],
            None if (due := text["deadline"]) in NO_DEADLINE_WORDS else self._time("deadline", due),
            end in TRUE_WORDS,
            text["event_id"],
            (sent | named) or None,
        )

    def _time(self, name: str, text: str) -> float:
        is_due = name == "deadline"
        if is_iso(iso := time_as_iso(text, self._options, is_due)):
            with suppress(ValueError):
                moment = datetime.fromisoformat(iso.upper())
                if is_due and len(iso) <= len("2026-03-16"):
                    return end_of_day(moment.date(), self._zone)
                return to_seconds(moment, self._zone)
        raise self._unusable(name, "is not in ISO 8601, epoch time or --time-format")

    def _unusable(self, name: str, problem: str) -> UnusableMessageError:
        return UnusableMessageError(f"the {name} at {self._mapping.fields[name]} {problem}")
