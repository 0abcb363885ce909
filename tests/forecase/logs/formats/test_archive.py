from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.logs import read_log
from forecase.logs.formats import archive

NINE = datetime(2026, 3, 2, 9, tzinfo=UTC)


def record(partition: int, offset: int, **changes: object) -> dict[str, object]:
    return {
        **dict.fromkeys(["resource", "lifecycle", "deadline", "end", "event_id", "attributes"]),
        "case_id": "k",
        "activity": f"{partition}:{offset}",
        "timestamp": NINE,
        "topic_id": "t",
        "partition": partition,
        "offset": offset,
        "record_time": NINE,
        **changes,
    }


def write(path: Path, *records: dict[str, object]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(list(records)), path)
    return path


def activities(folder: Path) -> list[str]:
    return read_log(folder).table["activity"].tolist()


def test_each_record_is_read_once_and_ties_go_by_partition_and_offset(tmp_path: Path) -> None:
    write(tmp_path / "date=2026-03-02/a.parquet", record(1, 0), record(0, 10), record(0, 2))
    write(tmp_path / "date=2026-03-02/merged.parquet", record(0, 2), record(0, 1))
    earlier = record(1, 0, topic_id="u", activity="new topic", timestamp=NINE.replace(hour=8))
    write(tmp_path / "date=2026-03-03/a.parquet", earlier)
    for hidden in (".unfinished.parquet", "_unfinished.parquet", "_temporary/a.parquet", "a.tmp"):
        write(tmp_path / hidden, record(9, 9))
    assert activities(tmp_path) == ["new topic", "0:1", "0:2", "0:10", "1:0"]


def test_events_are_trimmed_and_otherwise_as_they_were_sent_whatever_the_options(
    tmp_path: Path,
) -> None:
    attributes = '{"priority": " high", "n": 1.5, "resource": {"a": null}, "gone": null}'
    sent = record(0, 0, case_id=" k", end=True, deadline=NINE, resource="R", attributes=attributes)
    write(tmp_path / "a.parquet", sent, record(0, 1))
    log = read_log(tmp_path, LogOptions(case="Ticket", timezone="Asia/Tokyo"), attributes=None)
    unpacked = {"priority": "high", "n": "1.5", "resource": '{"a":null}'}
    assert list(log.events()) == [
        Event("k", "0:0", 1772442000, "R", "", 1772442000, True, "", unpacked),
        Event("k", "0:1", 1772442000),
    ]
    assert list(read_log(tmp_path, attributes=["n", "offset"]).attributes) == ["n"]


@pytest.mark.parametrize(
    ("look", "seen"), [(activities, ["0:0", "0:1"]), (archive.holds_events, True)]
)
def test_a_file_may_be_deleted_during_reading(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, look: Callable[[Path], object], seen: object
) -> None:
    small = [write(tmp_path / f"{offset}.parquet", record(0, offset)) for offset in range(2)]
    list_files = archive.list_files

    def list_then_merge(folder: Path) -> list[Path]:
        listed = list_files(folder)
        if small[1].exists():
            write(tmp_path / "merged.parquet", record(0, 0), record(0, 1))
            small[1].unlink()
        return listed

    monkeypatch.setattr(archive, "list_files", list_then_merge)
    assert look(tmp_path) == seen


def test_folders_that_are_not_archives(tmp_path: Path) -> None:
    with pytest.raises(ForecaseError, match="no Parquet files"):
        read_log(tmp_path)
    (tmp_path / "link.parquet").symlink_to(tmp_path / "nowhere")
    with pytest.raises(ForecaseError, match="keep vanishing"):
        read_log(tmp_path)
    write(tmp_path / "other.parquet", {"case_id": "k"})
    with pytest.raises(ForecaseError, match=r"other\.parquet .* lacks activity"):
        read_log(tmp_path)
