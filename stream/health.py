"""A service's health, which means progress, and the retry of what fails."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from forecase.errors import ForecaseError
from forecase.stream.errors import OutageError

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
STUCK_SECONDS = 15


class Health:
    """The health of one loop. That loop's thread writes it, and any thread may read it."""

    def __init__(self) -> None:
        self.away: str | None = None
        self._has_started = False
        self._failure: str | None = None
        self._progressed_at = time.monotonic()

    @contextmanager
    def retrying(self, errors: type[Exception]) -> Iterator[None]:
        """Around a loop's body: log a failure once, however long it lasts, and back off."""
        try:
            yield
        except errors as error:
            away = error.server if isinstance(error, OutageError) else None
            is_known = isinstance(error, ForecaseError)
            if self._failure is None or away != self.away:
                logger.error("Waiting: %s", error, exc_info=None if is_known else error)
            self._failure, self.away = str(error) if is_known else type(error).__name__, away
            time.sleep(RETRY_SECONDS)

    def progressed(self) -> None:
        """Call when events were processed, or none were waiting. A heartbeat proves neither."""
        self._progressed_at = time.monotonic()

    def recovered(self) -> None:
        if self._failure is not None:
            logger.warning("Going on.")
        self._failure = self.away = None
        self._has_started = True

    @property
    def problem(self) -> str | None:
        stalled = time.monotonic() - self._progressed_at
        if self._failure is not None:
            return self._failure
        if not self._has_started:
            return "starting"
        return f"no progress for {stalled:.0f} seconds" if stalled > STUCK_SECONDS else None
