"""The soak run's faults for Redis under Sentinel, and for a Cluster."""

import time
from contextlib import suppress

from redis import Redis as RedisClient
from redis.crc import key_slot

from forecase.stream.errors import OutageError
from forecase.stream.state.redis_connection import connect
from tests.soak.faults import PATIENCE, Storm
from tests.support.deployment import wait_until


class GroupStorm(Storm):
    """Before each fault, `_redis` and the deployment's client are pointed at the primary."""

    weights = Storm.weights | {"kill_the_primary": 50, "fail_over_on_request": 40}
    del weights["fail_over_redis"]

    def __init__(self, deployment, kafka, group, live, chance):
        self._group = group
        super().__init__(deployment, kafka, None, live, chance)

    def await_recovery(self):
        wait_until(self._is_ready, PATIENCE)
        self._redis = wait_until(self._primary, PATIENCE)
        self._deployment.redis = RedisClient.from_url(self._redis.url, socket_timeout=60)
        super().await_recovery()

    def kill_the_primary(self):
        """Its replica is cut off first, so the failover loses commits."""
        self._deployment.redis.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
        self._deployment.redis.client_kill_filter(_type="replica")
        self._send(len(self._unsent) // 2)
        time.sleep(self._chance.uniform(0, 2))
        self._redis.kill()
        self._time("from a primary's death to its successor", self._await_successor)
        self._redis.start()

    def _await_successor(self):
        wait_until(lambda: self._primary() not in (None, self._redis), PATIENCE)

    def _is_ready(self):
        with suppress(OSError):
            return self._group.is_ready()

    def _primary(self):
        with suppress(OutageError):
            info = connect(self._group.url, self._deployment.process).call("INFO")
            if info["role"] == "master":
                return next(each for each in self._group.nodes if each.port == info["tcp_port"])
        return None


class SentinelStorm(GroupStorm):
    def fail_over_on_request(self):
        """For some seconds there are two primaries, and what the old one takes is lost."""
        request = f"SENTINEL FAILOVER {self._group.NAME}"
        wait_until(lambda: self._group.sentinels[0].ask(request) == "+OK", PATIENCE)
        self._await_successor()


class ClusterStorm(GroupStorm):
    weights = GroupStorm.weights | {"migrate_the_slot": 40}

    def fail_over_on_request(self):
        port = self._deployment.redis.info("replication")["slave0"]["port"]
        replica = next(each for each in self._group.nodes if each.port == port)
        assert replica.ask("CLUSTER FAILOVER") == "+OK"
        self._await_successor()

    def migrate_the_slot(self):
        """As a resharding does, with events arriving while the keys lie on two nodes."""
        slot, source = key_slot(self._deployment.prefix.encode()), self._redis
        primaries = [each for each in self._group.nodes if "master" in each.ask("ROLE")]
        target = self._chance.choice([each for each in primaries if each is not source])
        source_id, target_id = (each.ask("CLUSTER MYID").split()[-1] for each in (source, target))
        assert target.ask(f"CLUSTER SETSLOT {slot} IMPORTING {source_id}") == "+OK"
        assert source.ask(f"CLUSTER SETSLOT {slot} MIGRATING {target_id}") == "+OK"
        client = self._deployment.redis
        while keys := client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 500):
            client.migrate("127.0.0.1", target.port, keys, 0, 60_000)
            self._send(50)
        for each in target, source:
            assert each.ask(f"CLUSTER SETSLOT {slot} NODE {target_id}") == "+OK"
        self._await_successor()
