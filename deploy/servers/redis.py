"""A local Redis server, with an append-only file and no eviction."""

import json
import socket
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from .credentials import Secrets, write_private
from .errors import ServerError
from .ports import HOST, free_port
from .programs import require
from .server import PROBE_SECONDS, Server


class Redis(Server):
    """A local Redis server.

    With `secure`, both `url` and `tls_url` need the password, and carry it.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        secure: Secrets | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(folder, port)
        self.secure = secure
        self.settings = dict(settings or {})
        self.tls_port = free_port() if secure else None
        self._login = f":{secure.password}@" if secure else ""
        self.url = f"redis://{self._login}{self.address}"

    @property
    def tls_url(self) -> str:
        if self.secure is None:
            raise ServerError("This Redis has no TLS port. Create it with `secure`.")
        ca_file = quote(str(self.secure.ca_file))
        return f"rediss://{self._login}{HOST}:{self.tls_port}?ssl_ca_certs={ca_file}"

    def ask(self, command: str) -> str:
        """The reply as it was sent, with lines ended by a space. `command` needs no quoting."""
        login = [f"AUTH {self.secure.password}"] if self.secure else []
        with (
            socket.create_connection((HOST, self.port), PROBE_SECONDS) as connection,
            connection.makefile(newline=None) as replies,
        ):
            connection.sendall("\r\n".join([*login, command, ""]).encode())
            connection.shutdown(socket.SHUT_WR)
            return " ".join(replies.read().splitlines()[len(login) :])

    def _prepare(self) -> list[str | Path]:
        settings: dict[str, object] = {
            "bind": HOST,
            "port": self.port,
            "maxmemory-policy": "noeviction",
            "save": '""',
            "appendonly": "yes",
            # Each write reaches the kernel before its reply, so a kill loses none. The default,
            # everysec, holds writes back for up to two seconds while the disk is busy.
            "appendfsync": "no",
        }
        if self.secure:
            settings |= {
                "requirepass": self.secure.password,
                "tls-port": self.tls_port,
                "tls-auth-clients": "no",
                "tls-cert-file": quoted(self.secure.certificate_file),
                "tls-key-file": quoted(self.secure.key_file),
            }
        lines = [f"{name} {value}\n" for name, value in (settings | self.settings).items()]
        write_private(self.folder / "redis.conf", "".join(lines))
        return [require("redis-server"), "redis.conf"]

    def _probe(self) -> bool:
        # Redis replies with an error until it has loaded its data.
        return self.ask("PING") == "+PONG"


def quoted(path: Path) -> str:
    """As redis.conf reads it."""
    return json.dumps(str(path), ensure_ascii=False)
