"""The three calls that the forwarder makes to Alertmanager's v2 API."""

import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlencode

import msgspec

from forecase.errors import ForecaseError
from forecase.stream.alertmanager.payload import ALERT_NAME, AlertPayload
from forecase.stream.errors import reaching
from forecase.stream.kafka.config import TIMEOUT_SECONDS

ALERTS_PER_POST = 256

# A password with a bare "/" or "@" must not match, or a part of it would be shown as the host.
_URL = re.compile(
    r"(?P<scheme>https?)://(?:(?P<user>[^/@:]*)(?::(?P<password>[^/@]*))?@)?"
    r"(?P<address>(?:[\w.-]+|\[[\da-fA-F:]+\])(?::(?P<port>\d{1,5}))?)(?P<path>/[\w.~%/-]*)?",
    re.ASCII,
)


class Status(NamedTuple):
    started: str
    now: datetime


class _StatusReply(msgspec.Struct):
    uptime: str  # despite its name, the time of the start


class Alertmanager:
    """Every call raises `OutageError` unless it succeeds. Redirects are not followed."""

    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url)
        if parts is None or int(parts["port"] or 0) >= 2**16:
            raise ForecaseError(
                "--alertmanager is not a URL of Alertmanager. Write http://HOST:9093, or "
                "https://USER:PASSWORD@HOST/PREFIX with the password percent-encoded."
            )
        self.address: str = parts["address"]
        self._connect = HTTPSConnection if parts["scheme"] == "https" else HTTPConnection
        self._api = (parts["path"] or "").rstrip("/") + "/api/v2/"
        self._headers = {"Content-Type": "application/json"}
        if parts["user"] is not None:
            sign_in = unquote_to_bytes(f"{parts['user']}:{parts['password'] or ''}")
            self._headers["Authorization"] = f"Basic {b64encode(sign_in).decode()}"

    def status(self) -> Status:
        with self._reaching():
            body, date = self._call("GET", "status")
            now = parsedate_to_datetime(date) if date else datetime.now(UTC)
            return Status(msgspec.json.decode(body, type=_StatusReply).uptime, now)

    def firing(self, process: str) -> list[AlertPayload]:
        """What it holds from this process's forwarders, silenced or not."""
        matchers = [("filter", f'alertname="{ALERT_NAME}"'), ("filter", f'process="{process}"')]
        with self._reaching():
            body, _ = self._call("GET", f"alerts?{urlencode(matchers)}")
            held = msgspec.json.decode(body, type=list[AlertPayload])
        return [each for each in held if {"case_id", "kind"} <= each.labels.keys()]

    def post(self, notices: Sequence[AlertPayload], now: datetime, until: datetime) -> None:
        """An alert that it already holds keeps its start. An `until` of now resolves it."""
        for at in range(0, len(notices), ALERTS_PER_POST):
            batch = msgspec.to_builtins(notices[at : at + ALERTS_PER_POST])
            timed = [each | {"startsAt": now, "endsAt": until} for each in batch]
            with self._reaching():
                self._call("POST", "alerts", msgspec.json.encode(timed))

    def _reaching(self) -> AbstractContextManager[None]:
        errors = (OSError, HTTPException, ValueError, msgspec.DecodeError)
        return reaching("Alertmanager", self.address, *errors)

    def _call(self, method: str, path: str, body: bytes | None = None) -> tuple[bytes, str | None]:
        """The reply's body and its Date header."""
        with closing(self._connect(self.address, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(method, self._api + path, body, self._headers)
            response = connection.getresponse()
            if response.status != HTTPStatus.OK:
                # The body is left out: a proxy's error page may repeat the request's headers.
                raise HTTPException(f"it answered with HTTP status {response.status}")
            return response.read(), response.getheader("Date")
