"""Atomic file writes: a reader, or a crash, meets either the old content or all of the new."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

UNFINISHED = ".unfinished-"


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Put the path in any `OSError`. That of a failed write, as on a full disk, has none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk."""
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    if path.is_dir() and sys.platform == "win32":
        return
    with naming_errors(path):
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which then takes the place of `path`."""
    draft = path.with_name(UNFINISHED + secrets.token_hex(8))
    try:
        with naming_errors(path):
            yield draft
            sync(draft)
            draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)
