"""The event, and its decoding from and encoding to a JSON message on the events topic."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from itertools import repeat
from typing import Any

import msgspec

from forecase.events.messages import MAX_FIELD_CHARACTERS, EventMessage

MAX_MESSAGE_BYTES = 256 * 1024
MAX_NESTING = 32
TOO_LARGE = f"the message is larger than {MAX_MESSAGE_BYTES} bytes"
# How a message from `sync` or `receive` begins. It has been through the user's mapping already.
MAPPED = b'{"forecase":1,'

# A day inside what `datetime` holds, so that no zone's offset carries a time out of range.
EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
LATEST = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


class Event(msgspec.Struct, gc=False):
    """One accepted event. Times are seconds since 1970, and an empty string means absent."""

    case_id: str
    activity: str
    time: float
    resource: str = ""
    lifecycle: str = ""
    deadline: float | None = None
    end: bool = False
    event_id: str = ""
    attributes: dict[str, Any] | None = None


class UnusableMessageError(ValueError):
    """A message that is not a valid event. The text is the reason given in its rejection."""


_NO_BRACKETS = bytes(set(range(256)) - set(b"{[\n"))
_decode_message = msgspec.json.Decoder(EventMessage).decode
_encode = msgspec.json.Encoder(enc_hook=str).encode


def decode_event(value: bytes, zone: tzinfo = UTC) -> Event:
    """Accept a message in the event's own schema, or raise `UnusableMessageError`.

    Times that name no zone are in `zone`.
    """
    return _event(parse_message(value, _decode_message), zone)


def decode_events(values: Sequence[bytes], zone: tzinfo = UTC) -> Iterator[Event]:
    """`decode_event` of each. The limits are checked for all at once, where that settles it."""
    brackets = b"\n".join(values).translate(None, _NO_BRACKETS).split(b"\n")
    is_shallow = len(brackets) == len(values) and max(map(len, brackets)) <= MAX_NESTING
    if is_shallow and max(map(len, values)) <= MAX_MESSAGE_BYTES:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            return map(_event, list(map(_decode_message, values)), repeat(zone))
    return map(decode_event, values, repeat(zone))


def _event(message: EventMessage, zone: tzinfo) -> Event:
    case_id, activity = str(message.case_id).strip(), message.activity.strip()
    if not (case_id and activity):
        raise UnusableMessageError("the case_id or the activity is blank")
    resource, lifecycle, event_id = message.resource, message.lifecycle, message.event_id
    return Event(
        case_id,
        activity,
        to_seconds(message.timestamp, zone),
        "" if resource is None else str(resource).strip(),
        lifecycle.strip() if lifecycle else "",
        _deadline(message.deadline, zone) if message.deadline else None,
        message.end is True,
        "" if event_id is None else str(event_id).strip(),
        message.attributes or None,
    )


def parse_message(value: bytes, decode: Callable[[bytes], Any] = msgspec.json.decode) -> Any:
    """A message's JSON, if it keeps within the limits."""
    if len(value) > MAX_MESSAGE_BYTES:
        raise UnusableMessageError(TOO_LARGE)
    try:
        brackets = value.count(b"{") + value.count(b"[")
        if brackets <= MAX_NESTING or not is_too_deep(msgspec.json.decode(value)):
            return decode(value)
    except RecursionError:
        pass
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnusableMessageError(str(error)[:MAX_FIELD_CHARACTERS]) from None
    raise UnusableMessageError(f"the message is nested more than {MAX_NESTING} deep")


def encode_event(event: Event) -> bytes:
    deadline = None if event.deadline is None else to_datetime(event.deadline).isoformat()
    return _encode(
        EventMessage(
            event.case_id,
            event.activity,
            to_datetime(event.time),
            event.resource or None,
            event.lifecycle or None,
            deadline,
            event.end or None,
            event.event_id or None,
            event.attributes or None,
        )
    )


def without_resources(events: Iterable[Event]) -> list[Event]:
    return [msgspec.structs.replace(each, resource="") for each in events]


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds if seconds < LATEST else LATEST, UTC)


def start_of_day(day: date, zone: tzinfo) -> float:
    """Its first moment, also where the clocks skip midnight or show it twice."""
    return to_seconds(datetime.combine(day, time.min), zone)


def end_of_day(day: date, zone: tzinfo) -> float:
    """The deadline that a due date stands for: it lasts through its day."""
    return start_of_day(day + timedelta(1), zone) if day < date.max else LATEST


def as_text(value: object) -> str:
    """A record's value as a field, an attribute or a filter has it. Null is absent, and so "".

    >>> as_text("Close  "), as_text(17.0), as_text([True])
    ('Close', '17', '[true]')
    """
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    # Spreadsheets, databases and pandas columns with gaps hold the id 17 as 17.0.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, Decimal):
        return f"{value:f}" if value != (whole := value.to_integral_value()) else f"{whole:f}"
    return _encode(value).decode()


def is_too_deep(parsed: object) -> bool:
    level = [parsed]
    for _ in range(MAX_NESTING):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list)
        ]
    return bool(level)


def to_seconds(moment: datetime, zone: tzinfo) -> float:
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    return seconds if EARLIEST < seconds < LATEST else min(max(seconds, EARLIEST), LATEST)


def _deadline(text: str, zone: tzinfo) -> float:
    try:
        if len(text) == len("2026-03-16"):
            return end_of_day(msgspec.convert(text, date), zone)
        return to_seconds(msgspec.convert(text, datetime), zone)
    except msgspec.ValidationError as error:
        raise UnusableMessageError(f"{error} - at `$.deadline`") from None
