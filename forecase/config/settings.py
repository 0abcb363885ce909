"""Settings, in groups. Each field is a flag, a FORECASE_* variable and a key in forecase.toml."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from typing import Any

from forecase.config.parsers import (
    address,
    addresses,
    duration_text,
    one_of,
    or_empty,
    page_url,
    pair,
    positive_integer,
    probability,
    secure_url,
    ticket_url,
    topic_name,
    value_and_duration,
)
from forecase.config.targets import DEFAULT_THRESHOLD, CalendarRules, TargetRules, read_targets
from forecase.errors import ForecaseError
from forecase.times import DAY, parse_duration


def setting(
    default: Any, about: str, metavar: str = "", parse: Callable[[str], Any] = str, **how: Any
) -> Any:
    """Declare a setting. `parse` raises ValueError on bad text; a tuple default repeats."""
    metadata = {"about": about, "metavar": metavar, "parse": parse, **how}
    return field(default=default, metadata=metadata, repr=not how.get("secret"))


def settings_of(group: type) -> list["Field[Any]"]:
    return [each for each in fields(group) if each.metadata]


@dataclass(frozen=True)
class SourceOptions:
    """How a record of any shape, in a message or a file, is mapped to an event."""

    field: tuple[str, ...] = setting(
        (), "Where a field is. Other names become attributes.", "case_id=after.id", or_empty(pair)
    )
    only: tuple[str, ...] = setting(
        (), "Take only records with this value.", "op=u", or_empty(pair)
    )
    skip: tuple[str, ...] = setting((), "Skip records with this value.", "op=d", or_empty(pair))
    time_format: str | None = setting(None, "How times are written: '%d/%m/%Y %H:%M'.", "FORMAT")
    topic_timezone: str | None = setting(
        None, "The zone of a topic's times that name none.  [default: --timezone]", "ZONE"
    )
    local_epochs: bool = setting(False, "Epoch times count on that zone's clock, and not in UTC.")
    pseudonym_key: str | None = setting(
        None,
        "Replace resources by pseudonyms under this key. Prefer FORECASE_PSEUDONYM_KEY.",
        "TEXT",
        secret=True,
    )

    @property
    def paths(self) -> dict[str, str]:
        return dict(each.split("=", 1) for each in self.field if each)

    @property
    def is_shaped(self) -> bool:
        return any(self.field + self.only + self.skip)


@dataclass(frozen=True)
class LogOptions(SourceOptions):
    """How to read a log file. Columns left unnamed are recognised by their usual names."""

    case: str | None = setting(None, "The column of case ids.", "COLUMN")
    activity: str | None = setting(None, "The column of activities.", "COLUMN")
    timestamp: str | None = setting(None, "The column of times.", "COLUMN")
    resource: str | None = setting(None, "The column of resources.", "COLUMN")
    lifecycle_column: str | None = setting(None, "The column of lifecycle steps.", "COLUMN")
    deadline_column: str | None = setting(None, "The column of deadlines.", "COLUMN")
    end_column: str | None = setting(None, "The column that is true where a case ends.", "COLUMN")
    event_id_column: str | None = setting(None, "The column of event ids.", "COLUMN")
    time_of_day: str | None = setting(None, "The column of clocks, beside dates.", "COLUMN")
    order: str | None = setting(None, "The column that breaks ties in time.", "COLUMN")
    locale: str | None = setting(None, "The language of month names.", "de")
    timezone: str = setting("UTC", "The zone of times that name none.", "ZONE")
    encoding: str = setting("utf-8", "The file's text encoding.", "NAME")
    # The options that came from forecase.toml or a variable, and so may describe another source.
    configured: frozenset[str] = field(default=frozenset(), compare=False)


@dataclass(frozen=True)
class Rules:
    """What the user says about the process. A registry remembers them, and "" clears one."""

    deadline: str | None = setting(
        None, "The time allowed to a case that is sent no deadline.", "14d", or_empty(duration_text)
    )
    sla_by: str | None = setting(None, "The attribute that decides the time allowed.", "NAME")
    sla: tuple[str, ...] = setting(
        (), "The time for one of its values.", "high=4h", or_empty(value_and_duration)
    )
    working_hours: tuple[str, ...] = setting((), "When that time runs.", "'Mon-Fri 09:00-17:00'")
    sla_timezone: str | None = setting(
        None, "The zone of the working hours.  [default: --timezone]", "ZONE"
    )
    holidays: str | None = setting(None, "Whose public holidays are days off.", "DE-BY")
    day_off: tuple[str, ...] = setting((), "Another day off, or a part of one.", "2026-12-24")
    pause_activity: tuple[str, ...] = setting((), "An activity that pauses the clock.", "NAME")
    resume_activity: tuple[str, ...] = setting(
        (), "One that ends a pause.  [default: any other]", "NAME"
    )
    end_activity: tuple[str, ...] = setting((), "An activity that ends a case.", "NAME")
    reopen_activity: tuple[str, ...] = setting((), "An activity that reopens one.", "NAME")
    target: tuple[str, ...] = setting((), "A key of a named SLA target.", "NAME.KEY=VALUE")
    label: tuple[str, ...] = setting((), "An attribute to label alerts and gauges with.", "NAME")
    assignee: str | None = setting(
        None, "Says who has a case.  [default: the last resource]", "NAME"
    )
    threshold: float | None = setting(
        None, "The risk that raises an alert.  [default: 0.7]", "RISK", or_empty(probability)
    )
    no_resources: bool = setting(False, "Neither use nor store who did what.")
    # Two of `LogOptions`, which are remembered with the rules.
    timezone: str | None = setting(None, "", shared=True)
    deadline_column: str | None = setting(None, "", shared=True)

    @property
    def targets(self) -> list[TargetRules]:
        """`default`, and then the named ones. Call it on rules that went through `over`."""
        if bool(self.sla) != bool(self.sla_by):
            raise ForecaseError("Give --sla-by and --sla together: --sla-by priority --sla high=4h")
        if self.resume_activity and not self.pause_activity:
            raise ForecaseError("--resume-activity ends a pause. Give --pause-activity too.")
        zone = self.sla_timezone or self.timezone or "UTC"
        default = TargetRules(
            reopen=self.reopen_activity,
            pause=self.pause_activity,
            resume=self.resume_activity,
            allowed=self.deadline,
            by=self.sla_by,
            allowed_by=self.sla,
            threshold=self.threshold or DEFAULT_THRESHOLD,
            calendar=CalendarRules(self.working_hours, zone, self.holidays, self.day_off),
        )
        return [default, *read_targets(self.target, default)]

    @property
    def attributes(self) -> tuple[str, ...]:
        """Those that the rules read."""
        named = read_targets(filter(None, self.target), TargetRules())
        names = [*self.label, self.sla_by, *(name for each in named for name in each.attributes)]
        names.append(self.assignee)
        return tuple(dict.fromkeys(filter(None, names)))

    def over(self, remembered: "Rules") -> "Rules":
        """These rules, with the `remembered` ones wherever they say nothing.

        >>> Rules(deadline="", threshold=0.5).over(Rules(deadline="4h", holidays="DE")) == (
        ...     Rules(holidays="DE", threshold=0.5))
        True
        """
        cleared = {name for name, own in vars(self).items() if own in ("", ("",))}
        cleared |= {other for name in cleared for other in _CLEARED_WITH.get(name, ())}
        return Rules(
            **{
                name: own or getattr(remembered, name)
                for name, own in vars(self).items()
                if name not in cleared
            }
        )


_CLEARED_WITH = {"sla_by": ["sla"], "sla": ["sla_by"], "pause_activity": ["resume_activity"]}


@dataclass(frozen=True)
class KafkaOptions:
    """Where Kafka is, and the names and shape of one process's topics."""

    kafka: str = setting("127.0.0.1:9092", "Kafka's brokers.", "HOST:PORT", addresses)
    process: str = setting(
        "forecase", "Prefixes topics, the consumer group and Redis keys.", "NAME", topic_name
    )
    partitions: int = setting(8, "Partitions of a new topic.", "N", positive_integer)
    retention: float = setting(
        90.0 * DAY, "How long a new topic keeps data.  [default: 90d]", "90d", parse_duration
    )
    replication: int | None = setting(
        None, "Replicas of a new topic.  [default: the broker's]", "N", positive_integer
    )
    events_topic: str | None = setting(
        None,
        "An existing topic to read in place of PROCESS.events.",
        "NAME",
        topic_name,
        flag="topic",
    )
    kafka_tls: bool = setting(False, "Reach Kafka over TLS.")
    kafka_ca: str | None = setting(None, "Certificates to trust; implies TLS.", "FILE")
    kafka_cert: str | None = setting(None, "A client certificate; implies TLS.", "FILE")
    kafka_key: str | None = setting(None, "Its key.  [default: in the same file]", "FILE")
    kafka_key_password: str | None = setting(
        None, "The key's password. Prefer FORECASE_KAFKA_KEY_PASSWORD.", "TEXT", secret=True
    )
    kafka_sasl: str | None = setting(
        None,
        "Sign in with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.",
        "MECHANISM",
        one_of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"),
    )
    kafka_username: str | None = setting(None, "The SASL user, or OAuth client id.", "NAME")
    kafka_password: str | None = setting(
        None, "The SASL password. Prefer FORECASE_KAFKA_PASSWORD.", "TEXT", secret=True
    )
    kafka_token_url: str | None = setting(None, "Where OAuth tokens are issued.", "URL", secure_url)
    kafka_scope: str | None = setting(None, "The scope to ask for there.", "SCOPE")
    kafka_token_file: str | None = setting(None, "A token that another program renews.", "FILE")
    kafka_extension: tuple[str, ...] = setting((), "A SASL extension to send.", "NAME=VALUE", pair)

    def __post_init__(self) -> None:
        url, file = self.kafka_token_url, self.kafka_token_file
        login = (self.kafka_username, self.kafka_password)
        if (self.kafka_key or self.kafka_key_password) and not self.kafka_cert:
            raise ForecaseError("--kafka-key and --kafka-key-password need --kafka-cert too.")
        if not self.uses_oauth and (url or file or self.kafka_scope or self.kafka_extension):
            raise ForecaseError(
                "--kafka-token-url, --kafka-token-file, --kafka-scope and --kafka-extension "
                "need --kafka-sasl OAUTHBEARER."
            )
        if self.uses_oauth and (any((url, self.kafka_scope, *login)) if file else not url):
            raise ForecaseError(
                "For OAUTHBEARER, give either --kafka-token-file alone, or --kafka-token-url with "
                "the client's id and secret as --kafka-username and --kafka-password."
            )
        if not file and any(sign_in := (self.kafka_sasl, *login)) and not all(sign_in):
            raise ForecaseError(
                "Give --kafka-sasl, --kafka-username and --kafka-password together."
            )

    @property
    def uses_oauth(self) -> bool:
        return self.kafka_sasl == "OAUTHBEARER"

    def topic(self, kind: str) -> str:
        return (kind == "events" and self.events_topic) or f"{self.process}.{kind}"


