"""The doctor's checks of Redis, of its Sentinels and of its Cluster."""

from typing import Any

import redis

from forecase.errors import ForecaseError
from forecase.stream.doctor.findings import Note
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.redis_connection import (
    ClusterConnection,
    SentinelConnection,
    address_of,
)


def check_redis(store: RedisStore) -> str:
    store.check()
    store.try_writing()
    connection, info = store.connection, store.connection.call("INFO")
    is_policy_known = "maxmemory_policy" in info
    text = "writable, and never evicts" if is_policy_known else "writable"
    notes = [] if is_policy_known else ["It hides its maxmemory-policy, which must be noeviction."]
    if isinstance(connection, ClusterConnection):
        with connection.primary() as client:
            text += f", with the keys {connection.prefix}* on {address_of(client)}"
    is_replicated = isinstance(connection, ClusterConnection | SentinelConnection)
    if is_replicated and info.get("connected_slaves") == 0:
        notes.append("The primary has no replica, so it cannot fail over. Add one.")
    return Note(" ".join([f"{text}.", *notes])) if notes else text


def check_sentinels(connection: SentinelConnection) -> str:
    """Asks each one, since a client goes on to the next and shows nothing."""
    primaries, problems = set(), []
    for sentinel in connection.sentinel.sentinels:
        try:
            state: Any = sentinel.sentinel_master(connection.name)
            if connection.sentinel.check_master_state(state, connection.name):
                primaries.add(f"{state['ip']}:{state['port']}")
            else:
                problems.append(f"{address_of(sentinel)}: the primary is down.")
            sentinel.execute_command("SENTINEL CKQUORUM", connection.name)
        except (redis.RedisError, OSError) as error:
            problems.append(f"{address_of(sentinel)}: {str(error).rstrip('.')}.")
    if not primaries:
        raise ForecaseError(
            f"{' '.join(problems)} Check the addresses, the name {connection.name}, TLS and "
            "sentinel_password in --redis."
        )
    named = " or ".join(sorted(primaries))
    if problems or len(primaries) > 1:
        return Note(" ".join([f"name {named}, but a failover may not be followed.", *problems]))
    return f"name {named}, and have a quorum"
