"""Deserializes Avro, Protobuf and JSON Schema in Confluent's framing, with a schema registry."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import json_format, message_factory

from forecase.config.parsers import split_url
from forecase.config.settings import SchemaRegistryOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import FRAME_BYTES, Deserializer
from forecase.events.event import MAX_MESSAGE_BYTES, TOO_LARGE, UnusableMessageError, parse_message
from forecase.events.logical_types import Schema
from forecase.stream.errors import TIMEOUT_SECONDS, OutageError, reaching
from forecase.stream.kafka.schemas import connect_schemas
from forecase.stream.kafka.schemas.protobuf_types import load_file, message_type

SERVER = "Schema-Registry"
SCHEMA_NOT_FOUND = 40403
CACHED_SCHEMAS = 1_024
MAX_REASON_CHARACTERS = 200

# With no subject, a message is read by the schema that it was written with, and no rule is run.
_BY_ID: dict[str, Any] = {"subject.name.strategy": lambda *_: None}
_encode = msgspec.json.Encoder(decimal_format="number").encode


class _Client(SchemaRegistryClient):
    """Any failure is an outage, but for the answer that there is no schema of some id."""

    def get_schema(self, schema_id: int, *arguments: Any, **options: Any) -> Any:
        with self._reaching():
            try:
                return super().get_schema(schema_id, *arguments, **options)
            except SchemaRegistryError as error:
                if error.error_code != SCHEMA_NOT_FOUND:
                    raise
        raise UnusableMessageError(f"the schema registry has no schema {schema_id}")

    def get_version(self, *arguments: Any, **options: Any) -> Any:
        with self._reaching():
            return super().get_version(*arguments, **options)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        with reaching(SERVER, self.config()["url"], Exception):
            yield


class SchemaRegistry:
    """Each schema is fetched once, when the first message that has it comes."""

    def __init__(self, options: SchemaRegistryOptions) -> None:
        settings = _client_settings(options)
        try:
            # A client keeps one form of each schema, and Protobuf's is needed in a second.
            self._client, self._protobuf_client = _Client(settings), _Client(settings)
        except OSError as error:
            raise ForecaseError(f"Cannot read --schema-registry-ca: {error}. Check it.") from None
        self._reader = lru_cache(CACHED_SCHEMAS)(self._new_reader)

    def deserialize(self, value: bytes) -> tuple[Any, Schema]:
        """The record as JSON would hold it, and its logical types. Raises `OutageError` too."""
        if len(value) > MAX_MESSAGE_BYTES:
            raise UnusableMessageError(TOO_LARGE)
        try:
            record, schema = self._reader(int.from_bytes(value[1:FRAME_BYTES]))(value)
            return parse_message(_encode(record)), schema
        except (OutageError, UnusableMessageError):
            raise
        except Exception as error:  # each format's library has errors of its own
            cause = ascii(error)[:MAX_REASON_CHARACTERS]
            raise UnusableMessageError(f"the message does not fit its schema: {cause}") from None

    def _new_reader(self, schema_id: int) -> Deserializer:
        written = self._client.get_schema(schema_id)
        if written.schema_type == "PROTOBUF":
            return self._protobuf_reader(schema_id)
        parsed = msgspec.json.decode(written.schema_str)
        read: Callable[[bytes], Any]
        if written.schema_type == "JSON":
            read = JSONDeserializer(None, None, self._client, _BY_ID | {"validate": False})
            schema = connect_schemas.from_json_schema(parsed)
        else:
            read = AvroDeserializer(self._client, conf=_BY_ID)
            schema = connect_schemas.from_avro(parsed, {})
        return lambda value: (read(value), schema)

    def _protobuf_reader(self, schema_id: int) -> Deserializer:
        client = self._protobuf_client
        file = load_file(
            client.get_schema(schema_id, fmt="serialized"),
            lambda subject, version: (
                client.get_version(subject, version, True, "serialized").schema
            ),
        )

        @lru_cache(CACHED_SCHEMAS)
        def reader_of(*indexes: int) -> tuple[Any, Schema]:
            descriptor = message_type(file, indexes)
            read = ProtobufDeserializer(message_factory.GetMessageClass(descriptor), _BY_ID)
            return read, connect_schemas.from_protobuf(descriptor, {})

        def deserialize(value: bytes) -> tuple[Any, Schema]:
            (frame := SchemaId("PROTOBUF")).from_bytes(io.BytesIO(value))
            read, schema = reader_of(*frame.message_indexes or ())
            record = json_format.MessageToDict(
                read(value),
                always_print_fields_with_no_presence=True,  # or an enum's first value is absent
                preserving_proto_field_name=True,
            )
            return record, schema

        return deserialize


def _client_settings(options: SchemaRegistryOptions) -> dict[str, Any]:
    url = split_url(options.schema_registry or "", "http", "https")
    if url is None or not url.host or url.query or (url.login and ":" not in url.login):
        raise ForecaseError(
            "--schema-registry is not a URL of a schema registry. Write http://HOST:8081, or "
            "https://USER:PASSWORD@HOST with the password percent-encoded."
        )
    if options.schema_registry_ca and url.scheme != "https":
        raise ForecaseError("--schema-registry-ca is for TLS. Write --schema-registry as https://.")
    optional = {
        "basic.auth.user.info": unquote(url.login),
        "ssl.ca.location": options.schema_registry_ca,
    }
    return {
        "url": f"{url.scheme}://{url.address}{url.path}",
        "timeout": TIMEOUT_SECONDS,
        "max.retries": 0,  # the services try again themselves
    } | {name: value for name, value in optional.items() if value}
