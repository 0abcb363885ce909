"""Hot reloading of the model that a worker serves."""

import logging
import time
from collections.abc import Callable
from typing import Self

from forecase.config.settings import Rules
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 2.0


class ModelReloader:
    """Follows the registry's current version on the task thread. Any thread may read `monitor`."""

    def __init__(
        self, monitor: Monitor, registry: Registry | None, load: Callable[[str | None], Monitor]
    ) -> None:
        self.monitor, self._registry, self._load = monitor, registry, load
        self.refusal: str | None = None
        self._refreshed_at = time.monotonic()

    @classmethod
    def load(
        cls,
        registry: Registry,
        rules: Rules,
        clock: str,
        device: str,
        follows: bool = True,
        key_id: str | None = None,
    ) -> Self:
        """`key_id` is that of the pseudonyms that events will have, if it is to be checked."""

        def load(version: str | None) -> Monitor:
            monitor = Monitor(registry.load(version, device), rules, clock)
            if key_id is not None:
                monitor.model.card.check_pseudonym_key(key_id)
            for advice in monitor.advice if follows else ():
                logger.warning(advice)
            return monitor

        return cls(load(None), registry if follows else None, load)

    @property
    def version(self) -> str:
        return self.monitor.model.card.version

    def refresh(self) -> None:
        if self._registry is None or time.monotonic() - self._refreshed_at < REFRESH_SECONDS:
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
