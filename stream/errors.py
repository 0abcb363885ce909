"""A server that cannot be reached, or refuses us."""

from collections.abc import Iterator
from contextlib import contextmanager

from forecase.errors import ForecaseError


class OutageError(ForecaseError):
    """A command that starts up ends with this; one that is running waits and tries again."""

    def __init__(self, server: str, message: str) -> None:
        super().__init__(message)
        self.server = server


@contextmanager
def reaching(server: str, where: str, *errors: type[BaseException]) -> Iterator[None]:
    """Name the server in its client's errors. `where` must hold no secret."""
    try:
        yield
    except errors as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise OutageError(
            server,
            f"{server} at {where} cannot be used ({cause}). Check that it is running, and its "
            f"address, TLS and sign-in: --{server.lower()}.",
        ) from None
