"""The archive's folder, with no server."""

import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pyarrow as pa
import pyarrow.parquet as pq

from forecase.events.erased import ErasedCases
from forecase.logs import read_log
from forecase.stream.archive.folder import SCHEMA, ArchiveFolder, Bookmark
from tests.support.sources import ROOT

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


def test_erasure_rewrites_a_released_archive_and_keeps_all_else(tmp_path, caplog):
    folder = shutil.copytree(ROOT / "tests/formats/0.1.0/archive", tmp_path / "archive")
    archive, before = ArchiveFolder(folder), pq.read_table(folder)
    bookmark, (newest, *_) = archive.bookmark(), folder.glob("*/*.parquet")
    case_id, rows = before["case_id"][0].as_py(), before.to_pylist()
    kept = [each for each in rows if each["case_id"] != case_id]
    (damaged := newest.with_name("events-0.parquet")).write_text("cut short")

    assert archive.erase(erased := ErasedCases.of([f" {case_id} "])) == len(rows) - len(kept) > 0
    assert f"{damaged} is damaged" in caplog.text
    damaged.unlink()
    assert (pq.read_table(folder).to_pylist(), archive.bookmark()) == (kept, bookmark)
    assert (ErasedCases.load(folder), len(read_log(folder).table)) == (erased, len(kept))
    archive.erase(ErasedCases.of(each["case_id"] for each in rows))
    assert (pq.read_table(folder).num_rows, archive.bookmark()) == (0, bookmark)
