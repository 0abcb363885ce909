"""How the newest messages of the events topic would be read. It joins no consumer group."""

from collections import Counter
from dataclasses import dataclass, field

from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, UnusableMessageError
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import Topics

SAMPLE_MESSAGES = 1_000


@dataclass
class Sample:
    events: list[Event] = field(default_factory=list)
    received: list[float] = field(default_factory=list)  # the times of their Kafka records
    skipped: int = 0
    rejections: Counter[str] = field(default_factory=Counter)


def sample_events(topics: Topics, decoder: EventDecoder) -> Sample:
    if not topics.exists("events"):
        name = topics.options.topic("events")
        raise ForecaseError(f"There is no topic {name}. Check --topic and --process.")
    topics.check_rights("events", "READ")
    survey, sample, heard = topics.survey(), Sample(), []
    each = SAMPLE_MESSAGES // len(survey.end) + 1
    starts = {key: max(end - each, survey.first[key]) for key, end in survey.end.items()}
    for records in read_to_end(topics, "events", starts):
        for record in records:
            try:
                if (event := decoder.decode(record.value)) is None:
                    sample.skipped += 1
                else:
                    heard.append((event, record.timestamp / 1_000))
            except UnusableMessageError as error:
                sample.rejections[str(error)] += 1
    for event, received in sorted(heard, key=lambda each: each[0].time):
        sample.events.append(event)
        sample.received.append(received)
    return sample
