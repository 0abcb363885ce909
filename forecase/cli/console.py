"""Console output: data on standard output; progress, logging and messages on standard error."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

PLAIN_PROGRESS_SECONDS = 10


def say(message: str = "") -> None:
    print(message, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def table(rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are text, and the others are figures."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if at < left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


@contextmanager
def progress(doing: str, beside_data: bool = False) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done: a bar at a terminal, and lines elsewhere.

    `beside_data` is for work that prints as it goes: it is silent until it has taken long.
    """
    if sys.stderr.isatty() and not (beside_data and sys.stdout.isatty()):
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            bar.console.show_cursor()  # a sudden exit must not leave it hidden
            task = bar.add_task(doing, total=1)
            yield lambda share: bar.update(task, completed=share)
        return
    said_at = time.monotonic()

    def report(share: float) -> None:
        nonlocal said_at
        if time.monotonic() - said_at >= PLAIN_PROGRESS_SECONDS:
            said_at = time.monotonic()
            say(f"{doing}: {share:.0%}")

    if not beside_data:
        say(f"{doing}...")
    yield report


def set_up_logging() -> None:
    """The client libraries repeat every failed attempt, so they are heard only on request."""
    is_debugging = bool(os.environ.get("FORECASE_DEBUG"))
    logging.basicConfig(
        format="%(asctime)s %(name)s: %(message)s" if is_debugging else "%(asctime)s %(message)s",
        datefmt="%Y-%m-%d %H:%M:%S",
        level=logging.INFO if is_debugging else logging.CRITICAL + 1,
    )
    logging.getLogger("forecase").setLevel(logging.INFO)
