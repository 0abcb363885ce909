"""Confluent's framing, against a mock of the schema registry's REST API."""

import json
import ssl
import threading
import time
from base64 import b64encode
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from hypothesis import given, settings
from hypothesis import strategies as st

from deploy.servers import free_port
from deploy.servers.credentials import Secrets
from forecase.cli.options import topic_decoder
from forecase.config.settings import SchemaRegistryOptions, SourceOptions
from forecase.errors import ForecaseError
from forecase.events.event import Event, UnusableMessageError, decode_event, encode_event
from forecase.logs import read_log
from forecase.stream.errors import OutageError
from forecase.times import HOUR
from tests.support.commands import call
from tests.support.deployment import wait_until

NINE = datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp()
TEN_IN_MICROS = int(NINE + HOUR) * 10**6
EVENT = Event("1042", "OPEN", NINE, deadline=datetime(2026, 3, 16, 23, tzinfo=UTC).timestamp())
PATHS = ("case_id=after.id", "activity=after.status", "timestamp=after.at", "deadline=after.due")
LOGIN = "desk:p%40ss"


class MockRegistry(ThreadingHTTPServer):
    """Registers and serves schemas. While `failure` is a status, it answers only with that."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.schemas, self.subjects, self.failure, self.failed = [], {}, None, 0
        self.url = f"http://{LOGIN}@127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        registry, subject = self.server, urlsplit(self.path).path.split("/")[2]
        registry.schemas.append(schema)
        registry.subjects[subject] = schema | {"id": len(registry.schemas), "version": 1}
        self.answer(200, registry.subjects[subject])

    def do_GET(self):
        registry, url = self.server, urlsplit(self.path)
        _, kind, *names = url.path.split("/")
        is_signed_in = self.headers["Authorization"] == f"Basic {b64encode(b'desk:p@ss').decode()}"
        if status := registry.failure or (not is_signed_in and 401):
            registry.failed += 1
            return self.answer(status, {"error_code": status, "message": "No"})
        if kind == "schemas" and not 0 < int(names[1]) <= len(registry.schemas):
            return self.answer(404, {"error_code": 40403, "message": "Schema not found"})
        found = registry.subjects.get(names[0]) or registry.schemas[int(names[1]) - 1]
        if found.get("schemaType") == "PROTOBUF" and "format=serialized" not in url.query:
            found = found | {"schema": 'syntax = "proto3";'}
        return self.answer(200, found)

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def schemas():
    with MockRegistry() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def serialized(serializer, schemas, schema, record):
    arguments = [SchemaRegistryClient({"url": schemas.url}), schema]
    write = serializer(
        *(arguments if serializer is AvroSerializer else reversed(arguments)),
        conf={"subject.name.strategy": lambda *_: "changes-value"},
    )
    return write(record, SerializationContext("changes", "value"))


def avro(schemas, **columns):
    """As Debezium has it, where `after` only names the type of `before`."""
    fields = [{"name": name, "type": ["null", kind]} for name, (_, kind) in columns.items()]
    value = {"type": "record", "name": "Value", "namespace": "desk", "fields": fields}
    halves = [{"name": "before", "type": ["null", value]}, {"name": "after", "type": "desk.Value"}]
    schema = json.dumps({"type": "record", "name": "Envelope", "fields": halves})
    row = {name: each for name, (each, _) in columns.items()}
    return serialized(AvroSerializer, schemas, schema, {"before": None, "after": row})


def debezium_avro(schemas, at=TEN_IN_MICROS):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    return avro(
        schemas,
        id=(Decimal(1042), decimal | {"connect.name": "org.apache.kafka.connect.data.Decimal"}),
        status=("OPEN  ", "string"),
        at=(at, {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}),
        due=(20_528, {"type": "int", "connect.name": "io.debezium.time.Date"}),
    )


def plain_avro(schemas):
    return avro(
        schemas,
        id=(1042.0, "double"),
        status=("OPEN", "string"),
        at=(int(NINE) * 1_000, {"type": "long", "logicalType": "timestamp-millis"}),
        due=(date(2026, 3, 16), {"type": "int", "logicalType": "date"}),
    )


def json_schema(schemas):
    types = {"at": "io.debezium.time.MicroTimestamp", "due": "io.debezium.time.Date"}
    row = {"properties": {key: {"type": "integer", "title": each} for key, each in types.items()}}
    after = {"oneOf": [{"type": "null"}, row | {"type": "object"}]}
    schema = json.dumps({"title": "Envelope", "properties": {"after": after}})
    record = {"after": {"id": 1042, "status": "OPEN", "at": TEN_IN_MICROS, "due": 20_528}}
    return serialized(JSONSerializer, schemas, schema, record)


ROW_PROTO = """
name: "row.proto" syntax: "proto3" package: "desk"
dependency: ["google/protobuf/timestamp.proto", "google/type/date.proto"]
enum_type { name: "Status" value { name: "OPEN" number: 0 } }
message_type { name: "Row"
  field { name: "id" number: 1 type: TYPE_INT64 }
  field { name: "status" number: 2 type: TYPE_ENUM type_name: ".desk.Status" }
  field { name: "at" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "due" number: 4 type: TYPE_MESSAGE type_name: ".google.type.Date" } }
