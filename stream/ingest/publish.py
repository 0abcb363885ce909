"""Publishes events that have been through the user's mapping, so that no reader maps them again."""

from collections.abc import Sequence

from forecase.errors import ForecaseError
from forecase.events.event import MAPPED, Event, encode_event
from forecase.stream.kafka.producer import TopicBatch
from forecase.stream.kafka.topics import Topics


def prepare_events_topic(topics: Topics, *rights: str) -> None:
    """Create it, or refuse settings under which the workers would read another one."""
    if other := topics.options.events_topic:
        raise ForecaseError(
            f"Events are published on {topics.options.process}.events, but --topic has the "
            f"workers read {other}. Remove that setting."
        )
    topics.ensure("events")
    topics.check_rights("events", *rights)


def encode_mapped(event: Event) -> bytes:
    return MAPPED + encode_event(event)[1:]


def mapped_batch(events: Sequence[Event]) -> TopicBatch:
    values = list(map(encode_mapped, events))
    return TopicBatch("events", [event.case_id for event in events], values)
