"""Threads, descriptors and memory through a Kafka outage and under load: make endurance"""

import heapq
import sys
import time
from collections import defaultdict
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import psutil

from deploy.servers import Kafka, Redis
from forecase.cli.console import table
from forecase.logs import read_log
from forecase.models.registry import Registry
from tests.support.deployment import Deployment, wait_until
from tests.support.fast_desk import fast_cases, fast_model, opened_at

# How far a measure may rise, from where it stood, and still be flat.
ALLOWED_RISE = {
    "threads": lambda _: 2,
    "descriptors": lambda _: 8,
    "resident MB": lambda before: 0.05 * before,
}


class Load:
    """Opens cases at a steady rate, and sends each event when its time comes."""

    def __init__(self, deployment, cases_a_second):
        self._deployment, self._gap, self._opens = deployment, 1 / cases_a_second, time.time()
        self._cases, self._order, self._waiting, self.sent = fast_cases(), count(), [], 0

    def run(self, seconds):
        time.sleep(seconds)
        now, due = time.time(), []
        self._opens = max(self._opens, now - 5)  # no case opens during the outage
        while self._opens < now:
            for event in opened_at(self._opens, next(self._cases)):
                heapq.heappush(self._waiting, (event.time, next(self._order), event))
            self._opens += self._gap
        while self._waiting and self._waiting[0][0] <= now:
            due.append(heapq.heappop(self._waiting)[2])
        self._deployment.send(due)
        self.sent += len(due)


def measure(running):
    assert running.is_alive, running.output
    process = psutil.Process(running.process.pid)
    values = process.num_threads(), process.num_fds(), round(process.memory_info().rss / 1e6, 1)
    return dict(zip(ALLOWED_RISE, values, strict=True))


def early_and_late(values):
    """The medians of the first and last third, once the first sixth has let things settle."""
    settled = values[len(values) // 6 :]
    third = max(len(settled) // 3, 1)
    return median(settled[:third]), median(settled[-third:])


def comparisons(samples):
    """Each phase's end beside its beginning, and what the outage left behind."""
    for (program, name), phases in samples.items():
        outage, load = early_and_late(phases["outage"]), early_and_late(phases["load"])
        spans = {"through the outage": outage, "through the load": load}
        if name != "resident MB":  # which the short warm-up does not bring to its level
            spans["from before the outage to the end"] = phases["warm-up"][-1], load[1]
        for span, (before, after) in spans.items():
            yield program, name, span, before, after, after - before <= ALLOWED_RISE[name](before)


@click.command()
@click.option("--outage-minutes", default=20.0)
@click.option("--load-minutes", default=60.0)
@click.option("--sample-seconds", default=60.0)
@click.option("--cases-a-second", default=9.0)
def main(outage_minutes, load_minutes, sample_seconds, cases_a_second):
    samples = defaultdict(lambda: defaultdict(list))

    def phase(name, seconds, spend):
        for _ in range(max(round(seconds / sample_seconds), 1)):
            # A sample is the peak, since each attempt to reconnect holds a client for a moment.
            until, seen = time.monotonic() + sample_seconds, defaultdict(list)
            while time.monotonic() < until:
                spend(0.2)
                for program, running in programs.items():
                    for key, value in measure(running).items():
                        seen[program, key].append(value)
            line = f"{(time.monotonic() - began) / 60:5.1f} min, {name}"
            for program in programs:
                line += f" | {program}:"
                for key in ALLOWED_RISE:
                    samples[program, key][name].append(peak := max(seen[program, key]))
                    line += f" {peak} {key}"
            line += f" | {load.sent} events sent, {worker.metric('forecase_cases_open'):.0f} open"
            print(f"{line}, {deployment.redis.dbsize()} keys in Redis", flush=True)

    with TemporaryDirectory() as name:
        folder = Path(name)
        Registry(registry := folder / "registry").add(fast_model())
        with (
            Kafka(folder / "kafka") as kafka,
            Redis(folder / "redis") as redis,
            Deployment(kafka.address, redis.url, registry, folder, "endurance") as deployment,
        ):
            archive = deployment.start(
                "archive", *deployment.flags, "--registry", registry, "--to", folder / "archive"
            )
            worker = deployment.serve("--keep-closed", "2m")
            programs = {"serve": worker, "archive": archive}
            load, began = Load(deployment, cases_a_second), time.monotonic()
            phase("warm-up", sample_seconds, load.run)
            kafka.kill()
            phase("outage", outage_minutes * 60, time.sleep)
            kafka.start()
            phase("load", load_minutes * 60, load.run)

            rows = list(comparisons(samples))
            print(table([("program", "measure", "span", "before", "after", "flat"), *rows], 3))
            # A program that had stopped working would be flat too.
            wait_until(lambda: worker.metric("forecase_events_total") == load.sent)
            wait_until(lambda: len(read_log(folder / "archive").table) == load.sent)
            counts = {
                "events sent, answered and archived": load.sent,
                "silence checks": worker.metric("forecase_predictions_total", trigger="silence"),
                "alerts": worker.metric("forecase_alerts_total"),
            }
            print(table((name, int(value)) for name, value in counts.items()), flush=True)
    is_flat = all(row[-1] for row in rows)
    print("All stayed flat." if is_flat else "Not all stayed flat.")
    sys.exit(not is_flat)


if __name__ == "__main__":
    main()
