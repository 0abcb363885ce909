"""The archive's files: Parquet by date, in which each record lies exactly once.

Every file notes the offsets that come after it, and appears by one rename, so events and offsets
cannot disagree after a crash. While the newest file is small, new events are merged into it.
"""

import logging
import shutil
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from forecase.atomic_files import UNFINISHED, replacing, sync
from forecase.errors import ForecaseError
from forecase.events.erased import ErasedCases
from forecase.logs.cells import TIME
from forecase.logs.formats.archive import (
    ARCHIVE_FORMAT,
    EVENT_COLUMNS,
    RECORD_KEY,
    check_format,
    list_files,
)

logger = logging.getLogger(__name__)

FULL_FILE_ROWS = 100_000
# A file is merged this many rows at a time, so that memory does not grow with it.
MERGED_ROWS = 8_192

SCHEMA = pa.schema(EVENT_COLUMNS | {"attributes": pa.string()} | RECORD_KEY | {"record_time": TIME})


class Bookmark(msgspec.Struct, frozen=True):
    """The offsets that come after a file, which it holds in its metadata."""

    topic: str
    topic_id: str
    offsets: dict[int, int]
    last_read: dict[int, tuple[int, int]] = {}  # by which to find the offsets again in a mirror


class ArchiveFolder:
    """The archive's folder, for one writer on one thread."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def remove_drafts(self) -> None:
        for left_by_a_crash in self._folder.glob(f"date=*/{UNFINISHED}*"):
            left_by_a_crash.unlink()

    def bookmark(self) -> Bookmark | None:
        if (newest := self._newest()) is None:
            return None
        content = pa.BufferReader(newest.read_bytes())
        try:
            schema = pq.ParquetFile(content).read().schema
            check_format(newest, schema)
            return msgspec.json.decode(schema.metadata[b"forecase.bookmark"], type=Bookmark)
        except (OSError, ValueError, KeyError, TypeError, msgspec.DecodeError) as error:
            raise ForecaseError(
                f"{newest} is damaged ({error}). Move it away, and its events are read again."
            ) from None

    def append(self, rows: pa.Table, bookmark: Bookmark) -> None:
        today, newest = self._folder / f"date={datetime.now(UTC).date()}", self._newest()
        if newest and newest.parent == today and pq.read_metadata(newest).num_rows < FULL_FILE_ROWS:
            path = newest
        else:
            number = int(newest.stem.removeprefix("events-")) + 1 if newest else 1
            path = today / f"events-{number:08}.parquet"
            today.mkdir(exist_ok=True)
            sync(self._folder)
        metadata = {
            "forecase.format": str(ARCHIVE_FORMAT),
            "forecase.bookmark": msgspec.json.encode(bookmark),
        }
        with (
            replacing(path) as draft,
            pq.ParquetWriter(draft, SCHEMA.with_metadata(metadata), compression="zstd") as writer,
        ):
            if path == newest:
                with pq.ParquetFile(path) as earlier:
                    for batch in earlier.iter_batches(MERGED_ROWS, use_threads=False):
                        writer.write(batch.cast(SCHEMA))
            writer.write(rows)
        pa.default_memory_pool().release_unused()

    def erase(self, erased: ErasedCases) -> int:
        """Rewrite each file that has some of these cases, and return how many rows have gone."""
        removed = 0
        for path in list_files(self._folder):
            try:
                removed += _erase_from(path, erased)
            except (pa.ArrowException, KeyError, OSError) as error:
                if getattr(error, "errno", None):  # the disk's fault, and not the file's
                    raise
                logger.error(
                    "%s is damaged (%s), and may hold erased cases. Delete it.", path, error
                )
        pa.default_memory_pool().release_unused()
        erased.save(self._folder)
        return removed

    def delete_before(self, day: date) -> None:
        old = [each for each in self._folder.glob("date=????-??-??") if each.name < f"date={day}"]
        for each in sorted(old):
            if (newest := self._newest()) and newest.parent == each and (last := self.bookmark()):
                self.append(SCHEMA.empty_table(), last)  # or the topic would be read again
            shutil.rmtree(each)

    def _newest(self) -> Path | None:
        files = self._folder.glob(f"date=*/events-{'[0-9]' * 8}.parquet")
        return max(files, key=lambda path: path.name, default=None)


def _erase_from(path: Path, erased: ErasedCases) -> int:
    """The file keeps its schema and its bookmark, also if no row is left."""
    with pq.ParquetFile(pa.BufferReader(path.read_bytes())) as file:
        case_ids = file.read(["case_id"], use_threads=False)["case_id"]
        if not (found := erased.among(pc.unique(case_ids).drop_null().to_pylist())):
            return 0
        rows = file.read(use_threads=False)
    kept = rows.filter(pc.invert(pc.is_in(case_ids, pa.array(found, case_ids.type))))
    with replacing(path) as draft:
        pq.write_table(kept, draft, MERGED_ROWS, compression="zstd")
    return len(rows) - len(kept)
