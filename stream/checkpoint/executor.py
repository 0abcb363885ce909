"""Work that mostly waits for servers, done on a thread of its own while the worker goes on."""

from collections.abc import Callable
from concurrent.futures import Executor, Future


class SerialExecutor:
    """One at a time, so that they happen in order."""

    def __init__(self, thread: Executor) -> None:
        self._thread = thread
        self._running: Future[None] | None = None

    def start(self, errand: Callable[[], None]) -> None:
        """Call it after `wait`, so that no error is lost."""
        assert self._running is None
        self._running = self._thread.submit(errand)

    def wait(self) -> None:
        """Until the last one is done. If it failed, raise its error, once."""
        running, self._running = self._running, None
        if running is not None:
            running.result()
