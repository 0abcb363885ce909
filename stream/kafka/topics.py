"""Creates one process's topics, and asks the brokers how far they and the group have got."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    GroupAuthorizationFailedError,
    KafkaError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)

from forecase.config.settings import KafkaOptions
from forecase.errors import ForecaseError
from forecase.stream.kafka.admin import Admin

OUTPUTS = ("predictions", "alerts", "rejected")
ERASED = "erased"
COORDINATOR_SECONDS = 30

_EARLIEST, _LATEST = -2, -1
_READ_UNCOMMITTED, _READ_COMMITTED = 0, 1


class NotAllowedError(ForecaseError):
    """The Kafka account lacks a right."""


@dataclass(frozen=True)
class TopicOffsets:
    """A topic's offsets by partition. Its `id` changes when it is deleted and made again."""

    id: str
    first: dict[int, int]
    end: dict[int, int]  # the last stable offset, up to which records can be read
    high: dict[int, int]  # the high watermark, which is further while a transaction is open

    @property
    def messages(self) -> int:
        return sum(self.end.values()) - sum(self.first.values())


class Topics:
    """One process's topics and consumer group. A `kind` names a topic."""

    def __init__(self, options: KafkaOptions) -> None:
        self.options = options
        self._admin = Admin(options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._admin.close()

    def exists(self, kind: str) -> bool:
        return self._describe(kind) is not None

    def is_visible(self, kind: str) -> bool:
        """Whether it exists, for a topic that this account need not have rights to."""
        return self._describe(kind, TopicAuthorizationFailedError.errno) is not None

    def check_rights(self, kind: str, *operations: str) -> None:
        """Raise unless the account may READ or WRITE the topic, as far as the broker tells."""
        allowed = (self._describe(kind) or {}).get("authorized_operations") or operations
        if missing := [each for each in operations if each not in allowed]:
            raise NotAllowedError(
                f"This account lacks {' and '.join(missing)} on the topic "
                f"{self.options.topic(kind)}. Have that granted."
            )

    def settings(self, kind: str) -> dict[str, str]:
        """The topic's configuration. It is empty unless the account may DESCRIBE_CONFIGS."""
        name = self.options.topic(kind)
        with self._admin.connected() as admin:
            found = admin.describe_configs([ConfigResource("topic", name)], config_filter="all")
        return {key: each["value"] for key, each in found["topic"][name].items()}

    def brokers(self) -> str:
        with self._admin.connected() as admin:
            count = len(admin.describe_cluster()["brokers"])
        return "1 broker" if count == 1 else f"{count} brokers"

    def ensure(self, *kinds: str) -> None:
        """Create those that are missing. An existing topic is never altered."""
        for kind in kinds:
            if not self.exists(kind):
                self.create(kind)

    def create(self, kind: str, only_try: bool = False) -> None:
        options, name = self.options, self.options.topic(kind)
        if name == options.events_topic:
            raise ForecaseError(f"There is no topic {name}. Check --topic.")
        shape = {
            "num_partitions": options.partitions,
            "replication_factor": options.replication or -1,
            "configs": {"retention.ms": str(int(options.retention * 1_000))},
        }
        if kind == ERASED:  # a short list, which is kept for ever
            shape |= {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}
        with self._admin.connected() as admin:
            try:
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({name: shape}, validate_only=only_try)
            except TopicAuthorizationFailedError:
                raise NotAllowedError(
                    f"There is no topic {name}, and this account may not create it. "
                    "Have it created."
                ) from None
            except KafkaError as error:
                if error.retriable:
                    raise
                raise ForecaseError(
                    f"Kafka will not create the topic {name} ({type(error).__name__}). Have it "
                    "created, or check --partitions and --replication."
                ) from None
            admin.wait_for_topics([] if only_try else [name])

    def offsets(self, kind: str = "events") -> TopicOffsets:
        topic_id, partitions = self._partitions(kind)
        first, end = (self._list(dict.fromkeys(partitions, each)) for each in (_EARLIEST, _LATEST))
        high = self._list(dict.fromkeys(partitions, _LATEST), _READ_UNCOMMITTED)
        return TopicOffsets(topic_id, first, end, high)

    def offsets_at(self, timestamps: dict[int, int]) -> dict[int, int]:
        """Each partition's first event record that is not older, if it has one."""
        name = self.options.topic("events")
        found = self._list({TopicPartition(name, key): each for key, each in timestamps.items()})
        return {key: offset for key, offset in found.items() if offset >= 0}

    def committed(self, kind: str = "events", group: str = "") -> dict[int, tuple[int, str]]:
        """A group's offset and its metadata for each partition. The default is the workers'."""
        group, (_, partitions) = group or self.options.process, self._partitions(kind)
        with self._admin.connected() as admin:
            found = _group_offsets(admin, group, partitions)
        return {at.partition: (each.offset, each.metadata or "") for at, each in found.items()}

    def commit(self, kind: str, group: str, offsets: dict[int, int], metadata: str) -> None:
        """For a group that no consumer joins."""
        name = self.options.topic(kind)
        wanted = {
            TopicPartition(name, key): OffsetAndMetadata(offset, metadata, -1)
            for key, offset in offsets.items()
        }
        with self._admin.connected() as admin:
            for error in admin.alter_group_offsets(group, wanted).values():
                if error.errno:
                    raise error(group)

    def delete(self) -> None:
        """Remove the process's topics and consumer group."""
        names = [self.options.topic(kind) for kind in ("events", *OUTPUTS) if self.exists(kind)]
        with self._admin.connected() as admin:
            admin.delete_groups([self.options.process])
            admin.delete_topics(names)

    def _list(
        self, wanted: dict[TopicPartition, int], isolation: int = _READ_COMMITTED
    ) -> dict[int, int]:
        with self._admin.connected() as admin:
            found = admin.list_partition_offsets(wanted, isolation)
        return {each.partition: found[each].offset for each in sorted(wanted)}

    def _partitions(self, kind: str) -> tuple[str, list[TopicPartition]]:
        """With the topic's id. A missing topic is created."""
        while (described := self._describe(kind)) is None:
            self.create(kind)
        numbers = [each["partition_index"] for each in described["partitions"]]
        name = self.options.topic(kind)
        return str(described.get("topic_id")), [TopicPartition(name, each) for each in numbers]

    def _describe(self, kind: str, *also_missing: int) -> dict[str, Any] | None:
        with self._admin.connected() as admin:
            (topic,) = admin.describe_topics([self.options.topic(kind)])
            if topic["error_code"] in (UnknownTopicOrPartitionError.errno, *also_missing):
                return None
            if topic["error_code"] == TopicAuthorizationFailedError.errno:
                raise NotAllowedError(
                    f"This account may not use the topic {topic['name']}. Check the name, or have "
                    "it created and access granted."
                )
            if topic["error_code"]:
                raise for_code(topic["error_code"])(topic["name"])
        return topic


def _group_offsets(admin: KafkaAdminClient, group: str, partitions: list[TopicPartition]) -> Any:
    """A new cluster sets up its coordinators only when it is first asked for one."""
    until = time.monotonic() + COORDINATOR_SECONDS
    while True:
        try:
            return admin.list_group_offsets({group: partitions})[group]
        except GroupAuthorizationFailedError:
            raise NotAllowedError(
                f"This account may not use the consumer group {group}. Have READ granted."
            ) from None
        except (CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
            if time.monotonic() > until:
                raise
            time.sleep(0.2)
