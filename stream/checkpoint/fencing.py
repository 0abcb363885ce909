"""Takes over partitions, and decides from the store and Kafka together where to go on from."""

import logging
import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace

from msgspec.structs import replace as amend

from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.stream.state.offsets import (
    CommittedOffset,
    PartitionState,
    StoredOffsets,
    newest_marks,
    read_marks,
)
from forecase.stream.state.store import Commit, Store

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Claim:
    ledger: StoredOffsets
    marks: dict[int, CommittedOffset]
    survey: TopicOffsets
    lost_events: int


def claim_partitions(
    store: Store,
    topics: Topics,
    partitions: Collection[int],
    known: dict[int, CommittedOffset],
    skip_existing: bool,
) -> Claim:
    """From here on, the store refuses the commits of the partitions' earlier owners."""
    # Other workers go on meanwhile. Read in this order, each of the three is at most the next.
    committed = read_marks(topics.committed())
    stored = StoredOffsets.read(store.ledger())
    survey = topics.survey()

    ledger = replace(stored, progress=dict(stored.progress))
    touched = set(partitions)
    if stored.topic_id != survey.id:
        if stored.topic_id:
            logger.warning("The events topic was made anew. Reading it from its beginning.")
        ledger = StoredOffsets(survey.id)
        touched |= set(stored.progress)

    marks = newest_marks(survey.id, committed, known, ledger.rebuild)
    if skip_existing and not stored.topic_id and not marks:
        ledger.progress = {
            key: PartitionState(offset=end, floor=end) for key, end in survey.end.items()
        }
        touched |= set(survey.end)
    if ledger.has_lost(marks):
        if not ledger.rebuild:
            logger.warning("Redis has lost state. Rebuilding it from the events topic.")
        ledger.rebuild = {
            partition: amend(mark, offset=min(mark.offset, survey.end[partition]))
            for partition, mark in marks.items()
        }

    lost_events = 0
    for partition in partitions:
        progress, mark = ledger.of(partition), marks.get(partition)
        if mark is not None:
            progress = amend(progress, offset=max(progress.offset, mark.floor), floor=mark.floor)
        first, end = survey.first.get(partition, 0), survey.end.get(partition, 0)
        if progress.offset > end:
            logger.error("Kafka has lost the end of partition %d, from offset %d.", partition, end)
        elif progress.offset < first and (progress.serial or mark):
            unread = first - max(progress.offset, mark.offset if mark else 0)
            lost_events += max(unread, 0)
            logger.error(
                "Partition %d no longer holds offsets %d to %d. Their cases lack those events.",
                *(partition, progress.offset, first - 1),
            )
        ledger.progress[partition] = amend(
            progress,
            owner=secrets.token_hex(8),
            serial=max(progress.serial, mark.serial if mark else 0) + 1,
            offset=min(max(progress.offset, first), end),
        )

    store.commit(Commit(stored.fields(touched), ledger.fields(touched)))
    return Claim(ledger, marks, survey, lost_events)
