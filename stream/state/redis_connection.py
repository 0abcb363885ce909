"""The connection to the Redis primary that holds a process's keys: alone, by Sentinel or Cluster.

No command is ever tried again here: whether a write happened is for the worker to find out.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.connection import parse_url
from redis.exceptions import AskError, RedisClusterException, TryAgainError
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel

from forecase.config.parsers import split_url
from forecase.errors import ForecaseError
from forecase.stream.errors import TIMEOUT_SECONDS, reaching

Address = tuple[str, int]

_SEVERAL_NODES = re.compile(
    r"(?P<scheme>rediss?)\+(?P<kind>sentinel|cluster)://(?P<login>[^/?#]*@)?(?P<nodes>[^/?#]+)"
    r"(?:/(?P<name>[\w.-]*))?(?P<rest>(?:/\d+)?(?:\?.*)?)"
)
_DEFAULTS = {
    "socket_timeout": TIMEOUT_SECONDS,
    "socket_connect_timeout": TIMEOUT_SECONDS,
    "retry": Retry(NoBackoff(), 0),
    "protocol": 2,
}


class RedisConnection:
    """A connection pool for any thread, which connects when it is first used."""

    def __init__(self, client: redis.Redis, where: str, prefix: str) -> None:
        client.connection_pool.make_connection()  # refuses unknown options
        self._client = client
        self.where = where  # holds no secret
        self.prefix = prefix  # of every key

    def call(self, *command: object) -> Any:
        with self.primary() as client:
            return client.execute_command(*command)

    def call_in_bulk(self, *command: Any) -> Any:
        """Past redis-py's checks of each argument, which take longer than sending it."""
        with self.primary() as client:
            connection = client.connection_pool.get_connection()
            try:
                connection.send_packed_command([hiredis.pack_command(command)])
                return connection.read_response()
            finally:
                client.connection_pool.release(connection)

    @contextmanager
    def primary(self) -> Iterator[redis.Redis]:
        """The primary's client. Its errors become `OutageError`."""
        with reaching("Redis", self.where, redis.RedisError, RedisClusterException, OSError):
            try:
                yield self._find_primary()
            except (redis.RedisError, OSError) as error:
                self._on_error(error)
                raise

    def _find_primary(self) -> redis.Redis:
        return self._client

    def _on_error(self, error: Exception) -> None:
        # After a failover, only a new connection leads to the new primary.
        self._client.connection_pool.disconnect(inuse_connections=False)


class SentinelConnection(RedisConnection):
    """Asks the Sentinels for the primary at each new connection."""

    def __init__(
        self, nodes: list[Address], name: str, options: dict[str, Any], process: str
    ) -> None:
        shared = {key: each for key, each in options.items() if key.startswith(("ssl", "socket"))}
        login = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
        self.sentinel = Sentinel(nodes, sentinel_kwargs=_DEFAULTS | shared | login, **options)
        self.name = name
        super().__init__(self.sentinel.master_for(name), f"{_listed(nodes)}/{name}", f"{process}:")

    def _on_error(self, error: Exception) -> None:
        super()._on_error(error)
        if isinstance(error, MasterNotFoundError):
            # redis-py's own text lists each Sentinel's settings, which hold the password.
            raise redis.ConnectionError(
                "no Sentinel names a working primary; `forecase doctor` shows what each says"
            )


class ClusterConnection(RedisConnection):
    """A process's keys share one hash tag, so one node of the Cluster answers every command."""

    def __init__(self, nodes: list[Address], options: dict[str, Any], process: str) -> None:
        self._named, self._known, self._options = nodes, list[Address](), options
        self._is_current = False
        super().__init__(redis.Redis(*nodes[0], **options), _listed(nodes), f"{{{process}}}:")

    def _find_primary(self) -> redis.Redis:
        if not self._is_current:
            # The nodes seen last time lead on where those in the URL have all gone.
            nodes = [ClusterNode(*each) for each in dict.fromkeys(self._named + self._known)]
            with RedisCluster(
                startup_nodes=nodes, require_full_coverage=False, **self._options
            ) as cluster:
                owner = cluster.get_node_from_key(self.prefix)
                self._known = [(each.host, each.port) for each in cluster.get_nodes()]
            self._client = redis.Redis(owner.host, owner.port, **self._options)
            self._is_current = True
        return self._client

    def _on_error(self, error: Exception) -> None:
        super()._on_error(error)
        self._is_current = False
        if isinstance(error, AskError | TryAgainError):
            # Never followed: while a slot migrates, neither node has all of its keys.
            raise redis.ConnectionError("the process's hash slot is moving to another node")


def connect(url: str, process: str) -> RedisConnection:
    """The connection that `--redis` describes. docs/operations.md has the URL's forms."""
    try:
        if parts := _SEVERAL_NODES.fullmatch(url):
            return _connect_to_several(parts, process)
        if url.startswith("redis") and not split_url(url, "redis", "rediss"):
            raise ValueError
        client = redis.Redis.from_url(url, **_DEFAULTS)
        return RedisConnection(client, address_of(client), f"{process}:")
    except (ValueError, TypeError):
        raise ForecaseError(
            "--redis is not a Redis URL. Write redis://HOST:PORT, "
            "redis+sentinel://HOST:PORT,HOST:PORT/NAME or redis+cluster://HOST:PORT,HOST:PORT. "
            "For TLS and a password, begin with rediss://:PASSWORD@, percent-encoded."
        ) from None


def address_of(client: redis.Redis) -> str:
    settings = client.connection_pool.connection_kwargs
    return settings.get("path") or f"{settings.get('host')}:{settings.get('port', 6379)}"


def _connect_to_several(parts: re.Match[str], process: str) -> RedisConnection:
    scheme, is_cluster, nodes = parts["scheme"], parts["kind"] == "cluster", []
    for node in parts["nodes"].split(","):
        url = f"{scheme}://{parts['login'] or ''}{node}{parts['rest']}"
        if not split_url(url, scheme) or "host" not in (options := _DEFAULTS | parse_url(url)):
            raise ValueError
        nodes.append((options.pop("host"), options.pop("port", 6379 if is_cluster else 26379)))
    if options.pop("connection_class", None):
        options["ssl"] = True
    if is_cluster and parts["name"] in (None, "", "0") and "db" not in options:
        return ClusterConnection(nodes, options, process)
    if not is_cluster and parts["name"]:
        return SentinelConnection(nodes, parts["name"], options, process)
    raise ValueError


def _listed(nodes: list[Address]) -> str:
    return ",".join(f"{host}:{port}" for host, port in nodes)
