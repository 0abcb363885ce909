from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import decode_event, encode_event
from forecase.logs import EventLog, read_log


def log_of(*written: str, **options: str) -> EventLog:
    order = [str(index) for index in range(len(written))]
    frame = pd.DataFrame({"case": order, "activity": "a", "time": written})
    return read_log(frame, LogOptions(**options))


def times(*written: str, **options: str) -> list[str]:
    """The times in UTC, in the order in which they were written."""
    table = log_of(*written, **options).table.sort_values("case_id")
    return [str(moment.tz_localize(None)) for moment in table["timestamp"]]


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-14T15:04:00Z",
        "2026-03-14T16:04:00.000+01:00",
        "2026-03-14 10:04:00-05",
        "2026-03-14 20:34:00 +0530",
        "2026-03-14T16:04+01:00[Europe/Madrid]",
        "2026-03-14 15:04:00.0000001",
        "2026-03-14 15:04:00,000 UTC",
        "2026/03/14 15:04:00.000",
        "14.3.26 15:04",
        "14/03/2026 15:04",
        "3/14/2026 3:04 PM",
        "3/14/2026, 3:04:00\u202fp.m.",
        "14-MAR-26 03.04.00.000000 PM",
        "March 14th, 2026 at 3:04pm",
        "Sat, 14 Mar 2026 15:04:00 GMT",
        "20260314T150400Z",
        "20260314150400",
        "202603141504",
        "1773500640",
        "1773500640.0",
        "1773500640000",
        "1773500640000000",
        "1773500640000000000",
    ],
)
def test_notations(written: str) -> None:
    assert times(written) == ["2026-03-14 15:04:00"]


def test_only_times_with_no_offset_take_the_zone() -> None:
    written = ("2026-01-10 12:00", "2026-07-10 12:00", "2026-07-10T12:00+05:00", "2026-07-10")
    assert times(*written, timezone="Europe/Madrid") == [
        "2026-01-10 11:00:00",
        "2026-07-10 10:00:00",
        "2026-07-10 07:00:00",
        "2026-07-09 22:00:00",
    ]
    assert times("2026-01-10 12:00", timezone="-03:30") == ["2026-01-10 15:30:00"]
    assert times("1773500640", timezone="Asia/Tokyo") == ["2026-03-14 15:04:00"]


def test_a_repeated_hour_is_its_first_with_a_warning(caplog: pytest.LogCaptureFixture) -> None:
    assert times("2026-10-25 02:30", timezone="Europe/Madrid") == ["2026-10-25 00:30:00"]
    assert "happened twice" in caplog.text


def test_the_whole_column_settles_day_or_month_first() -> None:
    assert times("03/04/2026", "13/04/2026")[0] == "2026-04-03 00:00:00"
    assert times("03/04/2026", "04/13/2026")[0] == "2026-03-04 00:00:00"
    assert times("04/04/2026") == ["2026-04-04 00:00:00"]


@pytest.mark.parametrize(
    ("written", "time_format", "expected"),
    [
        ("03/04/2026 09:00", "%d/%m/%Y %H:%M", "2026-04-03 07:00:00"),
        ("03/04/2026 09:00", "%m/%d/%Y %H:%M", "2026-03-04 08:00:00"),
        ("03/04/2026", "%d/%m/%Y %H:%M", "2026-04-02 22:00:00"),
        ("2026-04-03T09:00:00", "%d/%m/%Y %H:%M", "2026-04-03 07:00:00"),
        ("03/04/2026 09:00 +0500", "%d/%m/%Y %H:%M %z", "2026-04-03 04:00:00"),
        ("2026-04-03T09:00Z", "%Y-%m-%dT%H:%MZ", "2026-04-03 09:00:00"),
        ("46115.375", "excel", "2026-04-03 07:00:00"),
        ("86400000", "epoch-ms", "1970-01-02 00:00:00"),
    ],
)
def test_a_given_format(written: str, time_format: str, expected: str) -> None:
    assert times(written, time_format=time_format, timezone="Europe/Madrid") == [expected]


