"""The forwarder: follows the alerts topic and the alerted cases, and keeps Alertmanager told.

It stores nothing. A start asks Alertmanager what is firing, and reads the alerts topic again.
While Kafka or Redis cannot be used, what was firing goes on firing.
"""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from itertools import islice
from threading import Event as Flag
from threading import Thread

import msgspec

from forecase.errors import ForecaseError
from forecase.events.messages import Alert
from forecase.models.case.state import Case
from forecase.stream.alertmanager.active_alerts import CASES_PER_TURN, ActiveAlerts
from forecase.stream.alertmanager.client import Alertmanager
from forecase.stream.alertmanager.reconciler import TURN_SECONDS, Reconciler
from forecase.stream.health import Health
from forecase.stream.kafka.reader import Reader
from forecase.stream.kafka.topics import TopicOffsets, Topics
from forecase.stream.state.offsets import StoredOffsets, newest_marks, read_marks
from forecase.stream.state.store import Store
from forecase.stream.state.transaction import CaseTransaction

_decode = msgspec.json.Decoder(Alert).decode


class Forwarder:
    """Making one tries every server, and raises `ForecaseError` for the first that fails."""

    def __init__(
        self, topics: Topics, store: Store, alertmanagers: Sequence[Alertmanager], page_url: str
    ) -> None:
        self._topics, self._store, self._health = topics, store, Health()
        process = topics.options.process
        self._couriers = [Reconciler(each, process) for each in alertmanagers]
        held = [notice for each in self._couriers for notice in each.held.values()]
        self._firing = ActiveAlerts(process, page_url, held)
        store.check()
        topics.ensure("alerts")

    def run(self, stop: Flag) -> None:
        threads = [
            Thread(target=each.run, args=(lambda: self._firing.notices, stop), daemon=True)
            for each in self._couriers
        ]
        for thread in threads:
            thread.start()
        while not stop.is_set():
            try:
                self._follow(stop)
            except ForecaseError as error:
                self._health.failed(error)
                stop.wait(TURN_SECONDS)
        for thread in threads:
            thread.join()

    def _follow(self, stop: Flag) -> None:
        """From the topic's beginning, until it is made anew."""
        first = self._topics.survey("alerts")
        with closing(Reader(self._topics, "alerts", first.first)) as reader:
            while not stop.is_set():
                try:
                    if (survey := self._topics.survey("alerts")).id != first.id:
                        return
                    if not self._catch_up(reader, survey, stop):
                        continue
                    if case_ids := self._firing.to_look_at():
                        self._firing.settle(self._states(case_ids))
                    self._health.recovered()
                except ForecaseError as error:
                    self._health.failed(error)
                stop.wait(TURN_SECONDS)

    def _catch_up(self, reader: Reader, survey: TopicOffsets, stop: Flag) -> bool:
        """Returns whether it got to the end. Short of it, an alert's words may be out of date."""
        reader.include(survey.first)
        while any(at < survey.end.get(each, 0) for each, at in reader.positions().items()):
            if stop.is_set() or not (records := reader.poll()):
                return False
            for record in records:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    self._firing.hear(_decode(record.value or b""))
        return True

    def _states(self, case_ids: Collection[str]) -> dict[str, Case | None]:
        """Checked on both sides: a rebuild may end, or Redis be wiped, while they are read."""
        self._check_store_is_whole()
        states: dict[str, Case | None] = dict.fromkeys(case_ids)
        left = iter(case_ids)
        while batch := list(islice(left, CASES_PER_TURN)):
            states |= CaseTransaction(self._store, batch).cases
        self._check_store_is_whole()
        return states

    def _check_store_is_whole(self) -> None:
        # Marks first: read after the ledger, they could be ahead of it with nothing lost.
        marks = read_marks(self._topics.committed())
        ledger = StoredOffsets.read(self._store.ledger())
        has_lost = ledger.has_lost(newest_marks(ledger.topic_id, marks))
        if not ledger.topic_id or ledger.rebuild or has_lost:
            raise ForecaseError(
                "Redis lacks some of the workers' state, so alerts stay as they are until a worker "
                "has rebuilt it. Check that one is running, with the same --redis."
            )
