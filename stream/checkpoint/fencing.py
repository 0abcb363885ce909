"""Fencing: a worker claims partitions with a token, and the store refuses their earlier owners."""

import logging
import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace

from msgspec import structs

from forecase.stream.errors import TaskRestartError
from forecase.stream.kafka.mirror import translate_offsets
from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.stream.state.offsets import (
    CommittedOffset,
    PartitionState,
    StoredOffsets,
    newest,
    parse_committed,
)
from forecase.stream.state.store import Changes, MetadataConflictError, Store

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Claim:
    """Where the store, the consumer group and the topic stood when partitions were claimed."""

    stored: StoredOffsets
    committed: dict[int, CommittedOffset]
    topic: TopicOffsets
    lost_events: int


def claim_partitions(
    store: Store,
    topics: Topics,
    partitions: Collection[int],
    published: dict[int, CommittedOffset],
    skip_existing: bool,
) -> Claim:
    """Write new tokens, and the offsets to go on from. A store that is behind starts a rebuild."""
    # Other workers go on meanwhile. Read in this order, each of the three is at most the next.
    in_kafka = parse_committed(topics.committed())
    before = StoredOffsets.read(store)
    topic = topics.offsets()

    stored, touched = replace(before, partitions=dict(before.partitions)), set(partitions)
    if before.topic_id != topic.id:
        stored = StoredOffsets(topic.id, erased=before.erased)
        touched |= set(before.partitions)
        if before.topic_id:
            last = {
                key: each.last_read for key, each in before.partitions.items() if each.last_read
            }
            for key, offset in translate_offsets(topics, topic, last).items():
                stored.partitions[key] = PartitionState(
                    offset=offset, last_read=before.of(key).last_read
                )
            touched |= set(topic.end)

    committed = newest(topic.id, in_kafka, published, stored.rebuild)
    if skip_existing and not before.topic_id and not committed:
        stored.partitions = {
            key: PartitionState(offset=end, floor=end) for key, end in topic.end.items()
        }
        touched |= set(topic.end)
    if stored.is_behind(committed):
        if not stored.rebuild:
            logger.warning("Redis has lost state. Rebuilding it from the events topic.")
        stored.rebuild = {
            key: structs.replace(each, offset=min(each.offset, topic.end[key]))
            for key, each in committed.items()
        }

    lost_events = 0
    for partition in partitions:
        state, known = stored.of(partition), committed.get(partition)
        if known is not None:
            state = structs.replace(state, offset=max(state.offset, known.floor), floor=known.floor)
        first, end = topic.first.get(partition, 0), topic.end.get(partition, 0)
        if state.offset > end:
            logger.error("Kafka has lost the end of partition %d, from offset %d.", partition, end)
        elif state.offset < first and (state.sequence or known):
            lost_events += max(first - max(state.offset, known.offset if known else 0), 0)
            logger.error(
                "Partition %d no longer holds offsets %d to %d. Their cases lack those events.",
                *(partition, state.offset, first - 1),
            )
        stored.partitions[partition] = structs.replace(
            state,
            owner=secrets.token_hex(8),
            sequence=max(state.sequence, known.sequence if known else 0) + 1,
            offset=min(max(state.offset, first), end),
        )

    write_fenced(store, Changes(before.to_metadata(touched), stored.to_metadata(touched)))
    return Claim(stored, committed, topic, lost_events)


def write_fenced(store: Store, changes: Changes) -> None:
    """If the stored offsets are not as expected, restart the task, saying how they differ."""
    try:
        return store.write(changes)
    except MetadataConflictError:
        expected = StoredOffsets.from_metadata(changes.expected_metadata)
    found = StoredOffsets.read(store)
    pairs = [(state, found.of(key)) for key, state in expected.partitions.items()]
    if expected.topic_id and found.topic_id not in ("", expected.topic_id):
        raise TaskRestartError("topic_replaced")
    if any(theirs.sequence < ours.sequence for ours, theirs in pairs):
        raise TaskRestartError("state_lost")
    if found.erased != expected.erased:
        raise TaskRestartError("erasure")
    is_fenced = any(theirs.owner != ours.owner for ours, theirs in pairs)
    raise TaskRestartError("fenced" if is_fenced else "metadata_conflict")