@pytest.mark.parametrize(
    ("written", "options", "message"),
    [
        (["03/04/2026", "05/04/2026"], {}, "index 0: .* day first or month first.*--time-format"),
        (["03/04/2026", "31/31/2026"], {}, "day first or month first"),
        (["13/04/2026", "14/04/2026", "04/15/2026"], {}, "index 2: '04/15/2026' .* not a time"),
        (["13/04/2026", "04/15/2026"], {}, "index 1: '04/15/2026' .* not a time"),
        (["26-03-02", "26-03-20"], {}, "year first or last.*--time-format"),
        (["2026-02-28", "2026-02-30"], {}, "index 1: '2026-02-30' .* not a time"),
        (["2026-03-02 25:00"], {}, "not a time"),
        (["2026-03-02 09:00 CET"], {}, "not a time"),
        (["1.77244E+09"], {}, "not a time"),
        (["46115.375"], {}, "--time-format excel"),
        (["091500"], {}, "too small a number"),
        (["1773500640000", "1773500640", "1773500641000"], {}, "index 1: .* not in the unit"),
        (["now"], {"time_format": "%d/%m/%Y"}, "not a time in the format '%d/%m/%Y'"),
        (["2026-03-02"], {"time_format": "dd/MM/yyyy"}, "--time-format .* cannot be used"),
        (["2026-03-02"], {"time_format": "%Y %Q"}, "--time-format .* cannot be used"),
        (["2026-03-02"], {"timezone": "Europe"}, "--timezone 'Europe' is not a known zone"),
        (["2026-03-29 02:30"], {"timezone": "Europe/Madrid"}, "never happened in Europe/Madrid"),
    ],
)
def test_refusals(written: list[str], options: dict[str, str], message: str) -> None:
    with pytest.raises(ForecaseError, match=message):
        times(*written, **options)


def test_an_impossible_date_is_named_before_any_question_of_order(
    read: Callable[..., EventLog],
) -> None:
    with pytest.raises(ForecaseError, match="line 3: '31/02/2026'"):
        read("case,activity,time\nk,a,13/02/2026\nk,a,31/02/2026\n")


@pytest.mark.parametrize("written", ["0001-01-01 00:00", "9999-12-31 23:59:59"])
def test_the_ends_of_the_calendar_fit_in_a_message(written: str) -> None:
    (event,) = log_of(written, timezone="America/Lima").events()
    assert decode_event(encode_event(event)) == event


offsets = st.integers(-14 * 4, 14 * 4).map(lambda steps: timezone(steps * timedelta(minutes=15)))
moments = st.datetimes(datetime(1900, 1, 1), datetime(2099, 1, 1), timezones=offsets)
formats = st.sampled_from(
    [
        "%Y-%m-%dT%H:%M:%S.%f%z",
        "%d.%m.%Y %H:%M:%S,%f %z",
        "%m/%d/%Y %I:%M:%S.%f %p %z",
        "%a, %d %b %Y %H:%M:%S.%f GMT%z",
        "%Y%m%dT%H%M%S.%f%z",
    ]
)


@settings(max_examples=100)
@given(st.lists(moments, max_size=4), formats)
def test_what_strftime_wrote_is_read_back(written: list[datetime], time_format: str) -> None:
    written = [*written, datetime(2026, 3, 14, tzinfo=UTC)]
    expected = [str(moment.astimezone(UTC).replace(tzinfo=None)) for moment in written]
    assert times(*(moment.strftime(time_format) for moment in written)) == expected


pieces = [*"0129-/.:,+ TZé٣", "2026", "12", "31", "9999", "mar", "pm", "2026-03-02", "9" * 400]
noise = st.lists(st.sampled_from(pieces), max_size=10).map("".join)


@settings(max_examples=250)
@given(
    st.lists(noise, min_size=1, max_size=3),
    st.sampled_from(["", "", "excel", "epoch-s", "%Y", "%d/%m/%Y %H", "%Y%Y", "%Y(%z"]),
    st.sampled_from(["UTC", "Pacific/Apia"]),
)
def test_any_text_is_a_time_or_is_refused(written: list[str], time_format: str, zone: str) -> None:
    with suppress(ForecaseError):
        events = list(log_of(*written, time_format=time_format, timezone=zone).events())
        assert len([encode_event(event) for event in events]) == len(written)
