"""This user's cache of downloaded programs."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "forecase"


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Tests run in several processes, and neither apt nor Maven can run twice at once."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, fetch: Callable[[Path], Path]) -> Path:
    """A folder that is whole or absent. `fetch` makes it within the scratch folder it is given."""
    folder = cache_folder() / name
    with locked(name):
        if not folder.is_dir():
            with TemporaryDirectory(dir=folder.parent, prefix="fetching-") as scratch:
                fetch(Path(scratch)).rename(folder)
    return folder
