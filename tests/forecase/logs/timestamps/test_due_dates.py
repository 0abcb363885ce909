"""A due date lasts through its day, in every format. A midnight that is written stays midnight."""

import io
import json
from datetime import date, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import pytest

from forecase.config.settings import LogOptions, SourceOptions
from forecase.events.decoder import EventDecoder
from forecase.events.event import LATEST, UnusableMessageError
from forecase.logs import read_log

TOKYO = "Asia/Tokyo"
MIDNIGHT = datetime.fromisoformat("2026-03-16T00:00+09:00").timestamp()
END_OF_DAY = datetime.fromisoformat("2026-03-17T00:00+09:00").timestamp()


def frame_of(deadlines):
    return pd.DataFrame({"case": "k", "activity": "a", "time": 1773000000, "deadline": deadlines})


def in_a_log(*deadlines, timezone=TOKYO, **options):
    log = read_log(frame_of(deadlines), LogOptions(timezone=timezone, **options))
    return [event.deadline for event in log.events()]


def in_messages(deadline, timezone=TOKYO):
    """As a plain message, and through --field."""
    sent = {"case_id": "k", "activity": "a", "timestamp": "2026-03-02T09:00:00Z"}
    message = json.dumps(sent | {"deadline": deadline, "due": {"on": deadline}}).encode()
    shapes = (SourceOptions(), SourceOptions(("deadline=due.on",)))
    return {EventDecoder(each, ZoneInfo(timezone)).decode(message).deadline for each in shapes}


@pytest.mark.parametrize(
    ("day", "midnight"),
    [
        ("2026-03-16", "2026-03-16 00:00"),
        ("2026-03-16", "2026-03-16T00:00:00+09:00"),
        ("16/03/2026", "16/03/2026 00:00"),
        ("March 16th, 2026", "March 16th, 2026 at 12:00 am"),
        ("20260316", "20260316000000"),
        (date(2026, 3, 16), datetime(2026, 3, 16)),
    ],
)
def test_text_and_objects(day, midnight):
    assert in_a_log(day) == [END_OF_DAY]
    assert in_a_log(midnight) == [MIDNIGHT]
    assert in_a_log(day, None, midnight) == [END_OF_DAY, None, MIDNIGHT]


@pytest.mark.parametrize(
    ("time_format", "written", "expected"),
    [
        ("%d.%m.%Y", "16.03.2026", END_OF_DAY),
        ("%d.%m.%Y%z", "16.03.2026+0900", END_OF_DAY),
        ("%d.%m.%Y %H:%M", "16.03.2026", END_OF_DAY),
        ("%d.%m.%Y %H:%M", "2026-03-16", END_OF_DAY),
        ("%d.%m.%Y %H:%M", "16.03.2026 00:00", MIDNIGHT),
        ("excel", "46097", END_OF_DAY),
        ("excel", "46097.5", MIDNIGHT + 43_200),
    ],
)
def test_a_given_format(time_format, written, expected):
    frame = frame_of([written]).assign(time="2026-03-02 09:00")
    (event,) = read_log(frame, LogOptions(timezone=TOKYO, time_format=time_format)).events()
    assert event.deadline == expected


@pytest.mark.parametrize(
    ("due", "expected"), [(date(2026, 3, 16), END_OF_DAY), (datetime(2026, 3, 16), MIDNIGHT)]
)
def test_parquet(read, due, expected):
    (event,) = read(frame_of([due]).to_parquet(), "log.parquet", timezone=TOKYO).events()
    assert event.deadline == expected


@pytest.mark.parametrize(
    ("others", "expected"), [(date(2026, 4, 1), END_OF_DAY), (datetime(2026, 4, 1, 9), MIDNIGHT)]
)
def test_an_excel_cell_goes_by_its_column(read, others, expected):
    book = openpyxl.Workbook()
    book.active.append(["case", "activity", "time", "deadline"])
    for due in (date(2026, 3, 16), others, others, datetime(2026, 4, 2, 9)):
        book.active.append(["k", "a", datetime(2026, 3, 2, 9), due])
    book.save(content := io.BytesIO())
    assert next(read(content.getvalue(), "log.xlsx", timezone=TOKYO).events()).deadline == expected


def test_messages():
    assert in_messages("2026-03-16") == {END_OF_DAY}
    assert in_messages("2026-03-16T00:00:00") == {MIDNIGHT}
    with pytest.raises(UnusableMessageError, match="deadline"):
        in_messages("2026-02-30")


@pytest.mark.parametrize(
    ("day", "zone", "end"),
    [
        ("2026-03-29", "Europe/Berlin", "2026-03-30T00:00+02:00"),  # a day of 23 hours
        ("2026-09-05", "America/Santiago", "2026-09-06T01:00-03:00"),  # midnight is skipped
        ("2026-10-31", "America/Havana", "2026-11-01T00:00-04:00"),  # midnight comes twice
    ],
)
def test_a_day_ends_when_the_next_begins_on_the_zones_clocks(day, zone, end):
    expected = datetime.fromisoformat(end).timestamp()
    assert {*in_a_log(day, timezone=zone), *in_messages(day, zone)} == {expected}


def test_the_last_date_of_all():
    assert {*in_a_log("9999-12-31"), *in_messages("9999-12-31")} == {LATEST}
