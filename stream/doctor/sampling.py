"""How the newest messages of the events topic would be read. It joins no consumer group."""

from collections import Counter
from dataclasses import dataclass

from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event
from forecase.stream.kafka.codec import DecodedBatch
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import Topics

SAMPLE_MESSAGES = 1_000


@dataclass
class Sample:
    """The newest messages, with the events in time order."""

    events: list[Event]
    received: list[float]  # the times of their Kafka records
    skipped: int
    rejections: Counter[str]


def sample_events(topics: Topics, decoder: EventDecoder) -> Sample:
    if not topics.exists("events"):
        name = topics.options.topic("events")
        raise ForecaseError(f"There is no topic {name}. Check --topic and --process.")
    topics.check_rights("events", "READ")
    topic = topics.offsets()
    each = SAMPLE_MESSAGES // len(topic.end) + 1
    starts = {key: max(end - each, topic.first[key]) for key, end in topic.end.items()}
    batch = DecodedBatch(decoder, *read_to_end(topics, "events", starts))
    timed = sorted(zip(batch.events, batch.received, strict=True), key=lambda pair: pair[0].time)
    return Sample(
        [event for event, _ in timed],
        [received for _, received in timed],
        batch.skipped.total(),
        Counter(reason for _, reason in batch.rejections),
    )
