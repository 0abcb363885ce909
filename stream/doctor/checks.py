"""Checks that a worker could run, and changes nothing. Each failure says what to do."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from forecase.config.settings import WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import to_datetime
from forecase.models.monitor.monitor import Monitor
from forecase.stream.doctor.findings import Finding, Note, finding
from forecase.stream.doctor.redis_checks import check_redis, check_sentinels
from forecase.stream.doctor.rule_checks import check_rules, compare_with_workers
from forecase.stream.doctor.sample_checks import check_messages, check_zone, compare_with_model
from forecase.stream.doctor.sampling import sample_events
from forecase.stream.doctor.sign_in_checks import check_sign_in
from forecase.stream.erasure.topic import retention_problem
from forecase.stream.kafka.acls import MADE_BY, WORKER_RIGHTS, is_needed
from forecase.stream.kafka.producer import MIN_MESSAGE_LIMIT
from forecase.stream.kafka.topics import ERASED, NotAllowedError, Topics
from forecase.stream.state.late_export import describe_late_export
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.redis_connection import SentinelConnection
from forecase.times import DAY, describe_duration

MIN_RETENTION = DAY


def examine(
    topics: Topics,
    store: RedisStore,
    decoder: EventDecoder,
    load: Callable[[], Monitor],
    worker: WorkerOptions,
    sign_in: SignInOptions,
) -> Iterator[Finding]:
    """A check is left out if one that it depends on has failed."""
    monitor, sample = cache(load), cache(lambda: sample_events(topics, decoder))
    name = topics.options.topic
    yield (model := finding("model", lambda: f"version {monitor().model.card.version}"))
    if model.passed:
        yield from check_rules(monitor())
        yield finding("sign-in", partial(check_sign_in, worker, sign_in, monitor().rules.label))
    if isinstance(store.connection, SentinelConnection):
        yield finding("Sentinels", partial(check_sentinels, store.connection))
    yield (redis := finding("Redis", partial(check_redis, store)))
    if model.passed and redis.passed:
        yield finding("workers", lambda: compare_with_workers(store, monitor()))
    if redis.passed and (stored := StoredOffsets.read(store)).export:
        late, time = describe_late_export(store, stored), to_datetime(stored.export.time)
        text = late or f"the newest is as of {time:%F %H:%M} UTC"
        yield Finding("exports", "FAILED" if late else "ok", text)
    yield (kafka := finding("Kafka", lambda: f"{topics.brokers()} at {topics.options.kafka}"))
    if not kafka.passed:
        return
    found = {}
    for kind in WORKER_RIGHTS:
        found[kind] = finding(name(kind), partial(_topic, topics, kind))
        yield found[kind]
        if found[kind].passed and topics.is_visible(kind):
            yield finding(f"{name(kind)} settings", partial(_settings, topics, kind))
    if found["events"].passed and topics.exists("events"):
        yield finding("consumer group", partial(_group, topics))
        yield (messages := finding("messages", lambda: check_messages(sample())))
        if messages.passed and sample().events:
            yield finding("time zone", lambda: check_zone(sample()))
        if model.passed and messages.passed and sample().events:
            yield from compare_with_model(sample(), monitor())


def _topic(topics: Topics, kind: str) -> str:
    try:
        if not topics.exists(kind):
            if kind != ERASED:  # whoever erases makes it, perhaps under another account
                topics.create(kind, only_try=True)
            return "will be created when it is first needed"
        topics.check_rights(kind, *WORKER_RIGHTS[kind])
    except NotAllowedError as error:
        if is_needed(topics, kind):
            raise
        return Note(f"{error} It is needed only if you {MADE_BY[kind]}.")
    count = len(topics.offsets(kind).end)
    return "1 partition" if count == 1 else f"{count} partitions"


def _settings(topics: Topics, kind: str) -> str:
    """Those that would lose events or stall a worker."""
    if not (settings := topics.settings(kind)):
        return Note("cannot be checked unless this account may DESCRIBE_CONFIGS the topic.")
    if kind == ERASED:
        if problem := retention_problem(settings):
            raise ForecaseError(f"It {problem}")
        return "fit"
    rights, problems, notes = WORKER_RIGHTS[kind], list[str](), list[str]()
    if "compact" in settings["cleanup.policy"]:
        # Only the newest message of a case stays, and one with no key is refused.
        found = problems if kind in ("events", "rejected") else notes
        found.append("It is compacted, which drops messages. Set cleanup.policy to delete.")
    if "READ" in rights and 0 <= (seconds := int(settings["retention.ms"]) / 1_000) < MIN_RETENTION:
        problems.append(
            f"It keeps messages for {describe_duration(seconds)}, too short to outlast an outage "
            "or to rebuild Redis. Raise retention.ms to a day, and better to the longest case."
        )
    if "READ" in rights and int(settings["retention.bytes"]) >= 0:
        notes.append("retention.bytes may delete messages that a rebuild needs. Set it to -1.")
    if "WRITE" in rights and (limit := int(settings["max.message.bytes"])) < MIN_MESSAGE_LIMIT:
        problems.append(
            f"Its max.message.bytes is {limit}. Raise it to at least {MIN_MESSAGE_LIMIT}."
        )
    if problems:
        raise ForecaseError(" ".join(problems + notes))
    return Note(" ".join(notes)) if notes else "fit"


def _group(topics: Topics) -> str:
    topics.committed()
    return topics.options.process
