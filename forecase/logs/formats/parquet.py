"""Reads one Parquet file. Only the columns that are asked for are decoded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.logs import limits
from forecase.logs.files import read_bytes
from forecase.logs.source_table import SourceTable


def read_parquet(path: Path, options: LogOptions) -> SourceTable:
    content = pa.BufferReader(read_bytes(path))
    with _refusing_damage(path):
        metadata = pq.read_metadata(content)
        limits.check_shape(path, metadata.num_rows, metadata.num_columns)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        limits.check_size(path, sum(group.total_byte_size for group in groups))
        # Text stays a dictionary until its size is known: one long value may fill every row.
        leaves = range(metadata.num_columns)
        file = pq.ParquetFile(content, metadata=metadata, read_dictionary=leaves)
        names = file.schema_arrow.names

    def values_at(index: int) -> pa.ChunkedArray:
        with _refusing_damage(path):
            values = file.read([names[index]]).column(0)
            values.validate(full=True)
            if len(values) != metadata.num_rows:
                raise ValueError(f"column {names[index]!r} has lost rows")
            if pa.types.is_dictionary(values.type):
                limits.check_size(path, sum(map(_decoded_size, values.chunks)))
            return values

    return SourceTable(str(path), names, values_at, lambda row: f"row {row + 1}")


def _decoded_size(text: pa.DictionaryArray) -> int:
    return pc.sum(pc.binary_length(text.dictionary).take(text.indices)).as_py() or 0


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ForecaseError(
            f"{path} cannot be read as Parquet ({str(error).strip()}). Export it again."
        ) from None
