"""Kafka's admin client, and the diagnosis of a connection that fails."""

import gc
import logging
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock
from typing import Any, TypeVar

import confluent_kafka
from kafka import KafkaAdminClient
from kafka.errors import KafkaConnectionError, KafkaError, KafkaTimeoutError
from kafka.net.compat import KafkaNetClient

from forecase.config.settings import KafkaOptions
from forecase.stream.errors import TIMEOUT_SECONDS, OutageError, reaching
from forecase.stream.kafka.config import kafka_python_client, librdkafka_client, tls_context

Client = TypeVar("Client")


def connect(make: Callable[..., Client], options: KafkaOptions, **settings: Any) -> Client:
    """A kafka-python client, by the first address that answers.

    Given them all, it would spend its whole timeout on one that hangs. And where it fails, it
    leaves its thread and sockets open.
    """

    def network(**config: Any) -> KafkaNetClient:
        client = KafkaNetClient(**config)
        unless_made.callback(client.close)
        return client

    settings = kafka_python_client(options) | settings | {"kafka_client": network}
    addresses = list(settings.pop("bootstrap_servers"))
    while True:
        try:
            with ExitStack() as unless_made:
                client = make(bootstrap_servers=addresses.pop(0), **settings)
                unless_made.pop_all()
                return client
        except KafkaTimeoutError:
            gc.collect()  # each refused socket stays open in a reference cycle
            if not addresses:
                raise


class Admin:
    """An admin client for any thread. It connects when first used, and again after any error."""

    def __init__(self, options: KafkaOptions) -> None:
        self._options = options
        self._client: KafkaAdminClient | None = None
        self._turn = RLock()

    @contextmanager
    def connected(self) -> Iterator[KafkaAdminClient]:
        with self._turn, reaching("Kafka", self._options.kafka, KafkaError, OSError):
            is_new, self._client = self._client is None, self._client or self._connect()
            try:
                yield self._client
            except (KafkaError, OSError) as error:
                self.close()
                # The first address has just answered, so it is the one that it named that fails.
                if is_new and isinstance(error, KafkaConnectionError):
                    raise self._outage(UNREACHABLE_BROKER) from None
                raise

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()

    def _connect(self) -> KafkaAdminClient:
        try:
            return connect(
                KafkaAdminClient, self._options, request_timeout_ms=TIMEOUT_SECONDS * 1_000
            )
        except KafkaTimeoutError:
            if (cause := diagnose(self._options)) is None:
                raise
        raise self._outage(cause)

    def _outage(self, cause: str) -> OutageError:
        return OutageError("Kafka", f"Kafka at {self._options.kafka} cannot be used: {cause}.")


DIAGNOSIS_SECONDS = 6
UNREACHABLE_BROKER = (
    "it names a broker that cannot be reached from here. Check that broker, and its "
    "advertised.listeners"
)

_REFUSED_CERTIFICATE = "it wants a client certificate that it trusts. Check --kafka-cert"
# By words in librdkafka's error, which is long and never shown.
_ADVICE = {
    "mechanism handshake failed": "it does not offer that sign-in there. Check --kafka-sasl",
    "invalid_token": "it refused the token. Check that its issuer, audience and scope are those "
    "that the broker expects",
    "certificate required": _REFUSED_CERTIFICATE,
    "alert bad certificate": _REFUSED_CERTIFICATE,
    "alert certificate": _REFUSED_CERTIFICATE,
    "alert unknown ca": _REFUSED_CERTIFICATE,
    "SASL authentication error": "it refused the sign-in. Check --kafka-username, "
    "--kafka-password and --kafka-sasl",
    "certificate verify failed": "its certificate is not trusted, or is for another name. "
    "Check --kafka-ca",
    "Failed to resolve": "no host has that name. Check --kafka",
    "Connection refused": "nothing listens there. Check --kafka, and that Kafka is running",
    "state SSL_HANDSHAKE": "it does not speak TLS there. Check the port, and --kafka-tls",
    "are down": "it does not answer. Check --kafka, and whether that port needs TLS or SASL",
}


def diagnose(options: KafkaOptions) -> str | None:
    """The cause and what to do about it, if it is a known one."""
    errors: list[confluent_kafka.KafkaError] = []
    producer = confluent_kafka.Producer(
        librdkafka_client(options)
        | {"error_cb": errors.append, "logger": logging.getLogger("librdkafka")}
    )
    until = time.monotonic() + DIAGNOSIS_SECONDS
    while not errors and time.monotonic() < until:
        producer.poll(0.05)
    producer.close()
    known = (advice for each in errors for words, advice in _ADVICE.items() if words in each.str())
    return next(known, None) or _certificate_refusal(options)


def _certificate_refusal(options: KafkaOptions) -> str | None:
    """From 3.13, Python refuses some certificates that librdkafka takes."""
    if (context := tls_context(options)) is None:
        return None
    for address in options.kafka.split(","):
        host, _, port = address.replace("[", "").replace("]", "").rpartition(":")
        try:
            with socket.create_connection((host, int(port)), TIMEOUT_SECONDS) as connection:
                context.wrap_socket(connection, server_hostname=host).close()
        except ssl.SSLCertVerificationError as error:
            return (
                f"Python refuses its certificate ({error.verify_message}). Issue it and its CA's "
                "again, with keyUsage and key identifiers, or use Python 3.12"
            )
        except OSError:
            continue
    return None
