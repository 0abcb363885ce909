"""The model that a worker serves. It follows the registry's current version, between batches."""

import logging
import time

from forecase.config.settings import Rules
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 2.0


class ModelReloader:
    def __init__(
        self, registry: Registry, rules: Rules, clock: str, device: str, follows: bool = True
    ) -> None:
        self._follows = follows
        self._registry, self._rules, self._clock, self._device = registry, rules, clock, device
        self.monitor = self._load(None)
        self.refusal: str | None = None
        self._refreshed_at = time.monotonic()

    @property
    def version(self) -> str:
        return self.monitor.model.card.version

    def refresh(self) -> None:
        if not self._follows or time.monotonic() - self._refreshed_at < REFRESH_SECONDS:
            return
        self._refreshed_at = time.monotonic()
        try:
            if (current := self._registry.current()) != self.version:
                self.monitor = self._load(current)
                logger.info("Now serving model %s.", current)
            self.refusal = None
        except Exception as error:
            if str(error) != self.refusal:
                logger.error("Still serving model %s. %s", self.version, error)
            self.refusal = str(error)

    def _load(self, version: str | None) -> Monitor:
        return Monitor(self._registry.load(version, self._device), self._rules, self._clock)
