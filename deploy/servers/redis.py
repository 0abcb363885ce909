"""A local Redis server, with an append-only file and no eviction."""

import socket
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
        self, folder: Path, port: int | None = None, secure: Secrets | None = None
    ) -> None:
        super().__init__(folder, port)
        self.secure = secure
        self._tls_port = free_port() if secure else None
        self._login = f":{secure.password}@" if secure else ""
        self.url = f"redis://{self._login}{self.address}"

    @property
    def tls_url(self) -> str:
        if self.secure is None:
            raise ServerError("This Redis has no TLS port. Create it with `secure`.")
        ca_file = quote(str(self.secure.ca_file))
        return f"rediss://{self._login}{HOST}:{self._tls_port}?ssl_ca_certs={ca_file}"

    def _prepare(self) -> list[str | Path]:
        settings = {
            "bind": HOST,
            "port": self.port,
            "maxmemory-policy": "noeviction",
            "save": '""',
            "appendonly": "yes",
            # Each write reaches the kernel before its reply, so a kill loses none. The default,
            # everysec, holds writes back for up to two seconds while the disk is busy.
            "appendfsync": "no",
        }
        command: list[str | Path] = [require("redis-server"), "redis.conf"]
        if self.secure:
            settings |= {
                "requirepass": self.secure.password,
                "tls-port": self._tls_port,
                "tls-auth-clients": "no",
            }
            # As arguments, paths need no quoting.
            command += ["--tls-cert-file", self.secure.certificate_file]
            command += ["--tls-key-file", self.secure.key_file]
        lines = [f"{name} {value}\n" for name, value in settings.items()]
        write_private(self.folder / "redis.conf", "".join(lines))
        return command

    def _probe(self) -> bool:
        with (
            socket.create_connection((HOST, self.port), PROBE_SECONDS) as connection,
            connection.makefile("rb") as replies,
        ):
            if self.secure:
                connection.sendall(f"AUTH {self.secure.password}\r\n".encode())
                replies.readline()
            # Redis replies with an error until it has loaded its data.
            connection.sendall(b"PING\r\n")
            return replies.readline() == b"+PONG\r\n"
