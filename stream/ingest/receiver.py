"""`receive`: an HTTP server that publishes the events that are posted to it."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address

import msgspec
from aiohttp import web

from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, UnusableMessageError, decode_event
from forecase.stream.ingest.authentication import is_authentic
from forecase.stream.ingest.publish import encode_mapped

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**20
MAX_WAITING_EVENTS = 50_000
MIN_SECRET_CHARACTERS = 16
LISTED_PROBLEMS = 10

# Returns once Kafka has the events, or raises `ForecaseError`.
Publish = Callable[[Sequence[Event]], None]


def check_exposure(address: str, secret: str | None) -> None:
    """Refuse to take anybody's events anywhere but on loopback."""
    if secret is not None and len(secret) < MIN_SECRET_CHARACTERS:
        raise ForecaseError(f"--receive-secret needs at least {MIN_SECRET_CHARACTERS} characters.")
    host = address.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        if host == "localhost" or ip_address(host).is_loopback:
            return
    if secret is None:
        raise ForecaseError(
            f"Other machines can reach {address}, so it needs a secret. Set "
            "FORECASE_RECEIVE_SECRET, or listen on 127.0.0.1."
        )


def split_records(body: bytes) -> list[bytes]:
    """One JSON object, an array of them, or one a line."""
    with suppress(msgspec.DecodeError, RecursionError):
        return list(map(bytes, msgspec.json.decode(body, type=list[msgspec.Raw])))
    with suppress(msgspec.DecodeError, RecursionError):
        return list(map(bytes, msgspec.json.Decoder(msgspec.Raw).decode_lines(body))) or [body]
    return [body]  # for the decoder to say what is wrong


class Receiver:
    """Serves `POST /events` on one event loop. A request's events are all taken, or none."""

    def __init__(
        self, decoder: EventDecoder, publish: Publish, secret: str | None, max_rate: float
    ) -> None:
        self._decoder, self._publish, self._secret = decoder, publish, secret
        # A token bucket of events, which holds one second's worth. A large request overdraws it.
        self._max_rate, self._tokens, self._filled_at = max_rate, max_rate, time.monotonic()
        self._waiting: list[Event] = []
        self._next_send: asyncio.Task[str | None] | None = None
        self._sending = asyncio.Lock()
        self._failure: str | None = None

    def application(self) -> web.Application:
        site = web.Application(client_max_size=MAX_BODY_BYTES)
        site.add_routes([web.post("/events", self._post), web.get("/healthz", self._healthz)])
        return site

    async def serve(self, address: str, stop: threading.Event) -> None:
        host, _, port = address.rpartition(":")
        runner = web.AppRunner(self.application(), access_log=None, shutdown_timeout=3)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host.strip("[]"), int(port)).start()
            except OSError as error:
                raise ForecaseError(
                    f"Cannot listen on {address}: {error.strerror}. Choose another with --listen."
                ) from None
            logger.info("Taking events at http://%s/events", address)
            while not stop.is_set():
                await asyncio.sleep(0.2)
        finally:
            await runner.cleanup()

    async def _healthz(self, _: web.Request) -> web.Response:
        """It stays healthy while Kafka is away, as only a request can find that Kafka is back."""
        return web.Response(text="ok\n")

    async def _post(self, request: web.Request) -> web.Response:
        try:
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            problem = f"The body is larger than {MAX_BODY_BYTES} bytes. Send fewer events at once."
            return _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, problem)
        if self._secret is not None and not is_authentic(request.headers, body, self._secret):
            problem = "Send the secret as a bearer token, or sign the body with it."
            return _refusal(HTTPStatus.UNAUTHORIZED, problem, {"WWW-Authenticate": "Bearer"})
        # Any web page can make a browser post to loopback, but cannot hide this header.
        if self._secret is None and "Origin" in request.headers:
            return _refusal(HTTPStatus.FORBIDDEN, "A web page may not post events with no secret.")
        records = split_records(body)
        if wait := self._take_tokens(len(records)):
            problem = f"More than {self._max_rate:g} events a second came. Send this again later."
            return _refusal(HTTPStatus.TOO_MANY_REQUESTS, problem, {"Retry-After": str(wait)})

        events, problems = [], []
        for index, record in enumerate(records):
            try:
                if event := self._decoder.decode(record):
                    decode_event(encode_mapped(event))  # mapping may take it past a limit
                    events.append(event)
            except UnusableMessageError as error:
                problems.append({"index": index, "reason": str(error)})
        if problems:
            # A ticket system seldom shows the answer to anyone.
            logger.warning("Refused a request: %r", problems[0]["reason"])
            problem = f"{len(problems)} of {len(records)} records are no events. None was taken."
            answer = {"error": problem, "rejected": problems[:LISTED_PROBLEMS]}
            return web.json_response(answer, status=HTTPStatus.BAD_REQUEST)
        if events and not await self._is_published(events):
            problem = "Kafka has not confirmed the events. Send them again."
            return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, problem, {"Retry-After": "5"})
        return web.json_response({"published": len(events), "skipped": len(records) - len(events)})

    def _take_tokens(self, count: int) -> int:
        """Returns 0, or the seconds until there will be some."""
        now, before = time.monotonic(), self._filled_at
        self._tokens = min(self._tokens + (now - before) * self._max_rate, self._max_rate)
        self._filled_at = now
        if self._tokens <= 0:
            return int(-self._tokens / self._max_rate) + 1
        self._tokens -= count
        return 0

    async def _is_published(self, events: list[Event]) -> bool:
        """Requests that arrive during one send to Kafka share the next."""
        if len(self._waiting) > MAX_WAITING_EVENTS:
            return False
        self._waiting += events
        self._next_send = self._next_send or asyncio.create_task(self._send())
        return await asyncio.shield(self._next_send) is None

    async def _send(self) -> str | None:
        """Returns what went wrong, which is logged once however long it lasts."""
        async with self._sending:
            events, self._waiting, self._next_send = self._waiting, [], None
            before, self._failure = self._failure, None
            try:
                await asyncio.to_thread(self._publish, events)
            except ForecaseError as error:
                self._failure = str(error)
            if bool(before) != bool(self._failure):
                logger.warning("%s", self._failure or "Going on.")
            return self._failure


def _refusal(status: HTTPStatus, error: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": error}, status=status, headers=headers)
