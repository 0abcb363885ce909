"""Local Prometheus and Alertmanager servers, kept to the loopback interface."""

from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from .ports import HOST
from .programs import require
from .server import PROBE_SECONDS, Server


class _MonitoringServer(Server):
    def __init__(self, folder: Path, config: Path, port: int | None = None) -> None:
        super().__init__(folder, port)
        self.config = config.absolute()
        self.url = f"http://{self.address}"

    def _common_options(self) -> list[str]:
        return [
            f"--config.file={self.config}",
            f"--web.listen-address={self.address}",
            f"--web.external-url={self.url}",
        ]

    def _probe(self) -> bool:
        # Not urllib, which would send the request to any proxy named in the environment.
        with closing(HTTPConnection(HOST, self.port, timeout=PROBE_SECONDS)) as connection:
            try:
                connection.request("GET", "/-/ready")
                return connection.getresponse().status == HTTPStatus.OK
            except HTTPException:
                return False


class Prometheus(_MonitoringServer):
    """A local Prometheus server."""

    def _prepare(self) -> list[str | Path]:
        return [require("prometheus"), *self._common_options(), "--storage.tsdb.path=data"]


class Alertmanager(_MonitoringServer):
    """A local Alertmanager, with clustering off."""

    def _prepare(self) -> list[str | Path]:
        return [
            require("alertmanager"),
            *self._common_options(),
            f"--storage.path={self.folder / 'data'}",
            "--cluster.listen-address=",
        ]
