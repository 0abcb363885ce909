"""One mapping: a record is the same event in a row, a JSON line, a message and a POST."""

import csv
import io
import json
import re
from base64 import b64encode
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import forecase
from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.events.event import LATEST, Event, UnusableMessageError, as_text
from forecase.events.mapping import FIELDS
from forecase.logs import read_log
from tests.support.commands import call, succeed
from tests.support.posting import post

BERLIN = "Europe/Berlin"
NINE = datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp()
PLAIN = {"case_id": "k", "activity": "Open", "timestamp": "2026-03-02T09:00:00Z"}
PAGE = Path(__file__).parents[3] / "docs" / "mapping.md"


def from_messages(records, **options):
    reading = LogOptions(**options)
    decoder = EventDecoder(reading, ZoneInfo(reading.timezone))
    events = filter(None, (decoder.decode(json.dumps(each).encode()) for each in records))
    return [
        replace(
            each, attributes={k: as_text(v) for k, v in (each.attributes or {}).items()} or None
        )
        for each in events
    ]


def from_file(path, text, **options):
    path.write_text(text, newline="")
    return list(read_log(path, LogOptions(**options), attributes=None).events())


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mapping")


@pytest.fixture(scope="module")
def both(folder):
    """The events of some messages, which their dump must give too."""

    def read(*records, **options):
        dump = from_file(folder / "dump.jsonl", "\n".join(map(json.dumps, records)), **options)
        assert from_messages(records, **options) == dump
        return dump

    return read


def padded(text):
    spaces = st.text(" \t\u00a0", max_size=2)
    return st.builds("{}{}{}".format, spaces, st.just(text), spaces)


def spellings_of_name(name):
    if not name:
        return st.sampled_from([None, "", " "])
    return padded(name) | st.sampled_from([int(name)] if name == "17" else [name])


def spellings_of_time(seconds):
    moment = datetime.fromtimestamp(seconds, UTC)
    local = moment.astimezone(ZoneInfo(BERLIN))
    written = [f"{moment:%FT%T}Z", local.isoformat(), f"{local:%FT%T}.000{local:%z}"]
    written += [f"{local:%F %T}"] * (local.hour != 2)  # that hour may come twice
    numbers = [seconds * 10**power for power in (0, 3, 6, 9)]
    return st.sampled_from(written).flatmap(padded) | st.sampled_from([*numbers, str(numbers[1])])


names = st.sampled_from(["17", "007", "NA", "1e3"]) | st.text('aÖ,;" \n{', min_size=1).map(
    str.strip
)
seconds = st.integers(10**9, 4 * 10**9)


@st.composite
def events_and_records(draw):
    required = names.filter(bool)
    fields = (required, required, seconds, names, names, st.none() | seconds, st.booleans(), names)
    event = draw(st.builds(Event, *fields, st.fixed_dictionaries({"team": required})))
    record = {
        name: draw(spellings_of_name(getattr(event, name)))
        for name in ("case_id", "activity", "resource", "lifecycle", "event_id")
    }
    no_deadline = st.sampled_from([None, "", "NULL", 0])
    return event, record | {
        "timestamp": draw(spellings_of_time(event.time)),
        "deadline": draw(spellings_of_time(event.deadline) if event.deadline else no_deadline),
        "end": draw(st.sampled_from([True, "Y", 1] if event.end else [False, "no", 0, None])),
        "team": draw(spellings_of_name(event.attributes["team"])),
    }


@settings(max_examples=60)
@given(events_and_records())
def test_any_event_is_the_same_as_a_row_a_json_line_a_message_and_a_post(folder, both, drawn):
    event, record = drawn
    options = {"timezone": BERLIN, "end_column": "end"}
    assert from_file(folder / "log.csv", as_csv([record]), **options) == [event]
    plain = record | {"attributes": {"team": record["team"]}}
    assert both(plain, timezone=BERLIN) == [event]
    paths = tuple(f"{name}=row.{name}" for name in (*FIELDS[:-1], "team"))
    assert both({"row": record}, field=paths, timezone=BERLIN) == [event]
    decoder = EventDecoder(LogOptions(field=paths), ZoneInfo(BERLIN))
    _, (posted,) = post(json.dumps({"row": record}), decoder=decoder)
    assert replace(posted, attributes={"team": as_text(posted.attributes["team"])}) == event
    in_a_cell = as_csv([{"row": json.dumps(record), "a": "", "b": ""}])
    assert from_file(folder / "log.csv", in_a_cell, field=paths, timezone=BERLIN)[0] == replace(
        event, attributes=event.attributes | {"row": json.dumps(record)}
    )


