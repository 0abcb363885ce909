"""Reads a file as bytes or text, zipped, gzipped or plain, within the size limits."""

import gzip
import logging
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from forecase.errors import ForecaseError
from forecase.logs import limits

logger = logging.getLogger(__name__)

GZIP_SIGNATURE = b"\x1f\x8b"
ZIP_ENCRYPTED = 1
PROGRESS_SECONDS = 5


def read_chunks(path: Path, large: bool = False) -> Iterator[bytes]:
    """Yield the unpacked content a piece at a time, and stop as soon as it passes a limit.

    A `large` piece is the size of the file, so that plain text comes in one and is never copied.
    """
    with _refusing_damage(path), path.open("rb") as file:
        size_on_disk = path.stat().st_size
        limits.check_size(path, size_on_disk)
        stream: Any = file
        if _is_zip(path):
            package = zipfile.ZipFile(file)
            stream = package.open(_only_member(path, package))
        # Not by the name: browsers unpack downloads and leave them called .gz.
        stream = gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == GZIP_SIGNATURE else stream
        size, reported_at = 0, time.monotonic()
        while chunk := stream.read(max(limits.MIB, size_on_disk if large else 0)):
            size += len(chunk)
            limits.check_size(path, size, size_on_disk)
            yield chunk
            if size_on_disk and time.monotonic() - reported_at > PROGRESS_SECONDS:
                reported_at = time.monotonic()
                logger.info("Reading %r: %.0f%%", path.name, 100 * file.tell() / size_on_disk)


def content_name(path: Path) -> str:
    """The name whose ending shows the format: for a zip file, that of the log inside."""
    if not _is_zip(path):
        return path.name
    with _refusing_damage(path), zipfile.ZipFile(path) as package:
        return _only_member(path, package).filename


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _only_member(path: Path, package: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        each
        for each in package.infolist()
        if not each.is_dir() and not PurePosixPath(each.filename).name.startswith(".")
    ]
    if len(members) != 1:
        raise ForecaseError(f"{path} holds {len(members)} files. Unpack it, and name the log.")
    # `zipfile` would unpack the other methods all at once, past any limit.
    is_usual = members[0].compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if members[0].flag_bits & ZIP_ENCRYPTED or not is_usual:
        raise ForecaseError(f"{path} has a password or a rare compression. Unpack it first.")
    return members[0]


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError, zlib.error, EOFError) as why:
        kind = "zip" if _is_zip(path) else "gzip"
        raise ForecaseError(f"{path} is a damaged {kind} file ({why}). Copy it again.") from None
    except OSError as error:
        raise ForecaseError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_bytes(path: Path) -> bytes:
    return b"".join(read_chunks(path, large=True))


def read_text(path: Path, encoding: str) -> str:
    try:
        return read_bytes(path).decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ForecaseError(
            f"{path}, line {line}: byte {error.object[error.start]:#04x} is not {encoding} text. "
            "Name the file's encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (LookupError, UnicodeError):
        raise unknown_encoding(encoding) from None


def unknown_encoding(name: str) -> ForecaseError:
    return ForecaseError(
        f"--encoding {name!r} is not a known text encoding. Try utf-8, utf-16 or cp1252."
    )
