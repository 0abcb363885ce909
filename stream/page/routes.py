"""The handlers. Whatever reads the store or takes long runs off the worker's event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import msgspec
from aiohttp import web

from forecase.events.event import to_datetime
from forecase.stream.errors import OutageError
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.page import spreadsheet
from forecase.stream.page.detail import look_up
from forecase.stream.page.guard import HEADERS
from forecase.stream.page.listing import Listing, WorkerProgress
from forecase.stream.page.query import STATUSES, Query, read_case_id
from forecase.stream.page.rendering import read_file, render
from forecase.stream.page.strip import lay_out
from forecase.stream.state.store import Store

_ASSETS = {"/page.css": "text/css", "/page.js": "text/javascript"}
_DOWNLOAD = {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": 'attachment; filename="cases.csv"',
}

T = TypeVar("T")


class Routes:
    """The page's handlers, on the event loop and two threads of their own."""

    def __init__(self, store: Store, models: ModelReloader) -> None:
        self._store, self._models = store, models
        # Threads of its own, so that no number of readers can hold up events or /metrics.
        self._threads = ThreadPoolExecutor(2, thread_name_prefix="page")

    async def close(self, _: web.Application) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def asset(self, request: web.Request) -> web.Response:
        return web.Response(text=read_file(request.path[1:]), content_type=_ASSETS[request.path])

    async def cases_page(self, request: web.Request) -> web.Response:
        query, monitor = Query.read(request.query), self._models.monitor

        def write() -> str:
            listing = Listing.read(self._store, monitor, query)
            rows, total = listing.page()
            shown = {
                "totals": listing.totals,
                "progress": listing.progress,
                "unwatched": self._store.unwatched(),
            }
            return render(
                "cases.html", query=query, rows=rows, total=total, monitor=monitor, **shown
            )

        return web.Response(text=await self._in_thread(write), content_type="text/html")

    async def case_page(self, request: web.Request) -> web.Response:
        case_id, monitor = read_case_id(request.query), self._models.monitor

        def write() -> str:
            progress = WorkerProgress.read(self._store, monitor)
            case = look_up(self._store, monitor, case_id, progress.now)
            return render(
                "case.html", case=case, strip=lay_out(case), progress=progress, monitor=monitor
            )

        return web.Response(text=await self._in_thread(write), content_type="text/html")

    async def cases_json(self, request: web.Request) -> web.Response:
        query, monitor = Query.read(request.query), self._models.monitor

        def gather() -> dict[str, object]:
            listing = Listing.read(self._store, monitor, query)
            (rows, total), now = listing.page(), listing.progress.now
            counts = listing.totals.by_status(query)
            return {
                "as_of": None if now is None else to_datetime(now),
                "totals": {"open": counts.total()} | {each: counts[each] for each in STATUSES},
                "matching": total,
                "page": query.page,
                "size": query.size,
                "cases": rows,
            }

        return _json(await self._in_thread(gather))

    async def case_json(self, request: web.Request) -> web.Response:
        case_id, store, monitor = read_case_id(request.query), self._store, self._models.monitor
        return _json(
            await self._in_thread(
                lambda: look_up(store, monitor, case_id, WorkerProgress.read(store, monitor).now)
            )
        )

    async def cases_csv(self, request: web.Request) -> web.StreamResponse:
        query, monitor = Query.read(request.query), self._models.monitor
        listing = await self._in_thread(lambda: Listing.read(self._store, monitor, query))
        with_target = len(monitor.sla.targets) > 1
        chunks = (spreadsheet.lines(rows, with_target) for rows in listing.all_rows())
        chunk = spreadsheet.heading(monitor.rules.label, with_target) + await self._in_thread(
            lambda: next(chunks, b"")
        )
        response = web.StreamResponse(headers=HEADERS | _DOWNLOAD)
        try:
            await response.prepare(request)
            while chunk and request.method != "HEAD":
                await response.write(chunk)
                chunk = await self._in_thread(lambda: next(chunks, b""))
        except (OutageError, ConnectionError):
            # Too late for a status. Break off, so that half a file is not taken for all of it.
            if request.transport is not None:
                request.transport.abort()
        return response

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")
