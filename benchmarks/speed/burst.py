"""How long a worker takes to announce many deadlines that pass at the same moment."""

import time
from collections.abc import Iterator
from itertools import cycle, islice

import msgspec
from msgspec.structs import replace

from benchmarks.speed.stage import Stage, worker
from benchmarks.speed.throughput import spread
from forecase.events.messages import Alert
from forecase.events.overlap import by_case
from forecase.stream.kafka.reader import read_to_end
from forecase.times import DAY

CASES = 10_000
# For the worker to start and to take in the cases.
LEAD_SECONDS = 100


def time_burst(stage: Stage, rounds: int) -> Iterator[list[str]]:
    yield [f"{CASES:,} deadlines at once", "seconds to the last alert", "CPU s", "% with a factor"]
    figures = [_burst(stage) for _ in range(rounds)]
    yield ["one worker", *map(spread, zip(*figures, strict=True))]


def _burst(stage: Stage) -> tuple[float, float, float]:
    due, events = time.time() + LEAD_SECONDS, []
    for number, own in enumerate(islice(cycle(by_case(stage.log).values()), CASES)):
        past = own[: max(len(own) // 2, 1)]
        shift = due - 3 * DAY - past[-1].time  # so each is halfway, and has been quiet for long
        events += [replace(e, case_id=str(number), time=e.time + shift, deadline=due) for e in past]
    with stage.run(stage.topic_of(events)) as run:
        run.start(*worker())
        run.wait_for(lambda: time.time() >= due)
        cpu, missed = run.cpu_seconds(), dict[str, Alert]()
        read = dict(run.topics.offsets("alerts").first)
        until, decode = due, msgspec.json.Decoder(Alert).decode

        def has_all() -> bool:
            nonlocal until
            for records in read_to_end(run.topics, "alerts", read):
                for record in records:
                    read[record.partition] = record.offset + 1
                    if (alert := decode(record.value or b"")).kind == "missed":
                        missed[alert.case_id], until = alert, max(until, record.timestamp / 1e3)
            return len(missed) == CASES

        run.wait_for(has_all)
        explained = sum(bool(each.factors) for each in missed.values())
        return until - due, run.cpu_seconds() - cpu, 100 * explained / CASES
