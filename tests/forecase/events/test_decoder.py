"""Messages in a company's own shape."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecase.cli import forecase
from forecase.cli.config import read_config
from forecase.config.settings import SourceOptions
from forecase.events.decoder import EventDecoder
from forecase.events.event import Event, UnusableMessageError, decode_event, encode_event

NINE = datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp()
COLUMNS = {
    "case_id": "ticket",
    "activity": "status",
    "timestamp": "changed",
    "resource": "agent",
    "deadline": "due",
    "end": "closed",
    "priority": "priority",
}
DEBEZIUM = SourceOptions(
    field=tuple(f"{name}=payload.after.{column}" for name, column in COLUMNS.items()),
    only=("payload.op=c", "payload.op=u"),
    skip=("payload.after.test=true",),
)


def change(op="c", **row):
    after = {"ticket": 1042, "status": "Open", "changed": int(NINE * 1e6)} | row
    payload = {"before": None, "after": None if op == "d" else after, "op": op}
    return json.dumps({"schema": {"type": "struct"}, "payload": payload}).encode()


def read(message, options=DEBEZIUM, zone=UTC):
    return EventDecoder(options, zone).decode(message)


def test_a_debezium_record_gives_only_the_fields_that_are_named():
    event = read(change(agent=7, due=(NINE + 60) * 1e3, closed=1, priority=2, customer="private"))
    assert event == Event("1042", "Open", NINE, "7", "", NINE + 60, True, "", {"priority": 2})


def test_a_webhook_body_may_hold_lists_and_fields_that_only_share_our_names():
    body = {
        "issue": {"key": "OPS-1"},
        "changes": [{"to": 3}],
        "timestamp": "2026-03-02T10:00:00.000+0100",
        "resource": {"self": "issue"},
    }
    paths = ("case_id=issue.key", "activity=changes.0.to")
    with pytest.raises(UnusableMessageError, match="resource"):
        read(json.dumps(body).encode(), SourceOptions(paths))
    event = read(json.dumps(body).encode(), SourceOptions((*paths, "resource=")))
    assert event == Event("OPS-1", "3", NINE)


@pytest.mark.parametrize(
    "time",
    [
        *(int(NINE) * unit for unit in (1, 10**3, 10**6, 10**9)),
        NINE,
        str(int(NINE) * 1_000),
        "2026-03-02T09:00:00Z",
        "2026-03-02 10:00:00",
        "2026-03-02T10:00",
        "2026-03-02 11:00:00+02",
    ],
)
def test_times_in_iso_and_epoch_forms(time):
    assert read(change(changed=time), zone=ZoneInfo("Europe/Berlin")).time == NINE


@pytest.mark.parametrize("time", [20514, 20260302, "20260302090000", -1, True, "nan", "2.3.2026"])
def test_what_is_not_surely_a_time_is_rejected(time):
    for column in ("changed", "due"):
        with pytest.raises(UnusableMessageError, match=r"timestamp|deadline"):
            read(change(**{column: time}))


@pytest.mark.parametrize("due", [None, "", 0])
def test_an_empty_deadline_is_none(due):
    assert read(change(due=due)).deadline is None


def test_tombstones_and_filtered_messages_are_not_events():
    assert [read(each) for each in (None, change("d"), change("r"), change(test=True))] == [
        None
    ] * 4
    assert read(change("u", test=False)).activity == "Open"


def test_a_rejection_names_the_path():
    with pytest.raises(UnusableMessageError, match=r"no activity at payload\.after\.status"):
        read(change(status=None))


def test_toml_gives_the_same_filter_with_dotted_keys_lists_and_booleans(tmp_path, monkeypatch):
    config = tmp_path / "forecase.toml"
    config.write_text('only.payload.op = ["c", "u"]\n[skip]\n"payload.after.test" = true\n')
    monkeypatch.setenv("FORECASE_CONFIG", str(config))
    assert read_config(forecase)["serve"] == {"only": [*DEBEZIUM.only], "skip": [*DEBEZIUM.skip]}


VALUES = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(),
        st.floats(),
        st.text(max_size=8),
        st.datetimes().map(datetime.isoformat),
        st.sampled_from([10**400, NINE, "\ud800", "0001-01-01T00:00+23:59", "x" * 2_000]),
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)
ODD_ROWS = st.dictionaries(st.sampled_from([*COLUMNS.values(), "test"]), VALUES, max_size=2)


@st.composite
def damaged(draw):
    message = change(**draw(ODD_ROWS))
    at = draw(st.integers(0, len(message)))
    return message[:at] + draw(st.binary(max_size=3)) + message[at + draw(st.integers(0, 3)) :]


@settings(max_examples=400)
@given(ODD_ROWS.map(lambda row: change(**row)) | damaged() | VALUES.map(json.dumps).map(str.encode))
def test_any_message_is_skipped_rejected_or_a_valid_event(message):
    try:
        event = read(message)
    except UnusableMessageError as error:
        assert str(error).encode()
    else:
        assert event is None or decode_event(encode_event(event)) == event
