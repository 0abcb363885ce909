"""Whether a worker is making progress. Heartbeats cannot tell: they have their own thread."""

import logging
import time

from forecase.errors import ForecaseError
from forecase.stream.errors import OutageError

logger = logging.getLogger(__name__)

STUCK_SECONDS = 15


class Health:
    def __init__(self) -> None:
        self.away: str | None = None
        self.has_started = False
        self._trouble: str | None = None
        self._progressed_at = time.monotonic()

    def progressed(self) -> None:
        """Call when events were taken, or when none were waiting."""
        self._progressed_at = time.monotonic()

    def recovered(self) -> None:
        if self._trouble is not None:
            logger.warning("Going on.")
        self._trouble = self.away = None
        self.has_started = True

    def failed(self, error: Exception) -> None:
        """Say it once, however long it lasts."""
        away = error.server if isinstance(error, OutageError) else None
        is_known = isinstance(error, ForecaseError)
        if self._trouble is None or away != self.away:
            logger.error("Waiting: %s", error, exc_info=None if is_known else error)
        self._trouble, self.away = str(error) if is_known else type(error).__name__, away

    @property
    def problem(self) -> str | None:
        stalled = time.monotonic() - self._progressed_at
        if self._trouble is not None:
            return self._trouble
        if not self.has_started:
            return "starting"
        return f"no progress for {stalled:.0f} seconds" if stalled > STUCK_SECONDS else None
