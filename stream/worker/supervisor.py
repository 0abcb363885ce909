"""Keeps a worker going: whatever goes wrong, it claims its partitions again and carries on."""

import time
from contextlib import suppress

from forecase.errors import ForecaseError
from forecase.stream.kafka.source import Fetch
from forecase.stream.kafka.topics import OUTPUTS
from forecase.stream.state.store import CaseChangedError, LedgerChangedError
from forecase.stream.worker.task import StreamTask, WorkerContext

RETRY_SECONDS = 0.5
JOIN_SECONDS = 60
# A held commit that is refused costs a new claim, so after a refusal none is held for a while.
CAREFUL_SECONDS = 10


class Supervisor:
    def __init__(self, workplace: WorkerContext) -> None:
        self._workplace = workplace
        self._shift: StreamTask | None = None
        self._has_left = False
        self._careful_until = 0.0
        self._was_member_at = time.monotonic()

    def leave(self) -> None:
        """Finish announcing the last batch, and take no other."""
        self._has_left = True
        with suppress(Exception):  # it stays in the outbox, for the next owner to send
            if self._shift is not None:
                self._shift.release()
            self._workplace.servers.wait()

    def take(self, fetch: Fetch | None = None) -> bool:
        """Take one turn, always on the same thread. Returns whether another is wanted at once."""
        try:
            return not self._has_left and self._turn(fetch)
        except (CaseChangedError, LedgerChangedError):
            self._shift, self._careful_until = None, time.monotonic() + CAREFUL_SECONDS
            return True
        except Exception as error:
            self._shift = None
            self._workplace.health.failed(error)
            time.sleep(RETRY_SECONDS)
            return False

    def _turn(self, fetch: Fetch | None) -> bool:
        servers, assignment = self._workplace.servers, self._workplace.servers.source.assignment
        self._workplace.models.refresh()
        if assignment is None:
            self._shift = None
            self._workplace.metrics.stand_down()
            servers.topics.ensure("events")
            if time.monotonic() - self._was_member_at > JOIN_SECONDS:
                raise ForecaseError(
                    f"Kafka has not let this worker into the group {servers.topics.options.process}"
                    ". Check that the account may READ the group, and that only workers use it."
                )
            return False
        self._was_member_at = time.monotonic()
        if self._shift is None or self._shift.assignment != assignment:
            servers.store.check()
            servers.topics.ensure(*OUTPUTS)
            self._shift = StreamTask(self._workplace, assignment)
            # It has sought anew, so this fetch is stale. But an error that keeps coming is news.
            fetch = fetch if fetch and fetch.error else None
        has_more = self._shift.turn(fetch, may_hold=time.monotonic() >= self._careful_until)
        self._workplace.health.recovered()
        return has_more
