"""Finds free ports on the loopback interface."""

import random
import socket

from .errors import ServerError

HOST = "127.0.0.1"

# Below the range that the system gives to outgoing connections, one of which could otherwise take
# a stopped server's port before it starts again.
CANDIDATES = range(20_000, 32_768)
_handed_out: set[int] = set()


def free_port() -> int:
    """Return a port that nothing holds now, and that this process has not been given before."""
    # The system's generator, because test runs that seed `random` would all pick the same ports.
    for port in random.SystemRandom().sample(CANDIDATES, 200):
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port
    raise ServerError(f"Found no free port on {HOST}.")


def is_free(port: int) -> bool:
    # macOS lets one address be bound beside a listener on all of them, so try both.
    for address in (HOST, ""):
        with socket.socket() as probe:
            # As the servers do, so that a closed connection in TIME_WAIT does not count.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((address, port))
            except OSError:
                return False
    return True
