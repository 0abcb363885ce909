"""Reads the Parquet folder of `forecase archive`, which may be writing to it meanwhile."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from forecase.errors import ForecaseError
from forecase.logs import limits
from forecase.logs.cells import TEXT, TIME
from forecase.logs.source_table import SourceTable

ARCHIVE_FORMAT = 1
LISTING_ATTEMPTS = 20

EVENT_COLUMNS = {
    "case_id": TEXT,
    "activity": TEXT,
    "timestamp": TIME,
    "resource": TEXT,
    "lifecycle": TEXT,
    "deadline": TIME,
    "end": pa.bool_(),
    "event_id": TEXT,
}
RECORD_KEY = {"partition": pa.int64(), "offset": pa.int64(), "topic_id": TEXT}

_decode_attributes = msgspec.json.Decoder(dict[str, Any] | None).decode


def read_archive(folder: Path, with_attributes: bool) -> SourceTable:
    """Each record once, by partition and offset, which is the order that ties in time keep."""
    optional = {"attributes": TEXT} if with_attributes else {}
    tables = _read_files(folder, pa.schema(EVENT_COLUMNS | RECORD_KEY | optional))
    if not tables:
        raise ForecaseError(
            f"{folder} is a folder with no Parquet files. Name a log file, or a folder that "
            "`forecase archive` has written to."
        )
    records = _deduplicated(pa.concat_tables(tables))

    def locate(row: int) -> str:
        return f"partition {records['partition'][row]}, offset {records['offset'][row]}"

    def unpack(row: int, text: str | None) -> dict[str, Any] | None:
        try:
            return _decode_attributes(text) if text else None
        except (ValueError, RecursionError) as error:
            raise ForecaseError(
                f"{folder}, {locate(row)}: the attributes are not a JSON object ({error}). "
                "Restore the file that holds this record."
            ) from None

    return SourceTable(
        str(folder),
        list(EVENT_COLUMNS),
        records.column,
        locate,
        lambda: [unpack(row, text) for row, text in enumerate(records["attributes"].to_pylist())],
        is_archive=True,
    )


def holds_events(folder: Path) -> bool:
    """A file with no rows only notes how far the topic has been read."""
    return any(map(len, _read_files(folder, pa.schema(RECORD_KEY))))


def _deduplicated(records: pa.Table) -> pa.Table:
    """A copy of a file, as a restored backup leaves, must not double its events."""
    key = list(RECORD_KEY)
    numbered = records.select(key).append_column("row", [np.arange(len(records))])
    distinct = numbered.group_by(key).aggregate([("row", "min")])
    return records.take(distinct.sort_by([(name, "ascending") for name in key])["row_min"])


def _read_files(folder: Path, schema: pa.Schema) -> list[pa.Table]:
    """Read until a listing shows no new file, skipping those that are deleted meanwhile."""
    tables: dict[Path, pa.Table] = {}
    rows = 0
    for attempt in range(1, LISTING_ATTEMPTS + 1):
        unread = [path for path in list_files(folder) if path not in tables]
        vanished = False
        for path in unread:
            try:
                tables[path] = _read_file(path, schema)
            except FileNotFoundError:
                vanished = True
                continue
            rows += len(tables[path])
            limits.check_shape(folder, rows)
        if not unread or (attempt == LISTING_ATTEMPTS and not vanished):
            break
    else:
        raise ForecaseError(
            f"Files in {folder} keep vanishing as they are read. Remove broken links, or try again."
        )
    return list(tables.values())


def list_files(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise ForecaseError(f"Cannot list {error.filename}: {error.strerror}. Allow access.")

    paths = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = filter(_is_visible, folders)
        paths += [Path(parent, name) for name in filter(_is_visible, files)]
    return sorted(path for path in paths if path.suffix == ".parquet")


def check_format(path: Path, schema: pa.Schema) -> None:
    found = int((schema.metadata or {}).get(b"forecase.format", ARCHIVE_FORMAT))
    if found != ARCHIVE_FORMAT:
        raise ForecaseError(f"{path} has format {found}. Upgrade forecase to read it.")


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "_"))


def _read_file(path: Path, schema: pa.Schema) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            limits.check_shape(path, file.metadata.num_rows)
            check_format(path, file.schema_arrow)
            if missing := [name for name in schema.names if name not in file.schema_arrow.names]:
                raise ValueError(f"it lacks {', '.join(missing)}")
            records = file.read(schema.names).select(schema.names).cast(schema)
            if records["partition"].null_count or records["offset"].null_count:
                raise ValueError("a record has no partition or offset")
            return records
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ForecaseError(
            f"{path} cannot be read as part of an archive ({error}). Move it out of the folder, "
            "or name the file itself if it is the log."
        ) from None
