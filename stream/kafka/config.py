"""One set of Kafka options, in the words of each client library."""

import ssl
from typing import Any

from forecase.config.settings import KafkaOptions
from forecase.errors import ForecaseError
from forecase.stream.errors import TIMEOUT_SECONDS


class EmbeddedKafka(KafkaOptions):
    """Options that lead to librdkafka's built-in broker."""


def _uses_tls(options: KafkaOptions) -> bool:
    return options.kafka_tls or options.kafka_ca is not None


def _protocol(options: KafkaOptions) -> str:
    transport = "SSL" if _uses_tls(options) else "PLAINTEXT"
    return f"SASL_{transport}" if options.kafka_sasl else transport


def _tls_context(options: KafkaOptions) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=options.kafka_ca)
    except OSError as error:
        raise ForecaseError(
            f"--kafka-ca {options.kafka_ca} cannot be used: {error}. Give a PEM certificate."
        ) from None


def python_client(options: KafkaOptions) -> dict[str, Any]:
    """Arguments that kafka-python and aiokafka both take."""
    arguments: dict[str, Any] = {
        "bootstrap_servers": options.kafka.split(","),
        "client_id": "forecase",
        "security_protocol": _protocol(options),
        "ssl_context": _tls_context(options) if _uses_tls(options) else None,
    }
    if options.kafka_sasl:
        arguments["sasl_mechanism"] = options.kafka_sasl
        arguments["sasl_plain_username"] = options.kafka_username
        arguments["sasl_plain_password"] = options.kafka_password
    return arguments


def kafka_python_client(options: KafkaOptions) -> dict[str, Any]:
    arguments = python_client(options) | {
        "bootstrap_timeout_ms": TIMEOUT_SECONDS * 1_000,
        "reconnect_backoff_max_ms": 1_000,
    }
    # kafka-python cannot read the embedded broker's list of versions.
    return arguments | {"api_version": (2, 3)} if isinstance(options, EmbeddedKafka) else arguments


def librdkafka_client(options: KafkaOptions) -> dict[str, Any]:
    trusted = options.kafka_ca or ssl.get_default_verify_paths().cafile
    settings = {
        "bootstrap.servers": options.kafka,
        "client.id": "forecase",
        "security.protocol": _protocol(options),
        "ssl.ca.location": trusted if _uses_tls(options) else None,
        "sasl.mechanism": options.kafka_sasl,
        "sasl.username": options.kafka_username,
        "sasl.password": options.kafka_password,
    }
    return {name: value for name, value in settings.items() if value is not None}
