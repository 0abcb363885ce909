"""The supervisor: whatever goes wrong in a worker's task, it starts another."""

import logging
import time
from contextlib import suppress

from forecase.errors import ForecaseError
from forecase.stream.errors import TaskRestartError
from forecase.stream.kafka.source import Fetch
from forecase.stream.kafka.topics import OUTPUTS
from forecase.stream.state.store import CaseConflictError
from forecase.stream.worker.task import StreamTask, WorkerContext

logger = logging.getLogger(__name__)

JOIN_SECONDS = 60
# A deferred checkpoint that is refused costs a restart, so after one none is deferred for a while.
NO_DEFER_SECONDS = 10


class Supervisor:
    """Keeps a `StreamTask` running for the consumer's assignment, on the task thread."""

    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._task: StreamTask | None = None
        self._is_closed = False
        self._defer_from = 0.0
        self._was_member_at = time.monotonic()

    def close(self) -> None:
        """Finish publishing the last batch, and process no other."""
        self._is_closed = True
        with suppress(Exception):  # it stays in the outbox, for the next owner to publish
            if self._task is not None:
                self._context.committer.flush()
            self._context.committer.wait()

    def process(self, fetch: Fetch | None = None) -> bool:
        """Process a fetch, or only timers. Returns whether it should be called again at once."""
        with self._context.health.retrying(Exception):
            try:
                return not self._is_closed and self._process(fetch)
            except CaseConflictError:
                self._note_restart(TaskRestartError("case_conflict"))
            except TaskRestartError as error:
                self._note_restart(error)
            return True
        return False

    def _note_restart(self, error: TaskRestartError) -> None:
        logger.info("Claiming the partitions again, as %s.", error)
        self._context.metrics.task_restarts.labels(error.cause).inc()
        self._defer_from = time.monotonic() + NO_DEFER_SECONDS

    def _process(self, fetch: Fetch | None) -> bool:
        context, assignment = self._context, self._context.source.assignment
        task, self._task = self._task, None  # so that any error drops it
        context.models.refresh()
        if assignment is None:
            context.metrics.clear_assignment()
            context.topics.ensure("events")
            if time.monotonic() - self._was_member_at > JOIN_SECONDS:
                raise ForecaseError(
                    f"Kafka has not let this worker into the group {context.topics.options.process}"
                    ". Check that the account may READ the group, and that only workers use it."
                )
            return False
        self._was_member_at = time.monotonic()
        if task is None or task.assignment != assignment:
            context.store.check()
            context.decoder.check()
            context.topics.ensure(*OUTPUTS)
            task = StreamTask.start(context, assignment)
            # It has sought anew, so this fetch is stale. But an error that keeps coming is news.
            fetch = fetch if fetch and fetch.error else None
        has_more = task.process(fetch, may_defer=time.monotonic() >= self._defer_from)
        self._task = task
        context.health.recovered()
        return has_more
