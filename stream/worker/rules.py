"""Takes a change of rules to every open case, and notices workers whose rules differ."""

import logging
import time

from forecase.models.case.table import CaseTable
from forecase.models.monitor.monitor import Monitor
from forecase.stream.checkpoint.committer import Committer
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.store import Store

logger = logging.getLogger(__name__)

# Workers that follow one registry differ for a moment as each loads a new version.
DIFFERENCE_SECONDS = 10
MAX_REPORTED_VALUES = 100


class RuleTracker:
    """Outlives a worker's tasks, and runs on the task thread."""

    def __init__(self) -> None:
        self._differ_since: float | None = None
        self._has_told = False
        self._values: set[tuple[str, str]] = set()

    def reschedule(self, store: Store, committer: Committer, key: int) -> None:
        """If the partitions were last served under other rules, make every open case due.

        The next checkpoint notes the new key, so a crash before it only repeats this.
        """
        if any(committer.latest.of(each).rules != key for each in committer.partitions):
            committer.flush()
            committer.wait()  # or a checkpoint under the old rules could put its timers back
            store.expedite_timers()

    def rules_differ(self, stored: StoredOffsets) -> bool:
        """Whether the partitions' owners have lastingly different rules. It is logged once."""
        if len(stored.rules) <= 1:
            self._differ_since, self._has_told = None, False
            return False
        self._differ_since = self._differ_since or time.monotonic()
        if not self._has_told and time.monotonic() - self._differ_since >= DIFFERENCE_SECONDS:
            self._has_told = True
            logger.error(
                "The workers have different rules, so a case's status depends on which one has it. "
                "Start them all with the same settings and registry."
            )
        return self._has_told

    def report_values(self, monitor: Monitor, cases: CaseTable) -> None:
        """Log each value for which no time is named, once."""
        for target in monitor.sla.targets:
            if (by := target.rules.by) and len(self._values) < MAX_REPORTED_VALUES:
                values = target.unmatched(set(cases.attribute(by)))
                if new := [each for each in values if (target.name, each) not in self._values]:
                    self._values.update((target.name, each) for each in new)
                    logger.warning(next(target.doubts({by: new})))
