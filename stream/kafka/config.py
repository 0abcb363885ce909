"""One set of Kafka options, in the words of each client library."""

import ssl
from functools import cache
from typing import TYPE_CHECKING, Any

from forecase.config.settings import KafkaOptions
from forecase.errors import ForecaseError
from forecase.stream.errors import TIMEOUT_SECONDS

if TYPE_CHECKING:
    from forecase.stream.kafka.tokens import TokenSource


class EmbeddedKafka(KafkaOptions):
    """Options that lead to librdkafka's built-in broker."""


def _uses_tls(options: KafkaOptions) -> bool:
    return bool(options.kafka_tls or options.kafka_ca or options.kafka_cert)


def _protocol(options: KafkaOptions) -> str:
    transport = "SSL" if _uses_tls(options) else "PLAINTEXT"
    return f"SASL_{transport}" if options.kafka_sasl else transport


def tls_context(options: KafkaOptions) -> ssl.SSLContext | None:
    if not _uses_tls(options):
        return None
    try:
        context = ssl.create_default_context(cafile=options.kafka_ca)
    except OSError as error:
        raise ForecaseError(
            f"--kafka-ca {options.kafka_ca} cannot be used: {error}. Give a PEM certificate."
        ) from None
    if options.kafka_cert:
        try:
            # Given no password at all, OpenSSL would ask for one at the terminal.
            password = options.kafka_key_password or ""
            context.load_cert_chain(options.kafka_cert, options.kafka_key, password)
        except OSError as error:
            raise ForecaseError(
                f"--kafka-cert {options.kafka_cert} cannot be used: {error}. Give a PEM "
                "certificate, its key in that file or as --kafka-key, and --kafka-key-password "
                "if the key is encrypted."
            ) from None
    return context


@cache
def _tokens(options: KafkaOptions) -> "TokenSource":
    from forecase.stream.kafka.tokens import TokenSource  # slow, and seldom needed

    return TokenSource(options)


def _python_client(options: KafkaOptions) -> dict[str, Any]:
    """Arguments that kafka-python and aiokafka both take."""
    arguments: dict[str, Any] = {
        "bootstrap_servers": options.kafka.split(","),
        "client_id": "forecase",
        "security_protocol": _protocol(options),
        "ssl_context": tls_context(options),
    }
    if options.kafka_sasl:
        arguments["sasl_mechanism"] = options.kafka_sasl
        arguments["sasl_plain_username"] = options.kafka_username
        arguments["sasl_plain_password"] = options.kafka_password
    return arguments


def fetch_wait_ms(options: KafkaOptions) -> int:
    """Kafka answers as soon as it has a record. The embedded broker waits all of this out."""
    return 5 if isinstance(options, EmbeddedKafka) else 100


def aiokafka_client(options: KafkaOptions) -> dict[str, Any]:
    arguments = _python_client(options)
    if options.uses_oauth:
        arguments["sasl_oauth_token_provider"] = _tokens(options).for_aiokafka
    return arguments


def kafka_python_client(options: KafkaOptions) -> dict[str, Any]:
    arguments = _python_client(options) | {
        "bootstrap_timeout_ms": TIMEOUT_SECONDS * 1_000,
        "reconnect_backoff_max_ms": 1_000,
    }
    if options.uses_oauth:
        _tokens(options).current()  # says why there is none, where the client would time out
        arguments["sasl_oauth_token_provider"] = _tokens(options).for_kafka_python
    # kafka-python cannot read the embedded broker's list of versions.
    return arguments | {"api_version": (2, 3)} if isinstance(options, EmbeddedKafka) else arguments


def librdkafka_client(options: KafkaOptions) -> dict[str, Any]:
    trusted = options.kafka_ca or ssl.get_default_verify_paths().cafile
    settings: dict[str, Any] = {
        "bootstrap.servers": options.kafka,
        "client.id": "forecase",
        "security.protocol": _protocol(options),
        "ssl.ca.location": trusted if _uses_tls(options) else None,
        "ssl.certificate.location": options.kafka_cert,
        "ssl.key.location": options.kafka_key or options.kafka_cert,
        "ssl.key.password": options.kafka_key_password,
        "sasl.mechanism": options.kafka_sasl,
    }
    if options.uses_oauth:
        _tokens(options).current()  # as above
        settings["oauth_cb"] = _tokens(options).for_librdkafka
    else:
        settings["sasl.username"] = options.kafka_username
        settings["sasl.password"] = options.kafka_password
    return {name: value for name, value in settings.items() if value is not None}
