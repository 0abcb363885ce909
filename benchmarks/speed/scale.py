"""How cost changes with the number of workers, of open cases, and of silence checks."""

import os
import time
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from benchmarks.speed.stage import Stage, worker
from benchmarks.speed.throughput import measure_pace, spread
from forecase.events.event import Event
from forecase.events.overlap import by_case

BACKLOG = 800_000
SECONDS = 8
CASE_COUNTS = (1_000, 1_000_000)
WHOLE_CASES = 20_000
PACE_HEADINGS = ["a second", "CPU µs each", "Redis µs"]


def add_workers(stage: Stage, rounds: int) -> Iterator[list[str]]:
    topic = stage.topic_of(stage.events(BACKLOG))
    yield ["events", *PACE_HEADINGS]
    for count in (1, 2):
        paces = []
        for _ in range(rounds):
            with stage.run(topic) as run:
                for _ in range(count):
                    run.start(*worker())
                run.wait_for(run.has_started)
                paces.append(measure_pace(run, BACKLOG, SECONDS))
        yield [f"{count} worker{'s' * (count > 1)}", *map(spread, zip(*paces, strict=True))]


def check_silences(stage: Stage, rounds: int) -> Iterator[list[str]]:
    topic, paces = stage.topic_of(islice(stage.log, BACKLOG)), []
    for _ in range(rounds):
        with stage.run(topic) as run:
            run.start(*worker("--clock", "events"), core=max(os.sched_getaffinity(0)))
            paces.append(measure_pace(run, len(stage.log), SECONDS))
    yield ["predictions", *PACE_HEADINGS]
    yield ["with --clock events", *map(spread, zip(*paces, strict=True))]


def add_cases(stage: Stage, rounds: int) -> Iterator[list[str]]:
    """Every case is opened, and then the events go round all of them."""
    yield ["open cases", *PACE_HEADINGS, "worker's MB", "Redis bytes a case"]
    for cases in CASE_COUNTS:
        events = _in_rotation(stage, cases, cases + BACKLOG)
        with stage.run(stage.topic_of(events)) as run:
            empty = run.redis_info()["used_memory"]
            run.start(*worker(), core=max(os.sched_getaffinity(0)))
            paces = [measure_pace(run, cases + BACKLOG, SECONDS / 2, cases) for _ in range(rounds)]
            megabytes = run.programs[0].memory_info().rss / 2**20
            size = (run.redis_info()["used_memory"] - empty) / cases
        figures = map(spread, zip(*paces, strict=True))
        yield [f"{cases:,}", *figures, f"{megabytes:.0f}", f"{size:.0f}" if cases > 1_000 else "-"]


def weigh_cases(stage: Stage, _rounds: int) -> Iterator[list[str]]:
    """Cases as they are at their last event, which is when their state is largest."""
    whole = islice(by_case(stage.events(len(stage.log))).values(), WHOLE_CASES)
    events = [
        replace(e, time=e.time - own[-1].time + time.time() + 600) for own in whole for e in own
    ]
    with stage.run(stage.topic_of(events)) as run:
        empty = run.redis_info()["used_memory"]
        run.start(*worker())
        run.wait_for(lambda: run.answered() >= len(events))
        time.sleep(1)  # for the outbox to empty
        cases = sum(run.store.tally().values())
        size = (run.redis_info()["used_memory"] - empty) / cases
    yield ["whole cases, all open", "events a case", "Redis bytes a case"]
    yield [f"{cases:,}", f"{len(events) / cases:.1f}", f"{size:.0f}"]


def _in_rotation(stage: Stage, cases: int, total: int) -> Iterator[Event]:
    now = time.time()
    for number, event in enumerate(stage.events(total)):
        yield replace(event, case_id=f"case-{number % cases:07}", time=now + number / 1e4)