@pytest.mark.parametrize(
    ("path", "record"),
    [
        ("a.b.c", {"a": {"b.c": "Assign"}}),
        ("a.b.c", {"a": {"b": {}}, "a.b": {"c": "Assign"}}),
        ("a.b", {"a": '{"b": "Assign"}'}),
        ("a.1", {"a": ["Open", "Assign"]}),
        ("a[id=1.5].b", {"a": [3, {"id": 1, "b": "Open"}, {"id": 1.5, "b": "Assign"}]}),
        ("Step [new]", {"Step [new]": "Assign"}),
    ],
)
def test_paths(both, path, record):
    assert both(PLAIN | record, field=(f"activity={path}",)) == [Event("k", "Assign", NINE)]


def test_a_dump_takes_no_field_by_a_usual_name_and_no_object_as_a_name(both, folder):
    record = {"key": 1042.0, "activity": "Open", "timestamp": NINE, "user": {"name": "Ann"}}
    assert both(record, field=("case_id=key",)) == [Event("1042", "Open", NINE)]
    with pytest.raises(ForecaseError, match=r"line 1: .* is an object"):
        from_file(folder / "dump.jsonl", json.dumps(record), field=("case_id=user",))


def test_filters_come_before_the_checks_and_rows_keep_their_lines(both, folder):
    rows = [
        PLAIN | {"kind": "note", "test": None, "activity": ""},
        PLAIN | {"kind": "status ", "test": False},
        PLAIN | {"kind": "status", "test": True, "activity": "Test"},
    ]
    filters = {"only": ("kind=status",), "skip": ("test=true",)}
    for events in (
        both(*rows, field=("case_id=case_id",), **filters),
        from_file(folder / "log.csv", as_csv(rows), **filters),
    ):
        assert [each.activity for each in events] == ["Open"]
    assert len(forecase.read_log(pd.DataFrame(rows), skip={"test": "null"})) == 2
    for options, message in [
        ({"only": ("kind=status",), "case": "timestamp", "timestamp": "kind"}, "line 3: 'status '"),
        ({"only": ("kind=Status",)}, "no row passes"),
        ({"skip": ("knid=note",)}, "--skip names. Did you mean 'kind'"),
        ({"field": ("case_id=kind",), "case": "test"}, "--case and --field case_id disagree"),
    ]:
        with pytest.raises(ForecaseError, match=message):
            from_file(folder / "log.csv", as_csv(rows), **options)


def test_one_settings_file_reads_the_export_and_a_dump_of_the_topic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("forecase.toml").write_text(
        'case = "Ticket"\nresource = "Agent"\ntime_format = "%d.%m.%Y %H:%M"\n'
        'timezone = "Asia/Tokyo"\ntopic_timezone = "Europe/Berlin"\nlocal_epochs = true\n'
        'only.op = "c"\nfield.case_id = "after.id"\n'
    )
    Path("log.csv").write_text("Ticket,activity,time,Agent,op\n1,Open,02.03.2026 18:00,Ann,x\n")
    message = {"op": "c", "after": {"id": 1}, "activity": "Open", "timestamp": NINE + 3_600}
    Path("dump.jsonl").write_text(f"{json.dumps(message)}\n{json.dumps(message | {'op': 'd'})}")
    for log in "log.csv", "dump.jsonl":
        ran = succeed("inspect", log, "--json")
        summary = json.loads(ran.stdout)
        assert (summary["events"], summary["first"], ran.stderr) == (1, "2026-03-02T09:00:00Z", "")
    assert "no row passes" in call("inspect", "log.csv", "--only", "op=c").stderr


def envelope(**columns):
    """Each column is a value and its schema."""
    row = {"case_id": ("k", {}), "activity": ("Open", {}), "timestamp": (NINE, {})} | columns
    after = {"field": "after", "fields": [{"field": key} | each[1] for key, each in row.items()]}
    return {
        "schema": {"type": "struct", "fields": [after]},
        "payload": {"after": {key: each[0] for key, each in row.items()}},
    }


def typed(value, name, **more):
    prefix = "org.apache.kafka.connect.data." if "." not in name else "io.debezium."
    return value, {"name": prefix + name, **more}


def unscaled(number):
    return b64encode(number.to_bytes(16, signed=True)).decode()


