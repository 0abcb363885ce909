"""The logical types of Kafka Connect and Debezium: dates, zoneless times and decimals."""

from base64 import b64decode
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

# As Connect's JSON converter writes it. It comes with the message, so it may be anything.
Schema = dict[str, Any] | None

_DATES = ("io.debezium.time.Date", "org.apache.kafka.connect.data.Date")
# These count from 1970 on the database's clock, as if that were UTC.
_ZONELESS_PER_SECOND = {
    "io.debezium.time.Timestamp": 10**3,
    "io.debezium.time.MicroTimestamp": 10**6,
    "io.debezium.time.NanoTimestamp": 10**9,
}
# These are on that clock too, but are written with a Z.
_ZONELESS_TEXTS = ("io.debezium.time.IsoTimestamp", "io.debezium.time.IsoDate")
_MAX_DIGITS = 1_000


def schema_of(key: str, parent: dict[str, Any], schema: Schema) -> Schema:
    """The schema of `parent[key]`. In an envelope it lies beside the payload."""
    if schema is None:
        found = parent.get("schema") if key == "payload" else None
        return found if isinstance(found, dict) else None
    for each in _list(schema.get("fields")):
        if isinstance(each, dict) and each.get("field") == key:
            return each
    return None


def item_schema(schema: Schema) -> Schema:
    found = schema and schema.get("items")
    return found if isinstance(found, dict) else None


def logical_value(value: Any, schema: dict[str, Any]) -> Any:
    """Times become ISO 8601. A value that does not fit its schema stays as it is.

    >>> logical_value(20528, {"name": "io.debezium.time.Date"})
    '2026-03-16'
    """
    if not isinstance(name := schema.get("name"), str):
        return value
    try:
        if type(value) is int and name in _DATES:
            return _since_1970(value * 86_400 * 10**6).date().isoformat()
        if type(value) is int and name in _ZONELESS_PER_SECOND:
            return _since_1970(value * 10**6 // _ZONELESS_PER_SECOND[name]).isoformat()
        if type(value) is str and name in _ZONELESS_TEXTS:
            return value.removesuffix("Z")
        if name == "org.apache.kafka.connect.data.Decimal":
            return _decimal(value, schema["parameters"]["scale"])
        if name in ("io.debezium.data.VariableScaleDecimal", "confluent.type.Decimal"):
            return _decimal(value["value"], value["scale"])
        if name == "google.type.Date":
            return date(**value).isoformat()
    except (LookupError, TypeError, ValueError, OverflowError):
        pass
    return value


def _since_1970(microseconds: int) -> datetime:
    try:
        return datetime(1970, 1, 1) + timedelta(microseconds=microseconds)
    except OverflowError:  # PostgreSQL's infinity
        return datetime.max if microseconds > 0 else datetime.min


def _decimal(text: str, scale: str | int) -> Decimal:
    if len(text) > _MAX_DIGITS or abs(int(scale)) > _MAX_DIGITS:
        raise ValueError("too many digits")
    unscaled = int.from_bytes(b64decode(text, validate=True), signed=True)
    return Decimal(f"{unscaled}e{-int(scale)}")


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
