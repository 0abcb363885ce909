"""The faults of the soak run. Each strikes while events are on their way."""

import signal
import time
from collections import defaultdict
from functools import partial

from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions
from redis import Redis as RedisClient

from deploy.servers import Redis, free_port
from forecase.events.event import Event, encode_event
from tests.support.deployment import QUIET, wait_until
from tests.support.faulty_worker import STEPS, program

PATIENCE = 600
WEIGHTS = {
    "kill_worker": 14,
    "kill_in_a_commit": 12,
    "stop_worker": 10,
    "freeze_worker": 12,
    "restart_redis": 8,
    "refuse_a_redis_command": 10,
    "fail_over_redis": 6,
    "roll_back_redis": 5,
    "wipe_redis": 2,
    "restart_kafka": 6,
    "add_partition": 2,
    "hold_a_transaction_open": 8,
    "send_compressed_junk": 5,
}
WRITES = ("set", "mset", "hset", "hdel", "zadd", "zrem")


def plan_faults(weights, count, chance):
    """Each kind once, as far as the count allows, and the rest by weight."""
    drawn = chance.choices(list(weights), list(weights.values()), k=max(count - len(weights), 0))
    return chance.sample([*weights, *drawn], count)


class Storm:
    weights = WEIGHTS

    def __init__(self, deployment, kafka, redis, live, chance):
        self._deployment, self._kafka, self._redis, self._chance = deployment, kafka, redis, chance
        self._live = live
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

    def await_watermark(self, moment):
        """Until both workers have read all that was sent by then."""
        clock = "forecase_clock_timestamp_seconds"
        wait_until(lambda: all(each.metric(clock) > moment for each in self._workers), PATIENCE)

    def samples(self, *names):
        return [each for w in self._workers for name in names for each in w.samples(name)]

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
        with self._live.suspended():
            self._restart(self._kafka)

    def refuse_a_redis_command(self):
        set_rights = partial(self._deployment.redis.execute_command, "ACL", "SETUSER", "default")
        set_rights(f"-{self._chance.choice(WRITES)}")
        self._send(len(self._unsent) // 2)
        time.sleep(self._chance.uniform(2, 8))
        set_rights("+@all")

    def fail_over_redis(self):
        """The address moves to a replica. Open connections stay with the old primary, read-only."""
        primary, port = self._redis, self._redis.port
        standby = Redis(self._deployment.folder / f"redis-{(spare := free_port())}").start()
        old, new = (RedisClient.from_url(each.url) for each in (primary, standby))
        old.config_set("repl-diskless-sync-delay", 0)
        new.replicaof("127.0.0.1", port)
        wait_until(lambda: old.info("replication").get("slave0", {}).get("state") == "online")
        wait_until(lambda: new.info("replication")["master_link_status"] == "up")
        old.execute_command("FAILOVER")
        wait_until(lambda: old.info("replication")["master_failover_state"] == "no-failover")
        assert (old.role()[0], new.role()[0]) == (b"slave", b"master")
        old.config_set("port", spare)
        new.config_set("port", port)
        standby.port, standby.address, standby.url = port, primary.address, primary.url
        self._redis = standby
        self._deployment.redis.connection_pool.disconnect()
        self.await_watermark(time.time())
        wait_until(lambda: not new.info("persistence")["aof_rewrite_in_progress"])
        primary.kill()

    def hold_a_transaction_open(self):
        """It is aborted in the end, so its event must get no prediction."""
        topic = self._deployment.options.topic("events")
        settings = {"bootstrap.servers": self._deployment.kafka, "transactional.id": topic}
        other = Producer(settings | QUIET)
        other.init_transactions(PATIENCE)
        other.begin_transaction()
        aborted = encode_event(Event("aborted", "Open", time.time()))
        other.produce(topic, aborted, partition=self._chance.randrange(self._partitions))
        assert other.flush(PATIENCE) == 0
        self._send(len(self._unsent) // 2)
        time.sleep(self._chance.uniform(10, 25))
        other.abort_transaction(PATIENCE)

    def send_compressed_junk(self):
        self._deployment.reconnect(**{"compression.type": "zstd"})
        junk = [b"x" * 300_000] * 200
        self._deployment.send(junk, partition=self._chance.randrange(self._partitions))
        self._deployment.reconnect()
        self.junk += len(junk)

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
        with self._live.suspended():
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
