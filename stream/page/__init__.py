"""The read-only page: the work list, the outlook and the record. docs/page.md has its routes."""

from aiohttp import web

from forecase.config.settings import WorkerOptions
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.page.guard import guarded, own_names
from forecase.stream.page.routes import Routes
from forecase.stream.state.store import Store


def add_page(
    site: web.Application, options: WorkerOptions, store: Store, models: ModelReloader
) -> None:
    names = own_names(options)
    routes = Routes(store, models, options.ticket_url)
    handlers = {
        "/": routes.cases_page,
        "/case": routes.case_page,
        "/outlook": routes.outlook_page,
        "/record": routes.record_page,
        "/api/outlook": routes.outlook_json,
        "/api/record": routes.record_json,
        "/api/cases": routes.cases_json,
        "/api/case": routes.case_json,
        "/cases.csv": routes.cases_csv,
        "/page.css": routes.asset,
        "/page.js": routes.asset,
    }
    site.add_routes(web.get(path, guarded(handler, names)) for path, handler in handlers.items())
    site.on_cleanup.append(routes.close)
