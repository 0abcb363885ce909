"""Offset translation: where to go on in an events topic that has a new id.

It may be a mirror of the old one, with the same records and timestamps at other offsets. Or it was
made anew, and then all of its records are newer than the last one that was read.
"""

import logging

from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.source import RecordId, record_id
from forecase.stream.kafka.topics import TopicOffsets, Topics

logger = logging.getLogger(__name__)


def translate_offsets(
    topics: Topics, topic: TopicOffsets, last_read: dict[int, RecordId]
) -> dict[int, int]:
    """After each partition's last record that was read, or else at the first that is not older."""
    times = {key: time for key, (time, _) in last_read.items() if key in topic.end and time > 0}
    starts = topic.first | {key: topic.end[key] for key in times}
    if times:
        starts |= topics.offsets_at(times)
        left = set(times)
        for records in read_to_end(topics, "events", starts):
            for record in records:
                if record.partition in left and record_id(record) == last_read[record.partition]:
                    left.remove(record.partition)
                    starts[record.partition] = record.offset + 1
            if not left:
                break
    if known := sum(starts.values()) - sum(topic.first.values()):
        logger.warning("The events topic is a mirror. Skipping %d messages read before.", known)
    else:
        logger.warning("The events topic was made anew. Reading it from its beginning.")
    return starts
