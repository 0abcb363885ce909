"""Reads a file as bytes or text, gzipped or not, within the size limits."""

import gzip
import logging
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from forecase.errors import ForecaseError
from forecase.logs import limits

logger = logging.getLogger(__name__)

GZIP_SIGNATURE = b"\x1f\x8b"
PROGRESS_SECONDS = 5


def read_chunks(path: Path, large: bool = False) -> Iterator[bytes]:
    """Yield the unpacked content a piece at a time, and stop as soon as it passes a limit.

    A `large` piece is the size of the file, so that plain text comes in one and is never copied.
    """
    try:
        with path.open("rb") as file:
            size_on_disk = path.stat().st_size
            limits.check_size(path, size_on_disk)
            # Not by the name: browsers unpack downloads and leave them called .gz.
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP_SIGNATURE else file
            size, reported_at = 0, time.monotonic()
            while chunk := stream.read(max(limits.MIB, size_on_disk if large else 0)):
                size += len(chunk)
                limits.check_size(path, size, size_on_disk)
                yield chunk
                if size_on_disk and time.monotonic() - reported_at > PROGRESS_SECONDS:
                    reported_at = time.monotonic()
                    logger.info("Reading %r: %.0f%%", path.name, 100 * file.tell() / size_on_disk)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ForecaseError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None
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
