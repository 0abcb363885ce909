"""Local groups of Redis servers: a primary and a replica under Sentinel, and a Cluster."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Self
from urllib.parse import quote

from .credentials import Secrets
from .errors import ServerError
from .ports import HOST, free_port
from .redis import Redis, quoted
from .server import POLL_SECONDS, START_SECONDS

SLOTS = 16_384


class Member(Redis):
    """A server of a group. Sentinel keeps its state in the settings, so a restart reuses them."""

    def _prepare(self) -> list[str | Path]:
        if not self.log_file.exists():
            self._command = super()._prepare()
        return self._command


class Sentinel(Member):
    """One Sentinel."""

    def _prepare(self) -> list[str | Path]:
        return [*super()._prepare(), "--sentinel"]


class Group(ABC):
    """Servers that start and stop together. With `secure`, `url` has TLS and the password.

    A server that does not answer for `down_seconds` is replaced by its replica.
    """

    def __init__(self, folder: Path, secure: Secrets | None, down_seconds: float) -> None:
        self.folder, self.secure = folder, secure
        self.servers: list[Member] = []
        self._down_milliseconds = round(down_seconds * 1_000)
        self._settings: dict[str, object] = {"repl-diskless-sync-delay": 0}
        if secure:
            self._settings |= {
                "masterauth": secure.password,
                "tls-replication": "yes",
                "tls-ca-cert-file": quoted(secure.ca_file),
                "tls-client-cert-file": quoted(secure.client_certificate_file),
                "tls-client-key-file": quoted(secure.client_key_file),
            }

    @abstractmethod
    def _form(self) -> None:
        """Start the servers, and introduce them to each other."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether all agree on the primaries, and each replica could take over."""

    def __enter__(self) -> Self:
        try:
            self._form()
            self._wait_until(self.is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for server in self.servers:
            server.kill()

    def _add(self, settings: dict[str, object], kind: type[Member] = Member) -> Member:
        folder = self.folder / str(len(self.servers))
        self.servers.append(kind(folder, secure=self.secure, settings=self._settings | settings))
        return self.servers[-1].start()

    def _url(self, kind: str, servers: list[Member], path: str = "") -> str:
        nodes = ",".join(f"{HOST}:{each.tls_port or each.port}" for each in servers) + path
        if self.secure is None:
            return f"redis+{kind}://{nodes}"
        ca_file = quote(str(self.secure.ca_file))
        return f"rediss+{kind}://:{self.secure.password}@{nodes}?ssl_ca_certs={ca_file}"

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise ServerError(f"{type(self).__name__} did not form. See {self.folder}")
            time.sleep(POLL_SECONDS)


class RedisSentinel(Group):
    """A primary, a replica and three Sentinels."""

    NAME = "main"

    def __init__(self, folder: Path, secure: Secrets | None = None, down_seconds: float = 5):
        super().__init__(folder, secure, down_seconds)

    @property
    def nodes(self) -> list[Member]:
        return self.servers[:2]

    @property
    def sentinels(self) -> list[Member]:
        return self.servers[2:]

    @property
    def url(self) -> str:
        login = f"&sentinel_password={self.secure.password}" if self.secure else ""
        return self._url("sentinel", self.sentinels, f"/{self.NAME}") + login

    def is_ready(self) -> bool:
        linked = [each for each in self.nodes if _is_linked(each)]
        return len(linked) == 1 and all(
            "status=ok" in (info := each.ask("INFO sentinel"))
            and "slaves=1,sentinels=3" in info
            and f":{linked[0].tls_port or linked[0].port}," not in info
            and "flags $5 slave " in (replica := each.ask(f"SENTINEL REPLICAS {self.NAME}"))
            and "master-link-status $2 ok" in replica
            for each in self.sentinels
        )

    def _form(self) -> None:
        primary = self._add({})
        address = f"{HOST} {primary.tls_port or primary.port}"
        replica = self._add({"replicaof": address})
        self._wait_until(lambda: _is_linked(replica))  # or the Sentinels find it 10 s later
        settings: dict[str, object] = {
            f"sentinel monitor {self.NAME}": f"{address} 2",
            f"sentinel down-after-milliseconds {self.NAME}": self._down_milliseconds,
            f"sentinel failover-timeout {self.NAME}": 2 * self._down_milliseconds + 2_000,
        }
        if self.secure:
            settings[f"sentinel auth-pass {self.NAME}"] = self.secure.password
        for _ in range(3):
            self._add(settings, Sentinel)


class RedisCluster(Group):
    """Three primaries that share the hash slots, each with a replica if `replicas`."""

    def __init__(
        self,
        folder: Path,
        secure: Secrets | None = None,
        down_seconds: float = 5,
        replicas: bool = False,
    ) -> None:
        super().__init__(folder, secure, down_seconds)
        self._size = 6 if replicas else 3

    @property
    def nodes(self) -> list[Member]:
        return self.servers

    @property
    def url(self) -> str:
        return self._url("cluster", self.servers[:3])

    def is_ready(self) -> bool:
        return sum(map(_is_linked, self.servers)) == self._size - 3 and all(
            "cluster_state:ok" in each.ask("CLUSTER INFO")
            and "fail" not in (nodes := each.ask("CLUSTER NODES"))
            and nodes.count("slave") == self._size - 3
            for each in self.servers
        )

    def _form(self) -> None:
        bus_ports = [free_port() for _ in range(self._size)]
        for number, bus_port in enumerate(bus_ports):
            node = self._add(
                {
                    "cluster-enabled": "yes",
                    "cluster-port": bus_port,
                    "cluster-node-timeout": self._down_milliseconds,
                    "tls-cluster": "yes" if self.secure else "no",
                    # A replica that has been sent nothing yet is not shown to clients.
                    "repl-ping-replica-period": 1,
                }
            )
            node.ask(f"CLUSTER SET-CONFIG-EPOCH {number + 1}")
            if number < 3:
                first, last = SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1
                node.ask(f"CLUSTER ADDSLOTSRANGE {first} {last}")
            for other, port in zip(self.servers[:-1], bus_ports, strict=False):
                node.ask(f"CLUSTER MEET {HOST} {other.tls_port or other.port} {port}")
        for primary, replica in zip(self.servers, self.servers[3:], strict=False):
            self._replicate(replica, primary.ask("CLUSTER MYID").split()[-1])

    def _replicate(self, replica: Member, primary_id: str) -> None:
        self._wait_until(lambda: replica.ask(f"CLUSTER REPLICATE {primary_id}") == "+OK")


def _is_linked(server: Redis) -> bool:
    return "master_link_status:up" in server.ask("INFO replication")
