"""What interrupts a service: a server's outage, or a reason to restart a worker's task."""

from collections.abc import Iterator
from contextlib import contextmanager

from forecase.errors import ForecaseError

TIMEOUT_SECONDS = 4  # after which a server that does not answer counts as away

# The names are the values of a metric's label, which docs/metrics.md lists.
RESTART_CAUSES = {
    "fenced": "another worker has claimed one of them",
    "state_lost": "Redis has lost commits",
    "metadata_conflict": "another worker has made a first start, or begun or ended a rebuild",
    "erasure": "a case has been erased",
    "case_conflict": "another writer has changed a case of a pending checkpoint",
    "topic_replaced": "the events topic has a new id",
    "offset_out_of_range": "Kafka does not hold the next offset",
    "rebalance": "the consumer group is rebalancing",
    "consumer_timeout": "the consumer's thread did not answer in time",
}


class TaskRestartError(Exception):
    """The worker must claim its partitions again, and go on from the stored offsets."""

    def __init__(self, cause: str) -> None:
        super().__init__(RESTART_CAUSES[cause])
        self.cause = cause


class OutageError(ForecaseError):
    """A server is away or refuses us. It ends a start-up; a running service tries again."""

    def __init__(self, server: str, message: str) -> None:
        super().__init__(message)
        self.server = server


@contextmanager
def reaching(server: str, where: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a client's errors into `OutageError`. `where` must hold no secret."""
    try:
        yield
    except errors as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise OutageError(
            server,
            f"{server} at {where} cannot be used ({cause}). Check that it is running, and its "
            f"address, TLS and sign-in: --{server.lower()}.",
        ) from None
