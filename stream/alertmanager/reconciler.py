"""Keeps one Alertmanager's alerts equal to those that are firing."""

import math
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from threading import Event as Flag

from forecase.stream.alertmanager.client import Alertmanager
from forecase.stream.alertmanager.payload import AlertPayload
from forecase.stream.health import Health

TURN_SECONDS = 1.0
REPEAT_SECONDS = 60.0
# How long an alert goes on firing with no forwarder to repeat it.
LEASE = timedelta(hours=1)


class Reconciler:
    """Each has its own thread, so that no other server's outage holds back its repeats."""

    def __init__(self, alertmanager: Alertmanager, process: str) -> None:
        self._alertmanager = alertmanager
        self._started = alertmanager.status().started
        # All that Alertmanager may hold, so all that will need resolving.
        self.held = {each.identity: each for each in alertmanager.firing(process)}
        self._repeat_at = -math.inf

    def run(self, firing: Callable[[], Iterable[AlertPayload]], stop: Flag) -> None:
        health = Health()
        while not stop.is_set():
            try:
                self.deliver(firing())
                health.recovered()
            except Exception as error:
                health.failed(error)
            stop.wait(TURN_SECONDS)

    def deliver(self, firing: Iterable[AlertPayload]) -> None:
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
