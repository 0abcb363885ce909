"""Follows the alerts topic for a webhook. Its progress is a consumer group's committed offsets."""

import logging
import threading
import time

from forecase.errors import ForecaseError
from forecase.stream.erasure.topic import ErasedTopic
from forecase.stream.health import Health
from forecase.stream.kafka.codec import dead_letters
from forecase.stream.kafka.producer import Producer
from forecase.stream.kafka.reader import open_reader
from forecase.stream.kafka.source import Record
from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.stream.webhook.client import Webhook
from forecase.stream.webhook.delivery import DeliveryQueue
from forecase.times import HOUR

logger = logging.getLogger(__name__)

MAX_WAITING = 1_000
ROUND_SECONDS = 0.5


class WebhookForwarder:
    """Commits an alert's offset only once it, and all before it, are delivered."""

    def __init__(self, topics: Topics, webhook: Webhook, name: str) -> None:
        self._topics, self._webhook, self._health = topics, webhook, Health()
        self.group = f"{topics.options.process}.webhook.{name}"
        self._producer, self._erased = Producer(topics.options), ErasedTopic(topics)
        self._committed: object = None

    def prepare(self, skip_existing: bool) -> None:
        """Raises `ForecaseError` if Kafka cannot be used for this."""
        self._topics.ensure("alerts", "rejected")
        self._topics.check_rights("alerts", "READ")
        self._topics.check_rights("rejected", "WRITE")
        offsets = self._topics.committed("alerts", self.group).values()
        if skip_existing and all(offset < 0 for offset, _ in offsets):
            topic = self._topics.offsets("alerts")
            self._topics.commit("alerts", self.group, topic.end, topic.id)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with self._health.retrying(ForecaseError):
                self._follow(stop)

    def _follow(self, stop: threading.Event) -> None:
        """From the committed offsets, until the topic is made anew."""
        at_start, queue = self._topics.offsets("alerts"), DeliveryQueue(self._webhook, self._reject)
        with open_reader(self._topics, "alerts", self._starts(at_start)) as reader:
            while not stop.is_set() and (topic := self._topics.offsets("alerts")).id == at_start.id:
                reader.include(topic.first)
                queue.add(reader.poll(most=MAX_WAITING - len(queue)))
                queue.drop(self._erased.read())
                self._commit(topic.id, reader.positions() | queue.first_offsets())
                self._health.recovered()
                for _ in queue.deliver():
                    self._commit(topic.id, reader.positions() | queue.first_offsets())
                    if stop.is_set():
                        return
                stop.wait(ROUND_SECONDS)

    def _commit(self, topic_id: str, offsets: dict[int, int]) -> None:
        """Once an hour even if nothing has changed, since Kafka forgets an idle group's offsets."""
        if (latest := (topic_id, offsets, time.monotonic() // HOUR)) != self._committed:
            self._topics.commit("alerts", self.group, offsets, topic_id)
            self._committed = latest

    def _starts(self, topic: TopicOffsets) -> dict[int, int]:
        starts = dict(topic.first)
        for key, (offset, topic_id) in self._topics.committed("alerts", self.group).items():
            if topic_id == topic.id and offset <= topic.end[key]:
                starts[key] = max(offset, topic.first[key])
                if lost := starts[key] - offset:
                    logger.error("%d alerts expired in Kafka before they were posted.", lost)
        return starts

    def _reject(self, record: Record, reason: str) -> None:
        options = self._topics.options
        self._producer.send([dead_letters(options.topic("alerts"), [(record, reason)])])
        logger.error("%s It takes others, so that one is on %s.", reason, options.topic("rejected"))
