"""Tokens for SASL/OAUTHBEARER, from a provider or a file, in the form that each client takes."""

import asyncio
import threading
import time
from pathlib import Path

import aiokafka.abc
import aiokafka.errors
import kafka.errors
from authlib.integrations.base_client import OAuthError
from kafka.net.sasl.oauth import AbstractTokenProvider

from forecase.config.settings import KafkaOptions
from forecase.stream.errors import OutageError
from forecase.stream.oauth import provider_session

# Assumed of a file's token, and where the provider does not say.
UNKNOWN_LIFETIME_SECONDS = 60


class TokenSource:
    """One token for all of a program's clients and threads, renewed at half its lifetime."""

    def __init__(self, options: KafkaOptions) -> None:
        self._options, self._lock = options, threading.Lock()
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0
        self.extensions = dict(each.split("=", 1) for each in options.kafka_extension)
        self.for_kafka_python, self.for_aiokafka = KafkaPythonTokens(self), AiokafkaTokens(self)

    def current(self) -> tuple[str, float]:
        """The token and when it expires. It outlasts an outage of the provider until then."""
        if path := self._options.kafka_token_file:
            return _read(path), time.time() + UNKNOWN_LIFETIME_SECONDS
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    self._token, lifetime = self._fetch()
                    self._expires_at = now + lifetime
                except OutageError:
                    if time.time() >= self._expires_at:
                        raise
                self._renew_at = (now + self._expires_at) / 2
            return self._token, self._expires_at

    def for_librdkafka(self, _: str) -> tuple[str, float, str, dict[str, str]]:
        return *self.current(), "forecase", self.extensions

    def _fetch(self) -> tuple[str, float]:
        options, url = self._options, str(self._options.kafka_token_url)
        login = options.kafka_username, options.kafka_password
        try:
            with provider_session(url, "Kafka", "--kafka-token-url", *login) as session:
                session.scope = options.kafka_scope
                token = session.fetch_token(url, grant_type="client_credentials")
                lifetime = float(token.get("expires_in") or UNKNOWN_LIFETIME_SECONDS)
                return token["access_token"], lifetime
        except OAuthError as error:
            raise OutageError(
                "Kafka",
                f"The provider at {url} gives no token for Kafka ({error.error}). Check "
                "--kafka-username, --kafka-password and --kafka-scope.",
            ) from None


class KafkaPythonTokens(AbstractTokenProvider):
    """For kafka-python, which tries again after an error of its own kind."""

    def __init__(self, source: TokenSource) -> None:
        self._source = source

    def token(self) -> str:
        try:
            return self._source.current()[0]
        except OutageError as error:
            raise kafka.errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._source.extensions


class AiokafkaTokens(aiokafka.abc.AbstractTokenProvider):
    """The same for aiokafka, off the event loop that sends its heartbeats."""

    def __init__(self, source: TokenSource) -> None:
        self._source = source

    async def token(self) -> str:
        try:
            return (await asyncio.to_thread(self._source.current))[0]
        except OutageError as error:
            raise aiokafka.errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._source.extensions


def _read(path: str) -> str:
    try:
        words = Path(path).read_text(encoding="ascii", errors="replace").split()
        cause = "it must hold one token, and nothing else"
    except OSError as error:
        words, cause = [], str(error.strerror)
    if len(words) != 1:
        raise OutageError("Kafka", f"--kafka-token-file {path} cannot be used: {cause}.")
    return words[0]
