"""The three calls that the forwarder makes to Alertmanager's v2 API."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
import urllib3
from urllib3.exceptions import HTTPError

from forecase.config.parsers import split_url
from forecase.errors import ForecaseError
from forecase.stream.alertmanager.payload import ALERT_NAME, AlertPayload
from forecase.stream.errors import TIMEOUT_SECONDS, reaching

ALERTS_PER_POST = 256


class ServerStatus(NamedTuple):
    """When Alertmanager started, and the time on its clock."""

    started: str
    now: datetime


class Alertmanager:
    """A client, on its reconciler's thread. Every call raises `OutageError` unless it succeeds."""

    def __init__(self, text: str) -> None:
        url = split_url(text, "http", "https")
        if url is None or not url.host or url.query:
            raise ForecaseError(
                "--alertmanager is not a URL of Alertmanager. Write http://HOST:9093, or "
                "https://USER:PASSWORD@HOST/PREFIX with the password percent-encoded."
            )
        self.address = url.address
        self._api = f"{url.scheme}://{url.address}{url.path.rstrip('/')}/api/v2/"
        # urllib3 sends a login as Latin-1, so this keeps its bytes.
        user, _, password = unquote(url.login.encode(), "latin-1").partition(":")
        headers = urllib3.make_headers(basic_auth=url.login and f"{user}:{password}")
        # With no retries it follows no redirect. It reads no proxy from the environment.
        self._http = urllib3.PoolManager(
            headers=headers | {"Content-Type": "application/json"},
            retries=False,
            timeout=TIMEOUT_SECONDS,
        )

    def status(self) -> ServerStatus:
        with self._reaching():
            reply = self._call("GET", "status")
            date = reply.headers.get("Date")
            now = parsedate_to_datetime(date) if date else datetime.now(UTC)
            return ServerStatus(msgspec.json.decode(reply.data, type=_StatusReply).uptime, now)

    def firing(self, process: str) -> list[AlertPayload]:
        """What it holds from this process's forwarders, silenced or not."""
        matchers = [("filter", f'alertname="{ALERT_NAME}"'), ("filter", f'process="{process}"')]
        with self._reaching():
            reply = self._call("GET", "alerts", fields=matchers)
            held = msgspec.json.decode(reply.data, type=list[AlertPayload])
        return [each for each in held if {"case_id", "kind"} <= each.labels.keys()]

    def post(self, alerts: Sequence[AlertPayload], now: datetime, until: datetime) -> None:
        """An alert that it already holds keeps its start. An `until` of now resolves it."""
        for at in range(0, len(alerts), ALERTS_PER_POST):
            batch = msgspec.to_builtins(alerts[at : at + ALERTS_PER_POST])
            timed = [each | {"startsAt": now, "endsAt": until} for each in batch]
            with self._reaching():
                self._call("POST", "alerts", body=msgspec.json.encode(timed))

    def _reaching(self) -> AbstractContextManager[None]:
        return reaching("Alertmanager", self.address, HTTPError, ValueError, msgspec.DecodeError)

    def _call(self, method: str, path: str, **content: Any) -> urllib3.BaseHTTPResponse:
        reply = self._http.request(method, self._api + path, **content)
        if reply.status != HTTPStatus.OK:
            # The body is left out: a proxy's error page may repeat the request's headers.
            raise HTTPError(f"it answered with HTTP status {reply.status}")
        return reply


class _StatusReply(msgspec.Struct):
    uptime: str  # despite its name, the time of the start
