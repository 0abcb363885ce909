import json
from collections.abc import Callable
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecase.errors import ForecaseError
from forecase.events.event import Event, encode_event
from forecase.logs import EventLog

Read = Callable[..., EventLog]

ROW = '{"case_id": "k", "activity": "a", "timestamp": "2026-03-02T09:00:00Z"}'


def test_messages_are_read_back(read: Read) -> None:
    events = [
        Event("007", "a\u2028b", 1772442000.5, "Ann", "start", 1772528400, False, "e1"),
        Event("7", "Close", 1772445600, end=True, attributes={"deadline": "none", "user": "Bob"}),
    ]
    content = b"\r\n\r\n".join(map(encode_event, events))
    assert list(read(content, "log.jsonl", attributes=None).events()) == events


def test_flat_rows_and_values_that_are_not_text(read: Read) -> None:
    row = {"Case ID": 17, "Activity": "a", "time": 1772442000, "resource": None, "cost": 2.5}
    nested = {"urgent": True, "tags": ["x", 1], "note": None}
    (event,) = read(json.dumps(row | {"attributes": nested}), "log.ndjson", None).events()
    attributes = {"cost": "2.5", "urgent": "true", "tags": '["x",1]'}
    assert event == Event("17", "a", 1772442000, attributes=attributes)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (ROW[:-5], "one JSON object a line"),
        (f"[{ROW}]", "one JSON object a line"),
        ('{"case_id": "k"}', "an empty value in column 'activity'"),
        ('{"a":' * 33 + "1" + "}" * 33, "nested more than 32 deep"),
        ('{"a":' * 100_000, "nested more than 32 deep"),
    ],
    ids=["cut short", "array", "no activity", "deep", "very deep"],
)
def test_a_bad_line_is_named(read: Read, line: str, message: str) -> None:
    with pytest.raises(ForecaseError, match=f"line 3: .*{message}"):
        read(f"{ROW}\n\n{line}\n", "log.jsonl")


keys = st.sampled_from(["case_id", "timestamp", "deadline", "end", "attributes", " end", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=150)
@given(st.lists(st.dictionaries(keys, values, max_size=2), min_size=1, max_size=3))
def test_any_objects_are_read_or_refused(read: Read, changes: list[dict[str, object]]) -> None:
    content = "\n".join(json.dumps(json.loads(ROW) | change) for change in changes)
    with suppress(ForecaseError):
        events = read(content, "log.jsonl", attributes=None).events()
        assert len([encode_event(event) for event in events]) == len(changes)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("wrapper", [None, "result"])
def test_an_array_as_an_api_returns_it(read: Read, indent: int | None, wrapper: str | None) -> None:
    def written(*rows: object) -> str:
        return json.dumps({wrapper: rows, "count": 2} if wrapper else rows, indent=indent)

    row = json.loads(ROW)
    assert len(read(written(row, row), "log.json").table) == 2
    with pytest.raises(ForecaseError, match="item 2: an empty value"):
        read(written(row, {"case_id": "k"}), "log.json")
    with pytest.raises(ForecaseError, match="truncated"):
        read(written(row, row)[:-3], "log.json")


def test_one_record_with_a_list_is_no_wrapper_and_a_tombstone_is_skipped(read: Read) -> None:
    record = json.dumps(json.loads(ROW) | {"changes": [json.loads(ROW)] * 2})
    assert len(read(record, "log.json").table) == len(read(f"null\n{ROW}", "log.json").table) == 1
