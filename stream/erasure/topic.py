"""The list of erased cases on its topic, which is compacted and so outlives Redis and retention."""

import logging

from forecase.errors import ForecaseError
from forecase.events.erased import ErasedCases, is_digest
from forecase.stream.kafka.producer import Producer, TopicBatch
from forecase.stream.kafka.reader import read_to_end
from forecase.stream.kafka.topics import ERASED, Topics

logger = logging.getLogger(__name__)


class ErasedTopic:
    """Follows the list, for the thread that has these `Topics`. Each message is one digest."""

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._topic_id = ""
        self._offsets: dict[int, int] = {}
        self._erased = ErasedCases()

    def read(self, is_expected: bool = False) -> ErasedCases:
        """The list as it is now.

        Kafka does not tell an account with no rights whether the topic exists. That passes for an
        empty list, unless the caller knows of an erasure, so that one `is_expected`.
        """
        topics = self._topics
        if not (topics.exists(ERASED) if is_expected else topics.is_visible(ERASED)):
            return ErasedCases()
        if (topic := topics.offsets(ERASED)).id != self._topic_id:
            topics.check_rights(ERASED, "READ")
            self._topic_id, self._offsets, self._erased = topic.id, {}, ErasedCases()
        if topic.end != self._offsets:
            polls = read_to_end(topics, ERASED, self._offsets)
            texts = ((each.value or b"").decode("latin-1") for poll in polls for each in poll)
            self._erased |= ErasedCases(frozenset(filter(is_digest, texts)))
            self._offsets = topic.end
        return self._erased

    def add(self, cases: ErasedCases) -> None:
        """Returns once Kafka has them."""
        topics = self._topics
        topics.ensure(ERASED)
        topics.check_rights(ERASED, "READ", "WRITE")
        if problem := retention_problem(topics.settings(ERASED)):
            raise ForecaseError(f"{topics.options.topic(ERASED)} {problem}")
        new = sorted(cases.digests - self.read().digests)
        Producer(topics.options).send([TopicBatch(ERASED, new, [each.encode() for each in new])])


def retention_problem(settings: dict[str, str]) -> str | None:
    """For a topic that someone else has made. Settings that are hidden are taken to be right."""
    limits = {settings.get(name, "-1") for name in ("retention.ms", "retention.bytes")}
    if "delete" in settings.get("cleanup.policy", "") and limits != {"-1"}:
        return "deletes old messages, so erased cases would return. Set cleanup.policy to compact."
    return None
