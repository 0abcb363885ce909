"""Sends live cases by the wall clock, on a thread of its own, while the faults strike."""

import random
import threading
import time
from contextlib import contextmanager

from confluent_kafka import Producer

from forecase.events.event import encode_event
from tests.soak.faults import PATIENCE
from tests.support.deployment import QUIET
from tests.support.live_cases import LiveCases


class LiveSender:
    def __init__(self, deployment, cases_a_second, seed):
        self._chance, self._gap = random.Random(seed), 1 / cases_a_second
        self.cases, self.slowest_send = LiveCases(self._chance, seed), 0.0
        self._deployment, self._topic = deployment, deployment.options.topic("events")
        self._homes, self._lock, self._is_over = {}, threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self):
        self._connect()
        self._thread.start()

    def stop(self):
        """Cases stay where they are, as open as they were."""
        assert self._thread.is_alive()
        self._is_over.set()
        self._thread.join()
        self._send(self.cases.release(), time.time())

    @contextmanager
    def suspended(self):
        """Nothing happens meanwhile. An event that cannot reach Kafka could not stop an alert."""
        with self._lock:
            self._send(self.cases.release(), time.time())
            yield
            self._connect()

    def _connect(self):
        settings = {"bootstrap.servers": self._deployment.kafka, "enable.idempotence": True}
        self._producer = Producer(settings | {"max.in.flight": 1} | QUIET)
        self._partitions = self._deployment.partitions()
        for partition in range(self._partitions):  # a tombstone shows that each takes records
            self._producer.produce(self._topic, None, partition=partition)
        assert self._producer.flush(PATIENCE) == 0

    def _run(self):
        opens = 0
        while not self._is_over.wait(0.25):
            with self._lock:
                now = round(time.time(), 3)
                opens = max(opens, now - 1)
                while opens < now:
                    self.cases.open(now)
                    opens += self._gap
                self._send(self.cases.due(now), now)

    def _send(self, events, now):
        for event in events:
            home = self._homes.setdefault(event.case_id, self._chance.randrange(self._partitions))
            value, stamp = encode_event(event), round(now * 1_000)
            self._producer.produce(self._topic, value, event.case_id, home, timestamp=stamp)
        assert self._producer.flush(PATIENCE) == 0
        self.slowest_send = max(self.slowest_send, time.time() - now)
