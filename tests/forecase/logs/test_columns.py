from collections.abc import Callable

import pandas as pd
import pytest

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.logs import EventLog, event_log, read_log

Read = Callable[..., EventLog]


@pytest.mark.parametrize(
    "header",
    [
        "case:concept:name,concept:name,time:timestamp,org:resource",
        "CASE_concept_name,activity_id,timestamp,resource_id",
        "Case ID,Activity,Complete Timestamp,Resource",
        "_CASE_KEY,ACTIVITY_EN,EVENTTIME,USER_NAME",
        "CASEID,ACTIVITY,TIMESTAMP,RESOURCE",
    ],
)
def test_usual_names(read: Read, header: str) -> None:
    log = read(f"{header}\nk,Open,1772442000,Ann\n")
    assert list(log.events()) == [Event("k", "Open", 1772442000, "Ann")]
    assert list(log.columns.values()) == header.split(",")


def test_xes_names_win_and_options_win_over_them(read: Read) -> None:
    text = "Case ID,case:concept:name,Activity,concept:name,timestamp\na,b,c,d,1772442000\n"
    assert list(read(text).events()) == [Event("b", "d", 1772442000)]
    assert list(read(text, case="case id").events()) == [Event("a", "d", 1772442000)]


@pytest.mark.parametrize(
    "times",
    ["Start Timestamp,Complete Timestamp", "Start Date,End Date", "start,complete", "Start,End"],
)
def test_a_row_with_a_start_and_an_end_is_one_event_at_its_end(read: Read, times: str) -> None:
    log = read(f"case,activity,{times}\nk,a,2026-03-02 08:00,2026-03-02 09:00\n")
    assert list(log.events()) == [Event("k", "a", 1772442000)]


def test_a_date_and_a_clock_in_two_columns_are_joined(read: Read) -> None:
    log = read("case,activity,Date,Time\nk,a,2026-03-02,09:00\n")
    assert list(log.events()) == [Event("k", "a", 1772442000)]


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("Ticket,Step,time", {}, "'Ticket', 'Step', 'time'. Pass --case COLUMN --activity COLUMN"),
        ("Ticket,activity,time", {"case": "Tiket"}, "--case names. Did you mean 'Ticket'"),
        ("case,activity,time", {"end_column": "done"}, "no column 'done', which --end-column"),
        ("case,activity,time", {"end_column": "activity"}, "--activity COLUMN"),
    ],
)
def test_missing_columns(read: Read, header: str, options: dict[str, str], message: str) -> None:
    with pytest.raises(ForecaseError, match=message):
        read(f"Report\n{header}\nk,a,2026-03-02\n", **options)


def test_two_columns_of_one_name(read: Read) -> None:
    with pytest.raises(ForecaseError, match="several columns called 'time'"):
        read("case,activity,time,time\nk,a,2026-03-02,2026-03-03\n")


FULL = """case_id,activity,timestamp,resource,lifecycle,deadline,end,event_id,priority,case:deadline
k,Close,2026-03-02T10:00:00.25Z,,complete,,TRUE,e2,,2026-03-04
k,Open,2026-03-02T09:00:00Z,Ann,start,2026-03-03T09:00:00Z,false,e1,high,
"""


def test_every_field(read: Read, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(event_log, "EVENTS_PER_CHUNK", 1)
    log = read(FULL, attributes=["priority", "unknown"])
    assert list(log.events()) == [
        Event(
            "k", "Open", 1772442000, "Ann", "start", 1772528400, False, "e1", {"priority": "high"}
        ),
        Event("k", "Close", 1772445600.25, "", "complete", None, True, "e2", None),
    ]
    assert log.attributes.to_dict("list") == {"priority": ["high", ""]}
    assert log.table.dtypes.astype(str).to_dict() == {
        **dict.fromkeys(["case_id", "activity", "resource", "lifecycle", "event_id"], "str"),
        **dict.fromkeys(["timestamp", "deadline"], "datetime64[us, UTC]"),
        "end": "bool",
    }
    assert log.summary() == {
        "cases": 1,
        "events": 2,
        "activities": 2,
        "activity_counts": {"Open": 1, "Close": 1},
        "first": "2026-03-02T09:00:00Z",
        "last": "2026-03-02T10:00:00Z",
        "columns": {name: name for name in log.table},
    }


def test_attributes_are_opt_in(read: Read) -> None:
    assert read(FULL).attributes.shape == (2, 0)
    assert list(read(FULL, attributes=None).attributes) == ["priority", "case:deadline"]


def test_a_case_deadline_is_taken_only_when_named(read: Read) -> None:
    text = FULL.replace(",deadline,", ",other,")
    assert [e.deadline for e in read(text).events()] == [None, None]
    named = read(text, deadline_column="case:deadline")
    assert [e.deadline for e in named.events()] == [None, 1772668800]


def test_a_bad_deadline_is_refused_unless_the_column_is_declined(read: Read) -> None:
    text = FULL.replace("2026-03-03T09:00:00Z", "14d")
    with pytest.raises(ForecaseError, match=r"line 3: '14d' in column 'deadline'"):
        read(text)
    assert "deadline" not in read(text, deadline_column="").columns


def test_end_is_read_only_if_it_holds_true_and_false(read: Read) -> None:
    text = "case,activity,time,end\nk,a,2026-03-02,{}\nk,b,2026-03-03,1\n"
    assert read(text.format("0")).table["end"].tolist() == [False, False]
    assert read(text.format("0"), end_column="end").table["end"].tolist() == [False, True]
    with pytest.raises(ForecaseError, match=r"line 2: 'later' .* neither true nor false"):
        read(text.format("later"), end_column="end")


def test_ties_keep_the_order_of_the_file_and_identical_rows_stay(read: Read) -> None:
    rows = [f"k,{step // 2},2026-03-0{2 - step // 50}\n" for step in range(100)]
    log = read("case,activity,time\n" + "".join(rows) + "k,50,2026-03-03\n")
    steps = [*range(50, 100), *range(50), 100]
    assert log.table["activity"].tolist() == [str(step // 2) for step in steps]


@pytest.mark.parametrize(
    ("remembered", "named", "taken"),
    [
        ("Due By", None, "due_by"),
        ("gone", None, "deadline"),
        ("due_by", "deadline", "deadline"),
        ("due_by", "", None),
    ],
)
def test_a_remembered_deadline_column_yields_only_to_a_named_one(remembered, named, taken):
    times = dict.fromkeys(["time", "deadline", "due_by"], "2026-03-02 09:00")
    frame = pd.DataFrame([{"case": "k", "activity": "a", **times}])
    log = read_log(frame, LogOptions(deadline_column=named), remembered_deadline=remembered)
    assert log.columns.get("deadline") == taken
