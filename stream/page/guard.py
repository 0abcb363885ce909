"""What every route shares: who may ask, what a browser may do with the answer, and failures."""

from collections.abc import Collection
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from forecase.config.settings import WorkerOptions
from forecase.stream.errors import OutageError
from forecase.stream.page.errors import RefusalError
from forecase.stream.page.rendering import render

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

_OUTAGE = "Redis cannot be reached, so no cases can be shown. The worker keeps trying."
_STRANGE_HOST = "This worker does not know itself by that name. Give it the name in --page-url."


def own_names(options: WorkerOptions) -> list[str | None]:
    return [urlsplit(each).hostname for each in (options.page_url, f"//{options.http}")]


def guarded(handler: Handler, names: Collection[str | None] | None) -> Handler:
    """With `names`, it refuses a request that asks for the worker by another public name."""

    async def answer(request: web.Request) -> web.StreamResponse:
        try:
            # Another site can point its own name at this worker, but cannot hide that name.
            asked = _asked_host(request)
            if names is not None and asked not in names and _could_be_public(asked):
                return web.Response(text=f"{_STRANGE_HOST}\n", status=403, headers=HEADERS)
            response = await handler(request)
        except RefusalError as refusal:
            response = _explain(request, refusal.status, str(refusal))
        except OutageError:
            response = _explain(request, HTTPStatus.SERVICE_UNAVAILABLE, _OUTAGE)
        if response.status == HTTPStatus.UNAUTHORIZED:
            response.headers["WWW-Authenticate"] = "Bearer"
        if not response.prepared:
            response.headers.update(HEADERS)
        return response

    return answer


def _could_be_public(host: str) -> bool:
    """An address cannot be pointed elsewhere, and a name with no dot cannot be bought."""
    try:
        ip_address(host)
    except ValueError:
        return "." in host or not host
    return False


def _asked_host(request: web.Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("Host", "")).hostname or ""
    except ValueError:
        return ""


def _explain(request: web.Request, status: HTTPStatus, message: str) -> web.Response:
    if request.path.startswith("/api/"):
        return web.json_response({"error": message}, status=status)
    if "text/html" in request.headers.get("Accept", ""):
        text = render("problem.html", status=status, message=message, viewer=request.get("viewer"))
        return web.Response(text=text, content_type="text/html", status=status)
    return web.Response(text=f"{message}\n", status=status)
