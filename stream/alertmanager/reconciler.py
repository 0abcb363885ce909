"""Keeps one Alertmanager's alerts equal to those that are firing."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Self

from forecase.stream.alertmanager.client import Alertmanager
from forecase.stream.alertmanager.payload import AlertPayload
from forecase.stream.health import Health

ROUND_SECONDS = 1.0
REPEAT_SECONDS = 60.0
# How long an alert goes on firing with no forwarder to repeat it.
LEASE = timedelta(hours=1)


class Reconciler:
    """Reconciles one Alertmanager, on a thread of its own so that no other outage holds it back."""

    def __init__(self, alertmanager: Alertmanager, held: Iterable[AlertPayload]) -> None:
        self._alertmanager = alertmanager
        # All that Alertmanager may hold, so all that will need resolving.
        self.held = {each.identity: each for each in held}
        self._started, self._repeat_at = "", -math.inf

    @classmethod
    def connect(cls, alertmanager: Alertmanager, process: str) -> Self:
        alertmanager.status()
        return cls(alertmanager, alertmanager.firing(process))

    def run(self, firing: Callable[[], Iterable[AlertPayload]], stop: threading.Event) -> None:
        health = Health()
        while not stop.is_set():
            with health.retrying(Exception):
                self.reconcile(firing())
                health.recovered()
            stop.wait(ROUND_SECONDS)

    def reconcile(self, firing: Iterable[AlertPayload]) -> None:
        """Send what has changed, or everything if that is due, or if any may have been lost."""
        repeat_at, self._repeat_at = self._repeat_at, -math.inf
        # Its clock and not ours: it would ignore a resolution that lies even just in its future.
        started, now = self._alertmanager.status()
        wanted = {each.identity: each for each in firing}
        if started != self._started or time.monotonic() >= repeat_at:
            due, repeat_at = list(wanted.values()), time.monotonic() + REPEAT_SECONDS
        else:
            due = [each for key, each in wanted.items() if self.held.get(key) != each]
        over = [each for key, each in self.held.items() if key not in wanted]
        # A post that fails may still have arrived.
        self.held |= wanted
        self._alertmanager.post(due, now, until=now + LEASE)
        self._alertmanager.post(over, now, until=now)
        self.held, self._started, self._repeat_at = wanted, started, repeat_at
