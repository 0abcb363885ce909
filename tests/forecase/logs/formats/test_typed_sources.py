"""Excel, Parquet and DataFrames, whose values have types."""

import io
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone

import openpyxl
import pandas as pd
import pytest

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.logs import EventLog, read_log

Read = Callable[..., EventLog]

HEADER = ["Case ID", "Activity", "Timestamp", "End"]
NINE = datetime(2026, 3, 2, 9)


def workbook(**sheets: list[list[object]]) -> bytes:
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_excel(read: Read) -> None:
    rows = [["Report"], [], HEADER, [17, " Open ", NINE], [], ["007", 2, date(2026, 3, 3), True]]
    content = workbook(Notes=[["About", "this", "export"]], Events=rows)
    assert list(read(content, "log.xlsx", timezone="+01:00").events()) == [
        Event("17", "Open", 1772438400),
        Event("007", "2", 1772492400, end=True),
    ]


def test_excel_names_the_sheet_and_row(read: Read) -> None:
    with pytest.raises(ForecaseError, match="sheet 'Events', row 4: 'soon'"):
        read(workbook(Events=[[], HEADER, [1, "a", NINE], [1, "b", "soon"]]), "log.xlsx")


def test_a_second_sheet_of_events_is_warned_of(
    read: Read, caplog: pytest.LogCaptureFixture
) -> None:
    content = workbook(March=[HEADER, [1, "a", NINE]], April=[HEADER, [2, "a", NINE]])
    assert read(content, "log.xlsx").table["case_id"].tolist() == ["1"]
    assert "Only 'March' is read" in caplog.text


@pytest.mark.parametrize(("name", "message"), [("log.xlsx", "Excel"), ("log.parquet", "Parquet")])
def test_a_file_of_another_kind(read: Read, name: str, message: str) -> None:
    with pytest.raises(ForecaseError, match=f"cannot be read as .*{message}"):
        read("case,activity,time\n", name)


TIMES = {
    "naive": pd.to_datetime(["2026-03-02 10:00"] * 2).as_unit("ns"),
    "zoned": pd.to_datetime(["2026-03-02 18:00"] * 2).tz_localize("Asia/Tokyo"),
    "categories": pd.Categorical(pd.to_datetime(["2026-03-02 09:00Z"] * 2)),
    "text": ["2026-03-02 10:00", "2026-03-02T09:00Z"],
    "integers": [1772442000000] * 2,
    "floats": [1772442000.0] * 2,
}


@pytest.mark.parametrize("kind", TIMES)
def test_a_frame_and_its_parquet_file(read: Read, kind: str) -> None:
    frame = pd.DataFrame(
        {
            "case:concept:name": [12345678901.0, 7.0],
            "concept:name": pd.Categorical(["b", "a"]),
            "time:timestamp": TIMES[kind],
            "org:resource": pd.array([None, 5], "Int64"),
            "deadline": [date(2026, 3, 3), None],
            "end": [False, True],
            "cost": [float("nan"), 2.5],
            "tags": [None, ["x"]],
        },
        index=[9, 9],
    )
    expected = [
        Event("12345678901", "b", 1772442000, deadline=1772578800),
        Event("7", "a", 1772442000, "5", end=True, attributes={"cost": "2.5", "tags": '["x"]'}),
    ]
    before = frame.copy()
    assert list(read_log(frame, LogOptions(timezone="Europe/Madrid"), None).events()) == expected
    assert frame.equals(before)
    log = read(frame.to_parquet(index=False), "log.parquet", None, timezone="Europe/Madrid")
    assert list(log.events()) == expected


def test_objects_keep_their_own_zones_and_types() -> None:
    moments = [NINE, NINE.replace(tzinfo=timezone(timedelta(hours=-1)))]
    frame = pd.DataFrame({"case": ["007", 7], "activity": "a", "time": moments})
    assert list(read_log(frame, LogOptions(timezone="+01:00")).events()) == [
        Event("007", "a", 1772438400),
        Event("7", "a", 1772445600),
    ]


def test_a_missing_time_is_named_by_its_row(read: Read) -> None:
    frame = pd.DataFrame({"case": "k", "activity": "a", "time": [NINE, None]}, index=[5, 8])
    with pytest.raises(ForecaseError, match="DataFrame, index 8: an empty value"):
        read_log(frame)
    with pytest.raises(ForecaseError, match="row 2: an empty value"):
        read(frame.to_parquet(), "log.parquet")
