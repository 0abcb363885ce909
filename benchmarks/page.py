"""python -m benchmarks.page: how long each view takes with many open cases and a full record.

Simulated tickets of 50 teams and 500 assignees are committed to a Redis of its own, and the page is
served from there with no worker beside it. A cold request reads every summary or cell again.
"""

import asyncio
import gc
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
from aiohttp import test_utils, web
from msgspec.structs import replace

from deploy.servers import Redis
from forecase.cli.console import table
from forecase.config.settings import Rules, WorkerOptions
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.memory import tune_for_batches
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import BEGINS, simulate
from forecase.stream import desk_reader
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.page import add_page
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.transaction import CaseTransaction
from forecase.times import DAY
from forecase.train.pipeline import train_model

RULES = Rules(
    deadline="3d",
    sla_by="priority",
    sla=("high=1d", "low=5d"),
    working_hours=("Mon-Fri 08:00-18:00",),
    pause_activity=("Wait for customer",),
    end_activity=("Close",),
    label=("team",),
)
NOW, CLOSED, ROUNDS = BEGINS + 730 * DAY, 30_000, 5
PATHS = [
    "/",
    "/?status=at_risk&label.team=Team 7&due_within=3d",
    "/?q=T-42",
    "/?sort=assignee&page=1000",
    "/api/cases?sort=case",
    "/outlook",
    "/record",
    "/case?id=T-4242",
]


def tickets(still_open: int) -> Iterator[Event]:
    """The open ones have up to five events in the last days. The others ended over two years."""
    whole = list(by_case(simulate(2_000)).values())
    for number in range(still_open + CLOSED):
        own, is_open = whole[number % len(whole)], number < still_open
        own = own[: min(1 + number % 5, len(own) - 1)] if is_open else own
        shift = NOW - (number * 0.618 % 1) * (3 if is_open else 730) * DAY - own[-1].time
        about = (own[0].attributes or {}) | {"team": f"Team {number // 7 % 50}"}
        for each in own:
            mine = {"case_id": f"T-{number}", "resource": f"Agent {number // 7 % 500}"}
            yield replace(each, **mine, time=each.time + shift, deadline=None, attributes=about)


def fill(store: RedisStore, monitor: Monitor, events: Iterator[Event]) -> None:
    while batch := list(islice(events, 4_096)):
        transaction = CaseTransaction.begin(store, [each.case_id for each in batch])
        moves = monitor.advance(
            batch, transaction.cases, [each.time for each in batch], False
        ).moves
        store.write(transaction.prepare(monitor, DAY, moves=moves))


async def measure(store: RedisStore, monitor: Monitor) -> list[list[str]]:
    site, rows = web.Application(), [["request", "cold, ms", "its CPU", "warm, ms"]]
    add_page(site, WorkerOptions(), store, ModelReloader(monitor, None, lambda _: monitor))
    async with test_utils.TestClient(test_utils.TestServer(site)) as client:

        async def timed(path: str, pause: float) -> tuple[float, float]:
            await asyncio.sleep(pause)
            began, cpu = time.perf_counter(), time.process_time()
            await (await client.get(path, raise_for_status=True)).read()
            return time.perf_counter() - began, time.process_time() - cpu

        expiry = sum(store.tally().values()) / desk_reader.ROWS_A_SECOND
        for path in PATHS:
            runs = [(*await timed(path, expiry), (await timed(path, 0))[0]) for _ in range(ROUNDS)]
            rows.append(
                [path, *(f"{1_000 * median(each):.0f}" for each in zip(*runs, strict=True))]
            )
    return rows


@click.command()
@click.option("--cases", default=100_000, help="How many are open.")
def main(cases: int) -> None:
    tune_for_batches()
    history = [replace(each, deadline=None) for each in simulate(800)]
    monitor = Monitor(train_model(history, Recipe(RULES, ("priority",)), "cpu").model)
    with TemporaryDirectory() as folder, Redis(Path(folder)) as redis:
        fill(store := RedisStore(redis.url, "page"), monitor, tickets(cases))
        store.trim_record()
        gc.freeze()
        print(f"{sum(store.tally().values()):,} open cases, {len(store.record()):,} cells")
        print(table(asyncio.run(measure(store, monitor))))


if __name__ == "__main__":
    main()
