"""The seed command."""

import time
from pathlib import Path

import click

from forecase.cli.console import progress, say
from forecase.cli.options import device_option, log_argument, registry_option, settings
from forecase.config.settings import KafkaOptions, LogOptions, Rules, WorkerOptions
from forecase.events.event import without_resources
from forecase.offline.inputs import read_for_predicting


@click.command()
@log_argument
@registry_option
@device_option
@settings("rules", Rules)
@settings("worker", WorkerOptions, only=["redis", "clock", "keep_closed"])
@settings("kafka", KafkaOptions)
@settings("reading", LogOptions)
def seed(
    log: Path,
    registry: Path,
    device: str,
    rules: Rules,
    worker: WorkerOptions,
    kafka: KafkaOptions,
    reading: LogOptions,
) -> None:
    """Load an export's cases into Redis, publishing nothing. Give the rules that workers have.

    It is safe to run twice, while workers run, or with an export that overlaps the topic.

    Example: forecase seed open-tickets.csv --registry registry
    """
    from forecase.stream.erasure.topic import ErasedTopic
    from forecase.stream.kafka.topics import Topics
    from forecase.stream.state.redis import RedisStore

    store = RedisStore(worker.redis, kafka.process)
    store.check()
    with Topics(kafka) as topics:
        topics.ensure("events")  # a wrong address is named before the slow imports
        from forecase.models.monitor.monitor import Monitor
        from forecase.models.registry import Registry
        from forecase.stream.checkpoint.backfill import load_seeds, publish_seeds

        monitor = Monitor(Registry(registry).load(device=device), rules, worker.clock)
        events = list(read_for_predicting(log, reading, monitor).events())
        as_of = events[-1].time if monitor.by_events else time.time()
        events = ErasedTopic(topics).read().drop_from(events)
        if monitor.rules.no_resources:
            events = without_resources(events)
        cases, loaded = len({event.case_id for event in events}), 0

        def count(more: int) -> None:
            nonlocal loaded
            loaded += more
            report(min(loaded / max(cases, 1), 1))

        with progress("Seeding") as report:
            publish_seeds(topics, events, as_of)
            load_seeds(topics, store, monitor, worker.keep_closed, count)
    say(f"Seeded {cases} cases. The process now has {sum(store.tally().values())} open.")
