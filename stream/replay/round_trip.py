"""Sends events to a sandboxed worker, and yields the predictions that come back."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

import msgspec

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.messages import Prediction
from forecase.stream.kafka.producer import Producer
from forecase.stream.kafka.reader import Reader, open_reader
from forecase.stream.replay.publish import DELIVERY_SECONDS, publish_events
from forecase.stream.replay.sandbox import Sandbox
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.store import SHARDS

# The embedded broker keeps only so much, and silence checks add to the answers.
MAX_UNANSWERED, MAX_UNANSWERED_WITH_SILENCES = 2_000, 500
SILENCE_SECONDS = 45

_decode = msgspec.json.Decoder(Prediction).decode


class UnansweredError(ForecaseError):
    """Some events got no prediction."""


class RoundTrip:
    """A replay on the caller's thread, no faster than the worker or `rate` events a second."""

    def __init__(
        self, sandbox: Sandbox, events: Sequence[Event], rate: float | None = None
    ) -> None:
        self._sandbox, self._events, self._rate = sandbox, events, rate
        self._sent_at: defaultdict[str, deque[float]] = defaultdict(deque)
        self._received: set[int] = set()
        self._sent, self._received_at = 0, time.monotonic()
        self.latencies: list[float] = []
        self.seconds = 0.0

    def __iter__(self) -> Iterator[Prediction]:
        """Each prediction once, with any silences up to the log's end."""
        topics = self._sandbox.topics
        producer, starts = Producer(topics.options, DELIVERY_SECONDS), topics.offsets("predictions")
        with open_reader(topics, "predictions", starts.end, may_jump=False) as reader:
            while not StoredOffsets.read(self._sandbox.store).partitions:
                yield from self._receive(reader)
            began = time.monotonic()
            while len(self.latencies) < len(self._events):
                self._send(producer, time.monotonic() - began)
                yield from self._receive(reader)
            self.seconds = time.monotonic() - began
            while (fresh := self._receive(reader)) or not self._is_over(reader):
                yield from fresh

    def _send(self, producer: Producer, elapsed: float) -> None:
        until = len(self.latencies) + (
            MAX_UNANSWERED_WITH_SILENCES if self._sandbox.checks_silences else MAX_UNANSWERED
        )
        if self._rate is not None:
            until = min(until, int(elapsed * self._rate) + 1)
        if burst := self._events[self._sent : until]:
            for event in burst:
                self._sent_at[event.case_id].append(time.monotonic())
            publish_events(producer, burst)
            self._sent += len(burst)

    def _receive(self, reader: Reader) -> list[Prediction]:
        fresh = []
        for prediction in (_decode(record.value or b"") for record in reader.poll(20)):
            if (key := hash(prediction.id)) not in self._received:
                self._received.add(key)
                fresh.append(prediction)
                if prediction.trigger == "event":
                    self._answer(prediction.case_id)
        if fresh:
            self._received_at = time.monotonic()
        elif (
            time.monotonic() - self._received_at > SILENCE_SECONDS
            or not self._sandbox.worker.is_alive()
        ):
            total = len(self._events)
            raise UnansweredError(
                f"The worker stopped answering, and {total - len(self.latencies)} of {total} "
                "events got no prediction. Its messages above say why."
            )
        return fresh

    def _answer(self, case_id: str) -> None:
        self.latencies.append(time.monotonic() - self._sent_at[case_id].popleft())
        if not self._sent_at[case_id]:
            del self._sent_at[case_id]

    def _is_over(self, reader: Reader) -> bool:
        if not self._sandbox.checks_silences:
            return True
        store, topics = self._sandbox.store, self._sandbox.topics
        states = StoredOffsets.read(store).partitions.values()
        now, *others = {time for each in states for time in (each.watermark, each.event_time)}
        if others or (now is not None and (store.due(range(SHARDS), now, 1) or store.outbox())):
            return False
        return reader.positions() == topics.offsets("predictions").end
