from collections.abc import Callable, Collection
from pathlib import Path

import pytest

from forecase.config.settings import LogOptions
from forecase.logs import EventLog, read_log


@pytest.fixture(scope="session")
def read(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., EventLog]:
    """Write a file and read it as a log. It lasts the session, so that fuzzing can use it."""
    folder = tmp_path_factory.mktemp("logs")

    def write_and_read(
        content: str | bytes,
        name: str = "log.csv",
        attributes: Collection[str] | None = (),
        **options: str,
    ) -> EventLog:
        path: Path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(path, LogOptions(**options), attributes)

    return write_and_read
