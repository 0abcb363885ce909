"""Sends events to a rehearsal's worker, and yields the predictions that come back."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import closing

import msgspec

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.messages import Prediction
from forecase.stream.kafka.reader import Reader
from forecase.stream.replay.publish import Publisher
from forecase.stream.replay.sandbox import Sandbox
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.store import SHARDS

MAX_UNANSWERED = 500
PATIENCE_SECONDS = 45

_decode = msgspec.json.Decoder(Prediction).decode


class UnansweredError(ForecaseError):
    """Some events got no prediction."""


class RoundTrip:
    """Sends no faster than the worker answers, nor than `rate` events a second."""

    def __init__(self, stage: Sandbox, events: Sequence[Event], rate: float | None = None) -> None:
        self._stage, self._events, self._rate = stage, events, rate
        self._sent_at: defaultdict[str, deque[float]] = defaultdict(deque)
        self._heard: set[int] = set()
        self._sent, self._heard_at = 0, time.monotonic()
        self.latencies: list[float] = []
        self.seconds = 0.0

    def __iter__(self) -> Iterator[Prediction]:
        """Each prediction once, until the silences up to the log's end have all been checked."""
        topics = self._stage.topics
        reader = Reader(topics, "predictions", topics.survey("predictions").first, may_jump=False)
        with closing(reader), Publisher(topics.options) as publisher:
            while not StoredOffsets.read(self._stage.store.ledger()).progress:
                yield from self._listen(reader)
            began = time.monotonic()
            while len(self.latencies) < len(self._events):
                self._send(publisher, time.monotonic() - began)
                yield from self._listen(reader)
            self.seconds = time.monotonic() - began
            while (news := self._listen(reader)) or not self._is_over(reader):
                yield from news

    def _send(self, publisher: Publisher, elapsed: float) -> None:
        until = len(self.latencies) + MAX_UNANSWERED
        if self._rate is not None:
            until = min(until, int(elapsed * self._rate) + 1)
        if burst := self._events[self._sent : until]:
            for event in burst:
                self._sent_at[event.case_id].append(time.monotonic())
            publisher.publish(burst)
            self._sent += len(burst)

    def _listen(self, reader: Reader) -> list[Prediction]:
        news = []
        for prediction in (_decode(record.value or b"") for record in reader.poll(20)):
            if (key := hash(prediction.id)) not in self._heard:
                self._heard.add(key)
                news.append(prediction)
                if prediction.trigger == "event":
                    self._answer(prediction.case_id)
        if news:
            self._heard_at = time.monotonic()
        elif (
            time.monotonic() - self._heard_at > PATIENCE_SECONDS
            or not self._stage.worker.is_alive()
        ):
            total = len(self._events)
            raise UnansweredError(
                f"The worker stopped answering, and {total - len(self.latencies)} of {total} "
                "events got no prediction. Its messages above say why."
            )
        return news

    def _answer(self, case_id: str) -> None:
        self.latencies.append(time.monotonic() - self._sent_at[case_id].popleft())
        if not self._sent_at[case_id]:
            del self._sent_at[case_id]

    def _is_over(self, reader: Reader) -> bool:
        store, topics = self._stage.store, self._stage.topics
        progress = StoredOffsets.read(store.ledger()).progress.values()
        now, *others = {time for each in progress for time in (each.settled, each.log_time)}
        if others or (now is not None and (store.due(range(SHARDS), now, 1) or store.outbox())):
            return False
        return reader.positions() == topics.survey("predictions").end
