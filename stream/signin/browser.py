"""A person's way in and out: the routes and cookies of the authorization code flow."""

import asyncio
import hashlib
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import quote, unquote, urlencode

from aiohttp import web

from forecase.config.sign_in import SignInOptions
from forecase.reporting.rendering import templates
from forecase.stream.errors import OutageError
from forecase.stream.page.errors import RefusalError
from forecase.stream.signin.claims import Identity, identify
from forecase.stream.signin.provider import PROVIDER, Attempt, InvalidTokenError, Provider
from forecase.stream.signin.sessions import Sessions
from forecase.stream.state.redis_connection import RedisConnection

logger = logging.getLogger(__name__)

SIGN_IN, CALLBACK, SIGN_OUT = "/sign-in", "/signed-in", "/sign-out"
ATTEMPT_SECONDS = 600
MAX_ATTEMPT_BYTES = 3_000
_NOTICE = templates("forecase.stream.signin").get_template("notice.html")

T = TypeVar("T")


class OpenIdSignIn:
    """Any worker can finish a sign-in that another began.

    An attempt is kept in a cookie, so that nobody writes to Redis before the provider knows them.
    """

    def __init__(self, options: SignInOptions, page_url: str, redis: RedisConnection) -> None:
        self._options, self._page_url = options, page_url
        self._provider = Provider(options, page_url + CALLBACK)
        self._sessions = Sessions(redis, options)
        self._is_https = page_url.startswith("https:")
        # Cookies ignore ports and paths. With __Host-, no other host of the domain can set ours.
        own = hashlib.sha256(f"{redis.prefix} {page_url}".encode()).hexdigest()[:8]
        self._cookie = f"{'__Host-' if self._is_https else ''}forecase-{own}"
        self._last_outage = ""
        # Apart, so that a provider that hangs holds up nobody who is signed in.
        self._provider_threads = ThreadPoolExecutor(4, thread_name_prefix="provider")
        self._session_threads = ThreadPoolExecutor(2, thread_name_prefix="session")

    async def close(self, _: web.Application) -> None:
        for threads in self._provider_threads, self._session_threads:
            threads.shutdown(wait=False, cancel_futures=True)

    async def identify_session(self, request: web.Request) -> Identity | None:
        cookie = request.cookies.get(self._cookie)
        return await self._in_redis(lambda: self._sessions.find(cookie)) if cookie else None

    async def identify_token(self, token: str) -> Identity:
        claims = await self._at_provider(lambda: self._provider.verify_access_token(token))
        return identify(claims, self._options)

    def redirect_to_sign_in(self, request: web.Request) -> web.Response:
        """By way of --page-url, on whose host the provider's answer will look for the cookie."""
        return _redirect(f"{self._page_url}{SIGN_IN}?{urlencode({'next': request.raw_path})}")

    async def sign_in(self, request: web.Request) -> web.Response:
        attempt, target = Attempt.new(), quote(_own_path(request.query.get("next", "")), safe="")
        response = _redirect(await self._at_provider(lambda: self._provider.sign_in_url(attempt)))
        # One for each attempt, since several tabs may sign in at once. But a server takes only
        # so long a header, and abandoned ones must not lock a browser out.
        earlier = {k: v for k, v in request.cookies.items() if k.startswith(f"{self._cookie}-")}
        if sum(len(name + value) for name, value in earlier.items()) > MAX_ATTEMPT_BYTES:
            for name in earlier:
                self._set_cookie(response, name, "", 0)
        value = f"{attempt.nonce}:{attempt.verifier}:{target}"
        self._set_cookie(response, f"{self._cookie}-{attempt.state}", value, ATTEMPT_SECONDS)
        return response

    async def callback(self, request: web.Request) -> web.Response:
        state = request.query.get("state", "")
        name = f"{self._cookie}-{state}"
        if len(parts := request.cookies.get(name, "").split(":")) != 3 or not all(parts):
            return _failure("It took too long, is already finished, or began in another browser.")
        try:
            cookie = await self._begin_session(request, Attempt(state, *parts[:2]))
        except InvalidTokenError as error:
            logger.warning("A sign-in failed: %r.", str(error))
            response = _failure(f"The provider's answer cannot be used ({error}).")
        else:
            response = _redirect(self._page_url + _own_path(unquote(parts[2])))
            self._set_cookie(response, self._cookie, cookie)
        self._set_cookie(response, name, "", 0)
        return response

    async def sign_out(self, request: web.Request) -> web.Response:
        if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            raise RefusalError(HTTPStatus.FORBIDDEN, "Sign out with the page's own button.")
        await self._end_session(request)
        provider_url = None
        with suppress(RefusalError):
            provider_url = await self._at_provider(self._provider.sign_out_url)
        message = "While you are signed in at the provider, this browser can come straight back."
        response = _notice(HTTPStatus.OK, "Signed out", message, provider_url)
        self._set_cookie(response, self._cookie, "", 0)
        return response

    async def _begin_session(self, request: web.Request, attempt: Attempt) -> str:
        if not (code := request.query.get("code")):
            # Anyone can write an address, so no free text of it is shown.
            error = re.fullmatch(r"[a-z_]{1,40}", request.query.get("error", ""))
            raise InvalidTokenError(error[0] if error else "empty")
        claims = await self._at_provider(lambda: self._provider.redeem(code, attempt))
        identity, self._last_outage = identify(claims, self._options), ""
        await self._end_session(request)
        cookie = await self._in_redis(lambda: self._sessions.begin(identity))
        logger.info("Subject %r signed in.", identity.subject)
        return cookie

    async def _end_session(self, request: web.Request) -> None:
        if identity := await self.identify_session(request):
            await self._in_redis(lambda: self._sessions.end(request.cookies[self._cookie]))
            logger.info("Subject %r signed out.", identity.subject)

    def _set_cookie(
        self, response: web.Response, name: str, value: str, seconds: int | None = None
    ) -> None:
        # Lax, or a link from an alert or from the provider would arrive without it.
        response.set_cookie(
            name, value, max_age=seconds, secure=self._is_https, httponly=True, samesite="Lax"
        )

    async def _in_redis(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._session_threads, work)

    async def _at_provider(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._provider_threads, work)
        except OutageError as error:
            if self._last_outage != str(error):
                logger.error("%s", error)
            self._last_outage = str(error)
            message = f"The {PROVIDER} cannot be used just now. The worker's log says why."
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, message) from None


def _own_path(text: str) -> str:
    """Where to go after a sign-in. It follows --page-url, and so cannot lead to another host.

    >>> _own_path("/case?id=T%201"), _own_path("@example.com"), _own_path("/../other")
    ('/case?id=T%201', '/', '/')
    """
    is_own = re.fullmatch(r"(/[\w-]+)*(/|\.csv)?(\?[!-~]*)?", text, re.ASCII)
    return text if is_own and text.startswith("/") and len(quote(text, safe="")) < 2_000 else "/"


def _failure(message: str) -> web.Response:
    return _notice(HTTPStatus.BAD_REQUEST, "The sign-in failed", message)


def _notice(status: int, title: str, message: str, provider_url: str | None = None) -> web.Response:
    text = _NOTICE.render(title=title, message=message, provider_url=provider_url)
    return web.Response(text=text, content_type="text/html", status=status)


def _redirect(url: str) -> web.Response:
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": url})