"""
CHANGE_PROTO = """
name: "change.proto" syntax: "proto3" package: "desk" dependency: "row.proto"
message_type { name: "Unused" }
message_type { name: "Outer" nested_type { name: "Change"
  field { name: "after" number: 1 type: TYPE_MESSAGE type_name: ".desk.Row" } } }
"""


def protobuf(schemas):
    pool = descriptor_pool.Default()
    for text in ROW_PROTO, CHANGE_PROTO:
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    change = message_factory.GetMessageClass(pool.FindMessageTypeByName("desk.Outer.Change"))
    due = {"year": 2026, "month": 3, "day": 16}
    record = change(after={"id": 1042, "at": {"seconds": int(NINE)}, "due": due})
    return serialized(ProtobufSerializer, schemas, change, record)


def decoder_for(url, ca=None):
    return topic_decoder(SourceOptions(PATHS), "Europe/Berlin", SchemaRegistryOptions(url, ca))


@pytest.fixture(scope="module")
def messages(schemas):
    return [write(schemas) for write in (debezium_avro, plain_avro, json_schema, protobuf)]


@pytest.fixture(scope="module")
def decoder(schemas):
    return decoder_for(schemas.url)


def test_every_format_gives_the_same_event_and_a_known_schema_needs_no_registry(
    schemas, messages, decoder, monkeypatch
):
    assert list(map(decoder.decode, messages)) == [EVENT] * 4
    monkeypatch.setattr(schemas, "failure", 500)
    assert list(map(decoder.decode, messages)) == [EVENT] * 4


@pytest.mark.parametrize("status", [401, 404, 429, 503, None])
def test_a_registry_that_fails_is_an_outage(schemas, messages, status, monkeypatch):
    monkeypatch.setattr(schemas, "failure", status)
    url = schemas.url if status else f"http://{LOGIN}@127.0.0.1:{free_port()}"
    for message in messages:
        with pytest.raises(OutageError, match="--schema-registry") as raised:
            decoder_for(url).decode(message)
        assert "desk:p" not in str(raised.value)


def test_a_registry_behind_tls_is_trusted_only_with_its_authority(schemas, messages, tmp_path):
    secrets, context = Secrets.create(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(secrets.certificate_file, secrets.key_file)
    with MockRegistry() as server:
        server.schemas, server.subjects = schemas.schemas, schemas.subjects
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, ca = server.url.replace("http:", "https:"), str(secrets.ca_file)
        assert list(map(decoder_for(url, ca).decode, messages)) == [EVENT] * 4
        with pytest.raises(OutageError, match="CERTIFICATE_VERIFY_FAILED"):
            decoder_for(url).decode(messages[0])
        server.shutdown()
    for no_certificate in (tmp_path / "missing.pem", secrets.key_file):
        with pytest.raises(ForecaseError, match="Cannot read --schema-registry-ca"):
            decoder_for(url, str(no_certificate))
    with pytest.raises(ForecaseError, match="is for TLS"):
        decoder_for(schemas.url, ca)


def test_an_unknown_schema_is_a_rejection_and_a_bad_address_a_mistake(decoder):
    with pytest.raises(UnusableMessageError, match="has no schema 999"):
        decoder.decode(b"\0" + (999).to_bytes(4) + b"x")
    with pytest.raises(ForecaseError, match="is not a URL"):
        decoder_for("127.0.0.1:8081")


@settings(max_examples=200)
@given(st.integers(0, 3), st.integers(5, 40), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_message_is_an_event_or_a_rejection(messages, decoder, which, at, cut, new):
    try:
        event = decoder.decode(messages[which][:at] + new + messages[which][at + cut :])
    except UnusableMessageError as error:
        assert str(error).encode()
    else:
        assert decode_event(encode_event(event)) == event


def test_the_services_wait_out_an_outage_and_notice_a_wrong_zone(
    deployment, schemas, tmp_path, monkeypatch
):
    # The database's clock is two hours ahead of UTC, which the settings do not say.
    message = debezium_avro(schemas, int((time.time() + 2 * HOUR) * 10**6))
    deployment.send([message] * 3, partition=0)
    flags = [*(f"--field={each}" for each in PATHS), "--schema-registry", schemas.url]

    def doctor(*more):
        servers = [*deployment.flags, "--redis", deployment.redis_url]
        return call("doctor", "--registry", deployment.registry, *servers, *more).stdout

    assert "Confluent's framing" in doctor()
    assert "FAILED  time zone: The events' times are 2 h ahead" in doctor(*flags)
    assert "ok      time zone" in doctor(*flags, "--topic-timezone", "+02:00")

    monkeypatch.setattr(schemas, "failure", 503)
    worker = deployment.serve(*flags, wait=False)
    archive = deployment.start("archive", "--to", tmp_path / "archive", *deployment.flags, *flags)
    wait_until(lambda: all("Waiting: Schema-Registry" in each.output for each in (worker, archive)))
    failed = schemas.failed
    wait_until(lambda: schemas.failed > failed + 6)
    assert not worker.is_healthy
    schemas.failure = None

    assert [each["position"] for each in deployment.expect(3, trigger="event")] == [1, 2, 3]
    wait_until(lambda: list(tmp_path.glob("archive/*/*.parquet")))
    assert len(read_log(tmp_path / "archive").table) == 3
    assert worker.metric("forecase_rejections_total") == 0
    assert worker.output.count("Waiting: Schema-Registry") == worker.output.count("2 h ahead") == 1
