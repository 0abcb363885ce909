"""The queue of alerts that wait for a webhook: their order, retries and dead letters."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from forecase.events.erased import ErasedCases
from forecase.events.messages import Alert
from forecase.stream.kafka.source import Record
from forecase.stream.webhook.client import AlertRefusedError, ReceiverAwayError, Webhook

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1.0, 60.0
MAX_RETRY_AFTER_SECONDS = 3_600

_decode = msgspec.json.Decoder(Alert).decode


class Backoff:
    """Exponential backoff."""

    def __init__(self) -> None:
        self._seconds, self._until = FIRST_RETRY_SECONDS, 0.0

    @property
    def is_waiting(self) -> bool:
        return time.monotonic() < self._until

    def failed(self, at_least: float = 0.0) -> None:
        self._until = time.monotonic() + max(self._seconds, min(at_least, MAX_RETRY_AFTER_SECONDS))
        self._seconds = min(2 * self._seconds, LAST_RETRY_SECONDS)


@dataclass(eq=False)
class _Waiting:
    record: Record
    alert: Alert
    backoff: Backoff
    # How many alerts had been delivered when this one was first refused.
    refused_after: int | None = None


class DeliveryQueue:
    """Delivers alerts one at a time. One that is refused holds back only those of its own case.

    It is given up on only if it is refused again after another was taken. So a wrong URL or
    template, for which all are refused, loses none.
    """

    def __init__(self, webhook: Webhook, give_up: Callable[[Record, str], None]) -> None:
        self._webhook, self._give_up = webhook, give_up
        self._waiting: list[_Waiting] = []
        self._backoff, self._delivered = Backoff(), 0
        self._problem: str | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                self._waiting.append(_Waiting(record, _decode(record.value or b""), Backoff()))

    def drop(self, erased: ErasedCases) -> None:
        if dropped := erased.among(each.alert.case_id for each in self._waiting):
            self._waiting = [each for each in self._waiting if each.alert.case_id not in dropped]

    def first_offsets(self) -> dict[int, int]:
        """For each partition from which an alert is waiting."""
        return {each.record.partition: each.record.offset for each in reversed(self._waiting)}

    def deliver(self) -> Iterator[None]:
        """Try each alert that is due once, and yield after every try."""
        held: set[str] = set()
        for each in list(self._waiting):
            if self._backoff.is_waiting:
                return
            if each.alert.case_id in held or each.backoff.is_waiting:
                held.add(each.alert.case_id)
                continue
            if self._is_done(each):
                self._waiting.remove(each)
            else:
                held.add(each.alert.case_id)
            yield

    def _is_done(self, waiting: _Waiting) -> bool:
        try:
            self._webhook.post(waiting.alert, waiting.record.value or b"")
        except ReceiverAwayError as error:
            self._backoff.failed(error.retry_after)
            self._report(str(error))
            return False
        except AlertRefusedError as error:
            problem = f"The webhook at {self._webhook.address} refuses an alert: {error}."
            if waiting.refused_after is None:
                waiting.refused_after = self._delivered
            elif waiting.refused_after < self._delivered:
                self._give_up(waiting.record, problem)
                return True
            waiting.backoff.failed()
            self._report(f"{problem} Check --webhook and --webhook-template.")
            return False
        self._backoff, self._delivered = Backoff(), self._delivered + 1
        self._report(None)
        return True

    def _report(self, problem: str | None) -> None:
        if problem != self._problem:
            logger.warning("%s", f"Waiting: {problem}" if problem else "Going on.")
        self._problem = problem
