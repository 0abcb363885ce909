"""Checks that a worker could run, and changes nothing. Each failure says what to do."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from forecase.events.decoder import EventDecoder
from forecase.models.monitor.monitor import Monitor
from forecase.stream.doctor.findings import Finding, Note, finding
from forecase.stream.doctor.sample_checks import check_messages, check_rules, compare_with_model
from forecase.stream.doctor.sampling import sample_events
from forecase.stream.kafka.acls import WORKER_RIGHTS, is_needed
from forecase.stream.kafka.topics import NotAllowedError, Topics
from forecase.stream.state.redis import RedisStore


def examine(
    topics: Topics, store: RedisStore, decoder: EventDecoder, load: Callable[[], Monitor]
) -> Iterator[Finding]:
    """A check is left out if one that it depends on has failed."""
    monitor, sample = cache(load), cache(lambda: sample_events(topics, decoder))
    name = topics.options.topic
    yield (model := finding("model", lambda: f"version {monitor().model.card.version}"))
    if model.passed:
        yield finding("rules", lambda: check_rules(monitor()))
    yield finding("Redis", partial(_redis, store))
    yield (kafka := finding("Kafka", lambda: f"{topics.brokers()} at {topics.options.kafka}"))
    if not kafka.passed:
        return
    found = {}
    for kind in WORKER_RIGHTS:
        found[kind] = finding(name(kind), partial(_topic, topics, kind))
        yield found[kind]
    if found["events"].passed and topics.exists("events"):
        yield finding("consumer group", partial(_group, topics))
        yield (messages := finding("messages", lambda: check_messages(sample())))
        if model.passed and messages.passed and sample().events:
            yield from compare_with_model(sample(), monitor())


def _redis(store: RedisStore) -> str:
    store.check()
    store.try_writing()
    return "writable, and never evicts"


def _topic(topics: Topics, kind: str) -> str:
    try:
        if not topics.exists(kind):
            topics.create(kind, only_try=True)
            return "will be created when it is first needed"
        topics.check_rights(kind, *WORKER_RIGHTS[kind])
    except NotAllowedError as error:
        if is_needed(topics, kind):
            raise
        return Note(f"{error} It is needed only if you seed.")
    count = len(topics.offsets(kind).end)
    return "1 partition" if count == 1 else f"{count} partitions"


def _group(topics: Topics) -> str:
    topics.committed()
    return topics.options.process