@dataclass(frozen=True)
class SchemaRegistryOptions:
    """Where the schemas of a topic's Avro, Protobuf or JSON Schema messages are."""

    schema_registry: str | None = setting(
        None, "The registry of Avro, Protobuf or JSON schemas.", "URL", secret=True
    )
    schema_registry_ca: str | None = setting(None, "Certificates to trust for it.", "FILE")

    def __post_init__(self) -> None:
        if self.schema_registry_ca and not self.schema_registry:
            raise ForecaseError("--schema-registry-ca needs --schema-registry too.")


@dataclass(frozen=True)
class WorkerOptions:
    """What a worker needs beside Kafka and a model."""

    redis: str = setting("redis://127.0.0.1:6379", "Where Redis is.", "URL", secret=True)
    http: str = setting("127.0.0.1:8066", "Serves metrics and the page.", "HOST:PORT", address)
    page_url: str = setting(
        "http://127.0.0.1:8066", "Where people reach that page.", "URL", page_url
    )
    ticket_url: str | None = setting(
        None, "Where a case's ticket is, with {case_id} in it.", "URL", or_empty(ticket_url)
    )
    clock: str = setting(
        "wall", "What tells the time: wall, or events.", "CLOCK", one_of("wall", "events")
    )
    keep_closed: float = setting(
        90.0 * DAY, "How long a closed case is kept.  [default: 90d]", "90d", parse_duration
    )
    skip_existing: bool = setting(False, "On a first start, skip what the topic already holds.")
