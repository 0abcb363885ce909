import errno
import fcntl
import os
import sys
from pathlib import Path

import pytest

from forecase.atomic_files import replacing
from tests.support.commands import refusal


def test_a_file_is_replaced_under_the_rules_of_windows(tmp_path, monkeypatch):
    """Imitated: a folder cannot be opened, and a read-only descriptor cannot be flushed."""
    real_open, flushed = os.open, []

    def open_file(path, flags):
        if Path(path).is_dir():
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, flags)

    def fsync(descriptor):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        flushed.append(descriptor)

    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(os, "open", open_file)
        windows.setattr(os, "fsync", fsync)
        with replacing(tmp_path / "card.json") as draft:
            draft.write_text("new")
    assert ((tmp_path / "card.json").read_text(), len(flushed)) == ("new", 1)


@pytest.fixture
def full_disk(registry, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.usefixtures("full_disk")
def test_a_failed_registry_write_names_its_path(registry):
    version, pointer = registry.current(), registry.folder / "current.json"
    pointer.unlink()
    line = refusal("models", "use", version, "--registry", registry.folder)
    assert f"{pointer}: No space left on device" in line
