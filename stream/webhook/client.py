"""Posts one alert to a webhook, signed as the Standard Webhooks specification says."""

import binascii
import hmac
import time
from base64 import b64decode, b64encode
from urllib.parse import quote, unquote

import urllib3
from urllib3.exceptions import HTTPError, LocationParseError

from forecase.errors import ForecaseError
from forecase.events.messages import Alert
from forecase.stream.errors import OutageError
from forecase.stream.webhook.templates import BodyTemplate, Placeholders, values_of

ANSWER_SECONDS = 15
SECRET_PREFIX = "whsec_"
# Answers that may concern one alert alone, such as a comment on a ticket that was deleted.
REFUSALS = (400, 403, 404, 410, 413, 422)


class AlertRefusedError(Exception):
    """The receiver works, or seems to, but will not take this alert."""


class ReceiverAwayError(OutageError):
    """The receiver takes no alert for now."""

    def __init__(self, address: str, cause: str, retry_after: float = 0) -> None:
        advice = "Alerts wait in Kafka. Check --webhook."
        super().__init__("webhook", f"The webhook at {address} fails: {cause}. {advice}")
        self.retry_after = retry_after


class Webhook:
    """A client for one thread. Messages name only the host: a webhook's path is often a secret."""

    def __init__(
        self, url: str, template: str | None, secret: str | None, process: str, page_url: str
    ) -> None:
        try:
            parts = urllib3.util.parse_url(url)
        except LocationParseError:
            parts = urllib3.util.Url()
        if parts.scheme not in ("http", "https") or not parts.host or "$" in parts.host:
            raise ForecaseError(
                "--webhook is not a URL. Write https://HOST/PATH, or with a login "
                "https://USER:PASSWORD@HOST/PATH, percent-encoded. A placeholder may only follow "
                "the host."
            )
        self.address, self._process, self._page_url = str(parts.netloc), process, page_url
        # As it was written, since parsing percent-encodes a placeholder's braces.
        _, slash, path = url.partition("://")[2].partition("/" if parts.path else "?")
        self._path = Placeholders(slash + path)
        self._path.check("--webhook")
        self._template = None if template is None else BodyTemplate(template)
        self._key = None if secret is None else _signing_key(secret)
        login = parts.auth and unquote(parts.auth, "latin-1")
        self._headers = urllib3.make_headers(user_agent="forecase", basic_auth=login or None)
        self._origin = f"{parts.scheme}://{self.address}"
        # With no retries it follows no redirect. It reads no proxy from the environment.
        self._http = urllib3.PoolManager(retries=False, timeout=ANSWER_SECONDS)

    def post(self, alert: Alert, message: bytes) -> None:
        """Raises `AlertRefusedError` or `ReceiverAwayError` unless the answer is a 2xx."""
        values = values_of(alert, self._process, self._page_url)
        body = self._template.render(values) if self._template else message
        url, stamp = self._origin + self._path.fill(values, _path_segment), f"{time.time():.0f}"
        headers = {"webhook-id": (name := quote(alert.id)), "webhook-timestamp": stamp}
        if self._key is not None:
            signature = hmac.digest(self._key, f"{name}.{stamp}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{b64encode(signature).decode()}"
        headers |= self._headers | {"Content-Type": "application/json"}
        try:
            reply = self._http.request("POST", url, body=body, headers=headers)
        except HTTPError as error:
            raise ReceiverAwayError(self.address, type(error).__name__) from None
        cause = f"it answered with HTTP status {reply.status}"
        if reply.status in REFUSALS:
            raise AlertRefusedError(cause)
        if reply.status // 100 != 2:
            after = reply.headers.get("Retry-After", "")
            raise ReceiverAwayError(self.address, cause, float(after) if after.isdecimal() else 0)


def _path_segment(value: str) -> str:
    if value in (".", ".."):  # servers resolve these however they are encoded
        raise AlertRefusedError(f"{value!r} cannot be put in a URL")
    return quote(value, safe="")


def _signing_key(secret: str) -> bytes:
    if not secret.startswith(SECRET_PREFIX):
        return secret.encode()
    try:
        return b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)
    except (binascii.Error, ValueError):
        raise ForecaseError(
            f"--webhook-secret begins with {SECRET_PREFIX}, so the rest must be base64."
        ) from None
