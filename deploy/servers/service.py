"""A server as a daemon, which outlives the command that started it."""

import fcntl
import os
import signal
import time
from contextlib import suppress

from .errors import ServerError
from .server import POLL_SECONDS, STOP_SECONDS, Server


class Service:
    """A daemonised server, which is found again through a pid file.

    The server inherits a lock on that file, which the system releases when the server ends. So
    the pid is trusted only while the file is locked, and a reused pid is never signalled.
    """

    def __init__(self, server: Server) -> None:
        self.server = server
        self.pid_file = server.folder.with_name(f"{server.folder.name}.pid")

    def is_running(self) -> bool:
        try:
            with self.pid_file.open() as pid_file:
                fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def start(self) -> bool:
        """Return once the server answers: True if this call started it, False if it was running."""
        if self.is_running():
            self.server.wait_until_ready(self.is_running)
            return False
        self.pid_file.parent.mkdir(parents=True, exist_ok=True)
        with self.pid_file.open("w") as pid_file:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            process = self.server.spawn(detach_with=pid_file.fileno())
            pid_file.write(f"{process.pid}\n")
        try:
            self.server.wait_until_ready(lambda: process.poll() is None)
        except BaseException:
            process.kill()
            process.wait()
            raise
        return True

    def stop(self) -> bool:
        """Return once the server is gone: True if this call ended it, False if none ran."""
        was_running = self.is_running()
        if was_running and not (self._end_with(signal.SIGTERM) or self._end_with(signal.SIGKILL)):
            raise ServerError(f"{self.server.name} did not stop. Its pid is in {self.pid_file}")
        self.pid_file.unlink(missing_ok=True)
        return was_running

    def _end_with(self, ending: signal.Signals) -> bool:
        pid = self.pid_file.read_text().strip()
        if not pid.isdecimal():
            raise ServerError(f"{self.pid_file} holds no pid. Stop {self.server.name} by hand.")
        with suppress(ProcessLookupError):
            os.kill(int(pid), ending)
        deadline = time.monotonic() + STOP_SECONDS
        while self.is_running():
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)
        return True
