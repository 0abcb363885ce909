"""The handlers. Whatever reads the store or takes long runs off the worker's event loop."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from msgspec.structs import asdict

from forecase.errors import ForecaseError
from forecase.reporting.desk import Desk
from forecase.reporting.query import LIST, OUTLOOK, RECORD, Query
from forecase.stream.desk_reader import DeskReader, WorkerProgress
from forecase.stream.errors import OutageError
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.page import spreadsheet
from forecase.stream.page.detail import look_up
from forecase.stream.page.errors import RefusalError
from forecase.stream.page.guard import HEADERS
from forecase.stream.page.rendering import render
from forecase.stream.page.strip import lay_out
from forecase.stream.state.store import Store

_ASSETS = {"/page.css": "text/css", "/page.js": "text/javascript"}
_DOWNLOAD = {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": 'attachment; filename="cases.csv"',
}
_REBUILDING = (
    "Redis is being rebuilt from Kafka, so cases may be missing. Ask again when it is done."
)
_CASE = ("id", "back")

T = TypeVar("T")


@dataclass(frozen=True)
class View:
    """What one request asks for, and the desk as its sender may see it."""

    query: Query
    desk: Desk
    progress: WorkerProgress


class Routes:
    """The page's handlers, on the event loop and two threads of their own."""

    def __init__(self, store: Store, models: ModelReloader, ticket_url: str | None) -> None:
        self._store, self._models, self._ticket_url = store, models, ticket_url
        self._reader = DeskReader(store)
        # Threads of its own, so that no number of readers can hold up events or /metrics.
        self._threads = ThreadPoolExecutor(2, thread_name_prefix="page")

    async def close(self, _: web.Application) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def asset(self, request: web.Request) -> web.Response:
        return web.Response(text=render(request.path[1:]), content_type=_ASSETS[request.path])

    async def cases_page(self, request: web.Request) -> web.Response:
        def gather(view: View) -> dict[str, object]:
            desk, query = view.desk, view.query
            listed = desk.work_list(query)
            return {
                "listed": listed,
                "rows": desk.page(listed, query.skip, query.size),
                "prospect": desk.prospect(listed, query),
                # They are not counted by label, so whoever has limits is not told of them.
                "unwatched": 0 if desk.visible else self._store.unwatched(),
            }

        return await self._page(request, LIST, "cases.html", gather)

    async def outlook_page(self, request: web.Request) -> web.Response:
        def gather(view: View) -> dict[str, object]:
            desk, query = view.desk, view.query
            return {"outlook": desk.outlook(query), "listed": desk.work_list(query)}

        return await self._page(request, OUTLOOK, "outlook.html", gather)

    async def record_page(self, request: web.Request) -> web.Response:
        def gather(view: View) -> dict[str, object]:
            return {"record": view.desk.record(view.query), "choices": view.desk.record_choices()}

        return await self._page(request, RECORD, "record.html", gather)

    async def case_page(self, request: web.Request) -> web.Response:
        def gather(view: View) -> dict[str, object]:
            case = look_up(view.desk, self._store, view.query["id"])
            back = self._query(parse_qsl(view.query["back"]), LIST)
            return {"case": case, "strip": lay_out(case), "query": back}

        return await self._page(request, _CASE, "case.html", gather)

    async def cases_json(self, request: web.Request) -> web.Response:
        return await self._json(request, LIST, lambda desk, query: desk.listing(query))

    async def outlook_json(self, request: web.Request) -> web.Response:
        return await self._json(
            request,
            OUTLOOK,
            lambda desk, query: {"as_of": desk.as_of} | asdict(desk.outlook(query)),
        )

    async def record_json(self, request: web.Request) -> web.Response:
        return await self._json(
            request, RECORD, lambda desk, query: {"as_of": desk.as_of} | asdict(desk.record(query))
        )

    async def case_json(self, request: web.Request) -> web.Response:
        return await self._json(
            request, _CASE, lambda desk, query: look_up(desk, self._store, query["id"])
        )

    async def cases_csv(self, request: web.Request) -> web.StreamResponse:
        view = await self._in_thread(lambda: self._whole_view(request, LIST))
        desk, monitor = view.desk, view.desk.monitor
        ranked = await self._in_thread(lambda: desk.work_list(view.query).ranked())
        sheet = spreadsheet.Sheet(
            monitor.rules.label, len(monitor.sla.targets) > 1, bool(desk.ticket_url)
        )
        chunks = map(sheet.lines, desk.rows(ranked))
        chunk = sheet.heading() + await self._in_thread(lambda: next(chunks, b""))
        response = web.StreamResponse(headers=HEADERS | _DOWNLOAD)
        try:
            await response.prepare(request)
            while chunk and request.method != "HEAD":
                await response.write(chunk)
                chunk = await self._in_thread(lambda: next(chunks, b""))
            await self._in_thread(lambda: self._whole_view(request, LIST))  # Redis was not lost
        except (OutageError, RefusalError, ConnectionError):
            # Too late for a status. Break off, so that half a file is not taken for all of it.
            if request.transport is not None:
                request.transport.abort()
        return response

    async def _page(
        self,
        request: web.Request,
        taken: Collection[str],
        template: str,
        gather: Callable[[View], dict[str, object]],
    ) -> web.Response:
        def write() -> str:
            view = self._view(request, taken)
            shown = vars(view) | gather(view) | {"viewer": request.get("viewer")}
            return render(template, monitor=view.desk.monitor, **shown)

        return web.Response(text=await self._in_thread(write), content_type="text/html")

    async def _json(
        self, request: web.Request, taken: Collection[str], gather: Callable[[Desk, Query], object]
    ) -> web.Response:
        def write() -> bytes:
            view = self._whole_view(request, taken)
            return msgspec.json.encode(gather(view.desk, view.query))

        return web.Response(body=await self._in_thread(write), content_type="application/json")

    def _view(self, request: web.Request, taken: Collection[str]) -> View:
        query, monitor = self._query(request.query.items(), taken), self._models.monitor
        progress = WorkerProgress.read(self._store, monitor)
        # What is read during a rebuild is not kept, or it could outlast the rebuild.
        reader = DeskReader(self._store) if progress.is_rebuilding else self._reader
        visible = request.get("visible_labels", {})
        return View(query, Desk(monitor, reader, progress.now, self._ticket_url, visible), progress)

    def _whole_view(self, request: web.Request, taken: Collection[str]) -> View:
        """For a program, which would take a part of the cases for all of them."""
        if (view := self._view(request, taken)).progress.is_rebuilding:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, _REBUILDING)
        return view

    def _query(self, parameters: Iterable[tuple[str, str]], taken: Collection[str]) -> Query:
        try:
            return Query.read(parameters, self._models.monitor.rules, taken)
        except ForecaseError as error:
            raise RefusalError(HTTPStatus.BAD_REQUEST, str(error)) from None

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)
