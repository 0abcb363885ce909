"""The faults of the soak run. Each strikes while events are on their way."""

import signal
import time
from collections import defaultdict

from confluent_kafka.admin import NewPartitions

from tests.support.deployment import wait_until
from tests.support.faulty_worker import STEPS, program

PATIENCE = 600
WEIGHTS = {
    "kill_worker": 22,
    "kill_in_a_commit": 15,
    "stop_worker": 15,
    "freeze_worker": 15,
    "restart_redis": 15,
    "restart_kafka": 8,
    "roll_back_redis": 5,
    "wipe_redis": 2,
    "add_partition": 3,
}


class Storm:
    def __init__(self, deployment, kafka, redis, chance):
        self._deployment, self._kafka, self._redis, self._chance = deployment, kafka, redis, chance
        self._workers = [deployment.serve(wait=False), deployment.serve(wait=False)]
        self._partitions, self._homes, self._unsent = deployment.partitions(), {}, []
        self.junk, self.timings = 0, defaultdict(list)

    def strike(self, fault, events):
        self.await_recovery()
        self._unsent = events
        self._send(len(events) // 2)
        time.sleep(self._chance.uniform(0, 0.1))
        getattr(self, fault)()
        self._send(len(events))

    def await_recovery(self):
        def is_shared():
            held = [each.metric("forecase_partitions") for each in self._workers]
            return all(held) and sum(held) == self._partitions

        wait_until(lambda: all(each.is_healthy for each in self._workers) and is_shared(), PATIENCE)
        self._chance.shuffle(self._workers)

    def kill_worker(self):
        self._workers[0].kill()
        self._time("from a crash to the takeover", self._await_takeover)
        self._workers[0] = self._deployment.serve(wait=False)

    def kill_in_a_commit(self):
        step = self._chance.choice(STEPS)
        doomed = self._deployment.serve(program=program("kill", step), wait=False)
        wait_until(lambda: not doomed.is_alive or doomed.metric("forecase_partitions"), PATIENCE)
        while doomed.is_alive and self._unsent:
            self._send(200)
            time.sleep(0.2)
        doomed.kill()

    def stop_worker(self):
        self._time("from SIGTERM to the exit", self._workers[0].stop)
        self._workers[0] = self._deployment.serve(wait=False)

    def freeze_worker(self):
        self._workers[0].signal(signal.SIGSTOP)
        self._await_takeover()
        self._workers[0].signal(signal.SIGCONT)

    def restart_redis(self):
        self._restart(self._redis)

    def restart_kafka(self):
        self._restart(self._kafka)

    def roll_back_redis(self):
        backup = self._deployment.back_up_redis()
        self._send(len(self._unsent) // 2)
        time.sleep(1)
        self._deployment.wipe_redis(backup)

    def wipe_redis(self):
        self._deployment.wipe_redis()

    def add_partition(self):
        self._partitions += 1
        wanted = NewPartitions(self._deployment.options.topic("events"), self._partitions)
        self._deployment.admin.create_partitions([wanted])[wanted.topic].result()
        wait_until(lambda: self._deployment.partitions() == self._partitions)

    def _send(self, count):
        """With junk between. A case keeps its partition, so that its events stay in order."""
        events, self._unsent, shares = self._unsent[:count], self._unsent[count:], defaultdict(list)
        for event in events:
            home = self._homes.setdefault(event.case_id, self._chance.randrange(self._partitions))
            shares[home].append(event)
        for partition, messages in shares.items():
            messages.insert(self._chance.randrange(len(messages)), self._chance.randbytes(20))
            self._deployment.send(messages, partition=partition)
            self.junk += 1

    def _restart(self, server):
        server.kill()
        time.sleep(self._chance.uniform(0, 3))
        server.start()

    def _await_takeover(self):
        survivor = self._workers[1]
        wait_until(lambda: survivor.metric("forecase_partitions") == self._partitions, PATIENCE)

    def _time(self, name, work):
        began = time.monotonic()
        work()
        self.timings[name].append(time.monotonic() - began)
