"""Graceful shutdown of a long-running command on SIGTERM or Ctrl-C, with a time limit."""

import os
import signal
import threading

from forecase.cli.console import say

# A service that is told to stop is gone within this time, even if a server keeps it waiting.
STOP_SECONDS = 8.0
FORCED_EXIT = 1


def stop_on_signals() -> threading.Event:
    """A flag that SIGTERM and Ctrl-C set. Exiting at any point is safe; finishing is neater."""
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        stop.set()
        warning = "forecase: exiting without a clean stop. Unfinished work is redone at next start."
        # Two timers, as a write to a full pipe would never return.
        for timer in (
            threading.Timer(STOP_SECONDS - 0.2, say, [warning]),
            threading.Timer(STOP_SECONDS, os._exit, [FORCED_EXIT]),
        ):
            timer.daemon = True
            timer.start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    return stop
