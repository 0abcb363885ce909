"""Where the program starts. It imports next to nothing, so that Ctrl-C is quiet from the outset."""

import atexit
import os
import signal
import sys
from types import FrameType

INTERRUPTED = 130


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    code: list[int] = []
    atexit.register(_skip_teardown, code)  # before any other, so that it runs last
    from forecase import cli

    try:
        cli.main()
    except SystemExit as ending:
        code += [ending.code] if isinstance(ending.code, int) else []
        raise


def _skip_teardown(code: list[int]) -> None:
    """Taking torch's and numba's modules apart would be a fifth of a short command's time."""
    if code:
        sys.stdout.flush()
        os._exit(*code)


def _interrupt(_: int, frame: FrameType | None) -> None:
    # While they load, numpy and torch turn KeyboardInterrupt into other errors, or swallow it.
    while frame is not None:
        if frame.f_globals.get("__name__") == "importlib._bootstrap":
            os._exit(INTERRUPTED)
        frame = frame.f_back
    # A second Ctrl-C does not wait for the tidying up.
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    raise KeyboardInterrupt


if __name__ == "__main__":
    main()
