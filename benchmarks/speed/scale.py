"""How cost changes with the number of workers, of open cases, and of silence checks."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from benchmarks.speed.stage import LAST_CORE, Stage, worker
from benchmarks.speed.throughput import measure_pace, spread
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.stream.state.offsets import StoredOffsets

BACKLOG = 800_000
SECONDS = 8
CASE_COUNTS = (1_000, 1_000_000)
WHOLE_CASES = 20_000
REBUILT_EVENTS = 400_000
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
            run.start(*worker("--clock", "events"), core=LAST_CORE)
            paces.append(measure_pace(run, len(stage.log), SECONDS))
    yield ["predictions", *PACE_HEADINGS]
    yield ["with --clock events", *map(spread, zip(*paces, strict=True))]


def add_cases(stage: Stage, rounds: int) -> Iterator[list[str]]:
    """The events go round all the cases, which are measured as they reach the log's mean length."""
    yield ["open cases", *PACE_HEADINGS, "worker's MB", "Redis bytes a case"]
    length = round(len(stage.log) / len(by_case(stage.log)))
    for cases in CASE_COUNTS:
        before = cases * (length - 1)
        with stage.run(stage.topic_of(_in_rotation(stage, cases, length, before + BACKLOG))) as run:
            empty = run.redis_info()["used_memory"]
            run.start(*worker(), core=LAST_CORE)
            paces = [
                measure_pace(run, before + BACKLOG, SECONDS / 2, before) for _ in range(rounds)
            ]
            megabytes = run.programs[0].memory_info().rss / 2**20
            size = (run.redis_info()["used_memory"] - empty) / cases
        figures = map(spread, zip(*paces, strict=True))
        yield [f"{cases:,}", *figures, f"{megabytes:.0f}", f"{size:.0f}" if cases > 1_000 else "-"]


def time_rebuild(stage: Stage, _rounds: int) -> Iterator[list[str]]:
    """A worker serves some events, and then Redis is wiped under it."""
    with stage.run(stage.topic_of(stage.events(REBUILT_EVENTS))) as run:
        run.start(*worker(), core=LAST_CORE)

        def cost(has_begun: Callable[[], object], is_done: Callable[[], object]) -> list[str]:
            run.wait_for(has_begun)
            began, cpu = time.monotonic(), run.cpu_seconds()
            run.wait_for(is_done)
            return [f"{time.monotonic() - began:.1f}", f"{run.cpu_seconds() - cpu:.1f}"]

        def stored() -> StoredOffsets:
            return StoredOffsets.read(run.store)

        def has_read_all() -> bool:
            return sum(each.offset for each in stored().partitions.values()) == REBUILT_EVENTS

        yield [f"{REBUILT_EVENTS:,} events", "seconds", "CPU seconds"]
        yield ["served", *cost(run.has_started, has_read_all)]
        run.store.delete()
        yield ["rebuilt", *cost(lambda: stored().rebuild, lambda: not stored().rebuild)]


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


def _in_rotation(stage: Stage, cases: int, length: int, total: int) -> Iterator[Event]:
    """Each takes so many steps of one of the log's cases, and is then replaced."""
    now, traces = time.time(), [own for own in by_case(stage.log).values() if len(own) >= length]
    for number in range(total):
        turn, case = divmod(number, cases)
        case += turn // length * cases
        event = traces[case % len(traces)][turn % length]
        yield replace(event, case_id=f"case-{case:07}", time=now + (number - total) / 1e4)
