"""A worker's HTTP port: metrics, health and the page, behind access control."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from forecase.config.settings import WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.errors import ForecaseError
from forecase.stream.health import Health
from forecase.stream.metrics.worker import Metrics
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.page import add_page
from forecase.stream.signin.access import AccessControl
from forecase.stream.state.store import Store

logger = logging.getLogger(__name__)


def make_site(
    options: WorkerOptions,
    sign_in: SignInOptions,
    process: str,
    store: Store,
    models: ModelReloader,
    health: Health,
    metrics: Metrics,
) -> web.Application:
    async def scrape(_: web.Request) -> web.Response:
        body = await asyncio.to_thread(generate_latest, metrics)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def healthz(_: web.Request) -> web.Response:
        problem = health.problem
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    site = web.Application()
    AccessControl(options, sign_in, process, lambda: models.monitor.rules.label).protect(site)
    site.add_routes([web.get("/metrics", scrape), web.get("/healthz", healthz)])
    add_page(site, options, store, models)
    return site


@asynccontextmanager
async def serving_http(site: web.Application, address: str, version: str) -> AsyncIterator[None]:
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, int(port)).start()
        except OSError as error:
            raise ForecaseError(
                f"Cannot listen on {address}: {error.strerror}. Choose another with --http."
            ) from None
        logger.info("Serving model %s. Cases are at http://%s/", version, address)
        yield
    finally:
        await runner.cleanup()
