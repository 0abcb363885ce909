"""The forwarder: follows the alerts topic and the alerted cases, and keeps Alertmanager told.

It stores nothing. A start asks Alertmanager what is firing, and reads the alerts topic again.
While Kafka or Redis cannot be used, what was firing goes on firing.
"""

import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import Self

import msgspec

from forecase.errors import ForecaseError
from forecase.events.messages import Alert
from forecase.models.case.state import Case
from forecase.stream.alertmanager.active_alerts import CASES_PER_ROUND, ActiveAlerts
from forecase.stream.alertmanager.client import Alertmanager
from forecase.stream.alertmanager.reconciler import ROUND_SECONDS, Reconciler
from forecase.stream.health import Health
from forecase.stream.kafka.reader import open_reader
from forecase.stream.kafka.topics import Topics
from forecase.stream.state.offsets import StoredOffsets, newest, parse_committed
from forecase.stream.state.store import Store
from forecase.stream.state.transaction import CaseTransaction

_decode = msgspec.json.Decoder(Alert).decode


class Forwarder:
    """Keeps the active alerts current on the main thread, and runs each reconciler on its own."""

    def __init__(
        self, topics: Topics, store: Store, reconcilers: list[Reconciler], active: ActiveAlerts
    ) -> None:
        self._topics, self._store, self._health = topics, store, Health()
        self._reconcilers, self._active = reconcilers, active

    @classmethod
    def connect(
        cls, topics: Topics, store: Store, alertmanagers: Sequence[Alertmanager], page_url: str
    ) -> Self:
        """Tries every server, and raises `ForecaseError` for the first that fails."""
        process = topics.options.process
        reconcilers = [Reconciler.connect(each, process) for each in alertmanagers]
        held = [payload for each in reconcilers for payload in each.held.values()]
        store.check()
        topics.ensure("alerts")
        return cls(topics, store, reconcilers, ActiveAlerts(process, page_url, held))

    def run(self, stop: threading.Event) -> None:
        threads = [
            threading.Thread(target=each.run, args=(lambda: self._active.firing, stop), daemon=True)
            for each in self._reconcilers
        ]
        for thread in threads:
            thread.start()
        while not stop.is_set():
            with self._health.retrying(ForecaseError):
                self._follow(stop)
        for thread in threads:
            thread.join()

    def _follow(self, stop: threading.Event) -> None:
        """From the topic's beginning, until it is made anew."""
        at_start = self._topics.offsets("alerts")
        with open_reader(self._topics, "alerts", at_start.first) as reader:
            while not stop.is_set():
                with self._health.retrying(ForecaseError):
                    if (topic := self._topics.offsets("alerts")).id != at_start.id:
                        return
                    # Short of the topic's end, an alert's payload may be out of date.
                    for records in reader.read_to(topic):
                        if stop.is_set():
                            return
                        for record in records:
                            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                                self._active.observe(_decode(record.value or b""))
                    if case_ids := self._active.cases_to_check():
                        self._active.update(self._states(case_ids))
                    self._health.recovered()
                stop.wait(ROUND_SECONDS)

    def _states(self, case_ids: Collection[str]) -> dict[str, Case | None]:
        """Checked on both sides: a rebuild may end, or Redis be wiped, while they are read."""
        self._check_store_is_whole()
        states: dict[str, Case | None] = dict.fromkeys(case_ids)
        left = iter(case_ids)
        while batch := list(islice(left, CASES_PER_ROUND)):
            states |= CaseTransaction.begin(self._store, batch).cases
        self._check_store_is_whole()
        return states

    def _check_store_is_whole(self) -> None:
        # Kafka's offsets first: read after the store's, they could be ahead with nothing lost.
        committed = parse_committed(self._topics.committed())
        stored = StoredOffsets.read(self._store)
        has_lost = stored.is_behind(newest(stored.topic_id, committed))
        if not stored.topic_id or stored.rebuild or has_lost:
            raise ForecaseError(
                "Redis lacks some of the workers' state, so alerts stay as they are until a worker "
                "has rebuilt it. Check that one is running, with the same --redis."
            )
