"""The store on a Redis that refuses single commands, or is replaced."""

import secrets
import socket

import pytest
from redis import Redis as RedisClient

from deploy.servers import Redis
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.stream.errors import OutageError
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import SHARDS, Changes
from forecase.stream.state.transaction import CaseTransaction, step_names


@pytest.mark.parametrize("command", ["mset", "set", "zadd", "zrem", "hdel", "hset"])
def test_a_write_that_fails_at_any_command_ends_up_whole(command, redis, model):
    client, user = RedisClient.from_url(redis.url), secrets.token_hex(4)
    client.execute_command("ACL", "SETUSER", user, "on", ">secret", "~*", "+@all")
    store = RedisStore(f"redis://{user}:secret@{redis.address}", user)
    control, monitor = RedisStore(redis.url, f"{user}-control"), Monitor(model, clock="events")
    events = simulate(20)

    def prepare(some, number):
        transaction = CaseTransaction.begin(control, [each.case_id for each in some])
        moves = monitor.advance(some, transaction.cases).moves
        changes = transaction.prepare(monitor, 600, moves=moves)
        changes.metadata, changes.outbox_key, changes.outbox = {"0": number}, number, b"messages"
        changes.names = step_names((each.activity, "") for each in some)
        return changes

    def contents(of):
        listed, timers = of.summaries(), sorted(of.due(range(SHARDS), 1e12, 99))
        states = of.states([each.case_id for each in events])
        return of.metadata(), states, listed, timers, of.tally(), of.record(), of.outbox()

    first = prepare(events[:30], "1")
    control.write(first), store.write(first)
    before, second = contents(control), prepare(events[30:-20], "2")
    control.write(second)

    client.execute_command("ACL", "SETUSER", user, f"-{command}")
    for changes in second, Changes():
        with pytest.raises(OutageError, match="Redis"):
            store.write(changes)
    client.execute_command("ACL", "SETUSER", user, f"+{command}")
    store.write(Changes())
    assert contents(store) == (before if command == "hset" else contents(control))


def test_after_a_failover_the_store_follows_its_address_to_the_new_primary(tmp_path):
    with Redis(tmp_path / "old") as old, Redis(tmp_path / "new") as new:
        # An address that leads new connections elsewhere, and leaves the open ones, as DNS does.
        primary, connect = [old.port], socket.socket.connect
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(socket.socket, "connect", lambda s, to: connect(s, (to[0], *primary)))
            store = RedisStore(old.url, "failover")
            store.write(Changes(metadata={"at": "old"}))
            RedisClient.from_url(old.url).replicaof("127.0.0.1", new.port)
            primary[0] = new.port
            with pytest.raises(OutageError, match="read only"):
                store.write(Changes(metadata={"at": "new"}))
            store.write(Changes(metadata={"at": "new"}))
        assert RedisStore(new.url, "failover").metadata()["at"] == "new"
