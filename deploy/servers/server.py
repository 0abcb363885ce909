"""The base class of local servers: start, wait until ready, stop, kill and restart."""

import atexit
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Self

from .errors import ServerError
from .ports import HOST, free_port, is_free

START_SECONDS = 120
STOP_SECONDS = 30
PROBE_SECONDS = 2
POLL_SECONDS = 0.05


class Server(ABC):
    """A child process on loopback. Its data and log stay in `folder` from one start to the next."""

    def __init__(self, folder: Path, port: int | None = None) -> None:
        self.name = type(self).__name__
        self.folder = folder.absolute()
        self.log_file = self.folder / "server.log"
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _prepare(self) -> list[str | Path]:
        """Put what the server needs in its folder, and return the command to run there."""

    @abstractmethod
    def _probe(self) -> bool:
        """Ask in the server's own protocol whether it is ready. May raise `OSError`."""

    def start(self) -> Self:
        """Return once the server answers, or raise with the tail of its log."""
        if self._process is not None and self._process.poll() is None:
            return self
        process = self._process = self.spawn()
        atexit.register(self.kill)
        try:
            self.wait_until_ready(lambda: process.poll() is None)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        """Shut down cleanly, or by force if that takes too long."""
        if self._process is None:
            return
        try:
            self._process.terminate()
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.kill()

    def kill(self) -> None:
        """End the process as a crash would."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None
            atexit.unregister(self.kill)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def check_port(self) -> None:
        if not is_free(self.port):
            raise ServerError(
                f"{self.name} cannot start: another program holds port {self.port}."
                f" Find it with `lsof -i :{self.port}` and stop it."
            )

    def spawn(self, *, detach_with: int | None = None) -> subprocess.Popen[bytes]:
        """Launch without waiting. Given a descriptor to inherit, it gets a session of its own."""
        self.check_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        command = self._prepare()
        with self.log_file.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=detach_with is not None,
                pass_fds=() if detach_with is None else (detach_with,),
            )

    def wait_until_ready(self, is_alive: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.answers():
            if not is_alive():
                raise self._failure("exited while starting")
            if time.monotonic() > deadline:
                raise self._failure(f"did not answer within {START_SECONDS} s")
            time.sleep(POLL_SECONDS)

    def answers(self) -> bool:
        try:
            return self._probe()
        except OSError:
            return False

    def _failure(self, what: str) -> ServerError:
        log = self.log_file.read_text(errors="replace")
        return ServerError(f"{self.name} {what}. See {self.log_file}", log)