TEN = int(NINE) + 3_600
END_OF_16_MARCH = datetime.fromisoformat("2026-03-17T00:00+01:00").timestamp()


@pytest.mark.parametrize(
    ("field", "column", "expected"),
    [
        ("timestamp", typed(TEN * 10**3, "time.Timestamp"), NINE),
        ("timestamp", typed(TEN * 10**6 + 250_000, "time.MicroTimestamp"), NINE + 0.25),
        ("timestamp", typed(TEN * 10**9, "time.NanoTimestamp"), NINE),
        ("timestamp", typed("2026-03-02T09:00:00Z", "time.ZonedTimestamp"), NINE),
        ("timestamp", typed("2026-03-02T10:00:00Z", "time.IsoTimestamp"), NINE),
        ("deadline", typed("2026-03-16Z", "time.IsoDate"), END_OF_16_MARCH),
        ("timestamp", typed(int(NINE) * 10**3, "Timestamp"), NINE),
        ("deadline", typed(20_528, "time.Date"), END_OF_16_MARCH),
        ("deadline", typed(20_528, "Date"), END_OF_16_MARCH),
        ("deadline", typed(None, "Date"), None),
        ("deadline", typed(253_402_214_400_000, "time.Timestamp"), LATEST - 3_600),
        ("deadline", typed(9_223_372_036_825_200_000, "time.MicroTimestamp"), LATEST),
        ("deadline", (253_402_214_400_000, {}), LATEST),
        ("case_id", typed(unscaled(10**30 + 1), "Decimal", parameters={"scale": "0"}), 10**30 + 1),
        ("case_id", typed(unscaled(104_200), "Decimal", parameters={"scale": "2"}), 1042),
        ("case_id", typed(1042, "Decimal", parameters={"scale": "0"}), 1042),
        ("case_id", typed({"scale": 1, "value": unscaled(-15)}, "data.VariableScaleDecimal"), -1.5),
    ],
)
def test_logical_types(both, field, column, expected):
    paths = tuple(f"{name}=payload.after.{name}" for name in (*FIELDS[:3], field))
    (event,) = both(envelope(**{field: column}), field=paths, timezone=BERLIN)
    found = getattr(event, "time" if field == "timestamp" else field)
    assert found == (str(expected) if field == "case_id" else expected)


@pytest.mark.parametrize(
    ("time", "options"),
    [
        (TEN * 1_000, {"timezone": BERLIN, "local_epochs": True}),
        (TEN * 1_000, {"timezone": "Asia/Tokyo", "topic_timezone": BERLIN, "local_epochs": True}),
        (NINE, {"topic_timezone": BERLIN}),
        ("2026-03-02 10:00", {"timezone": "Asia/Tokyo", "topic_timezone": BERLIN}),
        ("02/03/2026 10:00", {"timezone": BERLIN, "time_format": "%d/%m/%Y %H:%M"}),
        (202603020900, {"time_format": "%Y%m%d%H%M"}),
    ],
)
def test_times_with_no_schema(both, folder, time, options):
    record = PLAIN | {"timestamp": time}
    assert both(record, **options) == [Event("k", "Open", NINE)]
    assert from_file(folder / "log.csv", as_csv([record]), **options) == [Event("k", "Open", NINE)]


def test_a_due_date_of_never_beside_others(folder):
    rows = [PLAIN | {"deadline": due} for due in (253_402_214_400_000, int(NINE) * 1_000, 0)]
    events = from_file(folder / "log.csv", as_csv(rows))
    assert [each.deadline for each in events] == [LATEST, NINE, None]


def test_the_manuals_jira_paths_take_the_status_wherever_it_is_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("forecase.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE.read_text(), re.S)[1])
    items = [{"field": "resolution", "toString": "Done"}, {"field": "status", "toString": "Closed"}]
    body = {"timestamp": int(NINE) * 1_000, "issue": {"key": "OPS-1"}, "user": {"name": "ann"}}
    hooks = [body | {"changelog": {"items": each}} for each in (items, items[:1])]
    Path("dump.jsonl").write_text("\n".join(map(json.dumps, [*hooks, body])))
    summary = json.loads(succeed("inspect", "dump.jsonl", "--json").stdout)
    assert summary["activity_counts"] == {"Closed": 1}


def test_a_framed_message_is_named_where_there_is_no_registry():
    with pytest.raises(UnusableMessageError, match=r"Avro, .* schema 7, .* --schema-registry"):
        EventDecoder().decode(b"\0\0\0\0\7\2k")
