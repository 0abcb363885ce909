"""Access control: the middleware that every request to a worker's HTTP port passes.

A route is closed unless it is named here, so one that is added later needs sign-in too.
"""

import hmac
import logging
import socket
import warnings
from collections.abc import Callable, Collection
from functools import partial
from http import HTTPStatus
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler

from forecase.config.parsers import secure_url
from forecase.config.settings import WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.errors import ForecaseError
from forecase.stream.page.errors import RefusalError
from forecase.stream.page.guard import guarded, own_names
from forecase.stream.signin.browser import CALLBACK, SIGN_IN, SIGN_OUT, OpenIdSignIn
from forecase.stream.signin.claims import visible_labels
from forecase.stream.signin.provider import InvalidTokenError
from forecase.stream.state.redis_connection import connect

logger = logging.getLogger(__name__)
# aiohttp would have a request's keys be `RequestKey`, which only its newest releases know.
warnings.filterwarnings("ignore", category=web.NotAppKeyWarning, module=__name__)

OPEN_PATHS = {"/healthz", "/page.css", "/page.js", SIGN_IN, CALLBACK, SIGN_OUT}
METRICS = "/metrics"
NO_CASES_SHOWN = (
    "This worker listens beyond loopback with no sign-in, so it shows no cases. Give it "
    "--oidc-issuer or --api-token, or --proxy-signs-in if only such a proxy can reach it."
)


def hides_cases(worker: WorkerOptions, options: SignInOptions) -> bool:
    """By where it listens, and not by who asks: a sidecar brings anyone from loopback."""
    if options.is_on or options.proxy_signs_in:
        return False
    try:
        found = socket.getaddrinfo(worker.http.rpartition(":")[0].strip("[]"), None)
    except OSError:
        return True
    return not all(ip_address(address[0]).is_loopback for *_, address in found)


def check_settings(worker: WorkerOptions, options: SignInOptions, labels: Collection[str]) -> None:
    if unknown := sorted(options.label_claims.keys() - set(labels)):
        raise ForecaseError(
            f"--label-claim names {unknown[0]}, which is not a label of the cases. "
            f"Add --label {unknown[0]}."
        )
    try:
        if options.oidc_issuer:
            secure_url(worker.page_url)
    except ValueError:
        raise ForecaseError(
            "With sign-in, --page-url must begin with https://, or its cookies would travel in "
            "the clear. Put a proxy or a load balancer with TLS in front."
        ) from None


class AccessControl:
    """Gives an admitted request `visible_labels`, and a person's request `viewer`, their name."""

    def __init__(
        self,
        worker: WorkerOptions,
        options: SignInOptions,
        process: str,
        labels: Callable[[], Collection[str]],
    ) -> None:
        check_settings(worker, options, labels())
        self._options, self._labels, self._own_names = options, labels, own_names(worker)
        self._hides_cases = hides_cases(worker, options)
        if self._hides_cases:
            logger.warning("%s", NO_CASES_SHOWN)
        self._openid = None
        if options.oidc_issuer:
            self._openid = OpenIdSignIn(options, worker.page_url, connect(worker.redis, process))

    def protect(self, site: web.Application) -> None:
        site.middlewares.append(self._middleware)
        if openid := self._openid:
            site.router.add_get(SIGN_IN, guarded(openid.sign_in, self._own_names))
            site.router.add_get(CALLBACK, guarded(openid.callback, self._own_names))
            site.router.add_post(SIGN_OUT, guarded(openid.sign_out, self._own_names))
            site.on_cleanup.append(openid.close)

    @web.middleware
    async def _middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # The route's own path, so that no other spelling of an address makes a difference.
        resource = request.match_info.route.resource
        path = resource.canonical if resource else None
        if path in OPEN_PATHS:
            return await handler(request)
        if path == METRICS:  # Prometheus may know a worker by any name
            return await guarded(partial(self._admit_to_metrics, handler), None)(request)
        return await guarded(partial(self._admit_to_cases, handler), self._own_names)(request)

    async def _admit_to_cases(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        if self._hides_cases:
            raise RefusalError(HTTPStatus.FORBIDDEN, NO_CASES_SHOWN)
        limits = await self._limits(request) if self._options.is_on else {}
        if limits is None:
            if self._openid and _is_navigation(request):
                return self._openid.redirect_to_sign_in(request)
            raise RefusalError(HTTPStatus.UNAUTHORIZED, "Sign in, or send a bearer token.")
        # The rules may have changed with the registry since the start.
        if not limits.keys() <= set(self._labels()):
            message = "The cases no longer have the label that --label-claim names."
            raise RefusalError(HTTPStatus.FORBIDDEN, message)
        request["visible_labels"] = limits
        return await handler(request)

    async def _admit_to_metrics(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        options = self._options
        if (options.is_on or options.metrics_token) and not _bears(request, options.metrics_token):
            if (limits := await self._limits(request)) is None:
                raise RefusalError(HTTPStatus.UNAUTHORIZED, "Send the worker's --metrics-token.")
            if limits:
                message = "The metrics count every case, and you may see only some."
                raise RefusalError(HTTPStatus.FORBIDDEN, message)
        return await handler(request)

    async def _limits(self, request: web.Request) -> dict[str, frozenset[str]] | None:
        """None where nobody known is asking."""
        if _bears(request, self._options.api_token):
            return {}
        if self._openid is None:
            return None
        if token := _bearer_token(request):
            try:
                identity = await self._openid.identify_token(token)
            except InvalidTokenError as error:
                message = f"The bearer token is refused ({error})."
                raise RefusalError(HTTPStatus.UNAUTHORIZED, message) from None
        elif person := await self._openid.identify_session(request):
            identity, request["viewer"] = person, person.name
        else:
            return None
        return visible_labels(identity, self._options)


def _bearer_token(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _bears(request: web.Request, token: str | None) -> bool:
    given = _bearer_token(request)
    return bool(token) and given.isascii() and hmac.compare_digest(given, str(token))


def _is_navigation(request: web.Request) -> bool:
    """A person opens an address. A script's request cannot follow to the provider."""
    return (
        request.method == "GET"
        and "text/html" in request.headers.get("Accept", "")
        and request.headers.get("Sec-Fetch-Mode", "navigate") == "navigate"
    )
