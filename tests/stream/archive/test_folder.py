"""The archive's folder, with no server."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pyarrow as pa
import pyarrow.parquet as pq

from forecase.stream.archive.folder import SCHEMA, ArchiveFolder, Bookmark

ROWS, APPENDS = 3_000, 30


def peaks_while_appending(folder):
    peaks = []
    for start in range(0, APPENDS * ROWS, ROWS):
        rows = [{"case_id": f"T-{at // 7}", "offset": at} for at in range(start, start + ROWS)]
        bookmark = Bookmark("events", "id", {0: start + ROWS})
        ArchiveFolder(folder).append(pa.Table.from_pylist(rows, SCHEMA), bookmark)
        peaks.append(pa.default_memory_pool().max_memory())
    return peaks


def test_memory_does_not_grow_with_the_file_that_is_merged_into(tmp_path):
    # Arrow notes one peak for a whole process.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        found = process.submit(peaks_while_appending, tmp_path).result()
    assert found[-1] < 1.5 * found[APPENDS // 4]
    assert pq.read_table(tmp_path)["offset"].to_pylist() == list(range(APPENDS * ROWS))
    assert all(pq.read_metadata(each).num_row_groups < 15 for each in tmp_path.glob("*/*"))
    assert ArchiveFolder(tmp_path).bookmark().offsets == {0: APPENDS * ROWS}
