"""One Apache Kafka node that is both broker and KRaft controller."""

import base64
import socket
import struct
import uuid
from collections.abc import Mapping
from pathlib import Path

from . import kafka_settings
from .credentials import Secrets, write_private
from .errors import ServerError, run
from .kafka_jars import kafka_jars
from .openid import OpenIdProvider
from .ports import HOST, free_port
from .programs import require
from .server import PROBE_SECONDS, Server

# Metadata (key 3), version 4, correlation id 0, no client id, no topics, create none.
_METADATA_REQUEST = struct.pack(">hhihi?", 3, 4, 0, -1, 0, False)
# The reply's size, correlation id and throttle time, then its number of brokers.
_BROKER_COUNT = struct.Struct(">12xi")


class Kafka(Server):
    """A local Kafka broker.

    `address` is always plain. `secure` adds listeners for TLS and mutual TLS, and for
    SASL alone and over each.

    SASL takes PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512. The SCRAM user is stored with the data, so
    a folder keeps the one that it was first started with. It also takes OAUTHBEARER with the
    tokens of a running `provider`, for the audience `kafka`.
    """

    heap: tuple[str, ...] = kafka_settings.SMALL_HEAP

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        secure: Secrets | None = None,
        provider: OpenIdProvider | None = None,
    ) -> None:
        super().__init__(folder, port)
        self.secure, self.provider = secure, provider
        self._controller_port = free_port()
        self._listeners = {"PLAINTEXT": self.port}
        if secure:
            self._listeners = {n: free_port() for n in kafka_settings.PROTOCOLS} | self._listeners

    @property
    def tls_address(self) -> str:
        return self._address_for("SSL")

    @property
    def mutual_tls_address(self) -> str:
        return self._address_for("MUTUAL")

    @property
    def sasl_mutual_tls_address(self) -> str:
        return self._address_for("MUTUAL_SASL")

    @property
    def sasl_tls_address(self) -> str:
        return self._address_for("SASL_SSL")

    @property
    def sasl_address(self) -> str:
        return self._address_for("SASL_PLAINTEXT")

    def _address_for(self, protocol: str) -> str:
        if protocol not in self._listeners:
            raise ServerError(f"This Kafka has no {protocol} listener. Create it with `secure`.")
        return f"{HOST}:{self._listeners[protocol]}"

    def _prepare(self) -> list[str | Path]:
        settings = kafka_settings.node_settings(self._listeners, self._controller_port)
        if self.secure:
            settings |= kafka_settings.security_settings(self.secure, self.provider)
            keystore = self.secure.key_file.read_text() + self.secure.certificate_file.read_text()
            write_private(self.folder / kafka_settings.KEYSTORE_FILE, keystore)
        self._write_properties("server.properties", settings)
        self._write_properties("log4j2.properties", kafka_settings.LOGGING)

        java: list[str | Path] = [require("java"), *self.heap, *kafka_settings.JVM_OPTIONS]
        if self.provider:
            java += [f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={self.provider.keys_url}"]
        java += ["-cp", kafka_jars() / "*"]
        if not (self.folder / "data" / "meta.properties").exists():
            self._format_storage(java)
        return [*java, "kafka.Kafka", "server.properties"]

    def _write_properties(self, name: str, settings: Mapping[str, object]) -> None:
        lines = [f"{key}={value}\n" for key, value in settings.items()]
        write_private(self.folder / name, "".join(lines))

    def _format_storage(self, java: list[str | Path]) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = [f"--cluster-id={cluster_id}", "--config=server.properties"]
        if self.secure:
            user = f"[name={self.secure.username},password={self.secure.password}]"
            for mechanism in kafka_settings.SCRAM_MECHANISMS:
                options += ["--add-scram", f"{mechanism}={user}"]
        run(
            # Too short a run for the optimising compiler to pay off.
            [*java, "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format", *options],
            cwd=self.folder,
            failure=f"Could not format Kafka's storage in {self.folder}",
        )

    def _probe(self) -> bool:
        """The port opens early; the broker lists itself only once it can lead partitions."""
        with (
            socket.create_connection((HOST, self.port), PROBE_SECONDS) as connection,
            connection.makefile("rb") as replies,
        ):
            connection.sendall(struct.pack(">i", len(_METADATA_REQUEST)) + _METADATA_REQUEST)
            reply = replies.read(_BROKER_COUNT.size)
        return len(reply) == _BROKER_COUNT.size and _BROKER_COUNT.unpack(reply) == (1,)


class StockKafka(Kafka):
    """A broker with Kafka's default heap and collector, for benchmarks."""

    heap = kafka_settings.STOCK_HEAP
