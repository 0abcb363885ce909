"""A background thread for work that mostly waits for servers."""

from collections.abc import Callable
from concurrent.futures import Executor, Future


class SerialExecutor:
    """Runs one job at a time on its thread, and hands each job's error to the submitting thread."""

    def __init__(self, thread: Executor) -> None:
        self._thread = thread
        self._running: Future[None] | None = None

    def submit(self, job: Callable[[], None]) -> None:
        self.wait()
        self._running = self._thread.submit(job)

    def wait(self) -> None:
        """Until the last job is done. If it failed, raise its error, once."""
        running, self._running = self._running, None
        if running is not None:
            running.result()
