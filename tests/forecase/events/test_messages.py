"""The schemas, the limits on a message, and that no bytes can break a worker."""

import json
import re
from base64 import b64decode
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from deploy.schemas import FOLDER, MESSAGES, schema_files
from forecase.config.settings import KafkaOptions
from forecase.events.decoder import EventDecoder
from forecase.events.event import UnusableMessageError, decode_event, encode_event
from forecase.events.messages import Rejection
from forecase.models.monitor.monitor import Monitor
from forecase.simulation import simulate
from forecase.stream.kafka.codec import DecodedBatch

EVENT = {"case_id": "T-1", "activity": "Open", "timestamp": "2026-03-02T09:15:00+01:00"}
VALIDATORS = {
    name: Draft202012Validator(json.loads((FOLDER / f"{name}.json").read_text()))
    for name in MESSAGES
}


def message(**fields):
    return json.dumps(EVENT | fields).encode()


def validate(name, sent):
    VALIDATORS[name].validate(json.loads(msgspec.json.encode(sent)))


def rejection_of(value):
    record = SimpleNamespace(value=value, partition=3, offset=7, timestamp=0)
    batch = DecodedBatch(EventDecoder(), [record])
    (rejection,) = batch.dead_letters(KafkaOptions(process="p")).values
    return msgspec.json.decode(rejection, type=Rejection)


def test_the_schemas_are_current():
    stored = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert stored == schema_files(), "Run: make schemas"


def test_real_messages_fit_their_schemas(model):
    events = simulate(8, pace=5)
    outcome = next(Monitor(model, clock="events").follow(events))
    assert {each.trigger for each in outcome.predictions} == {"event", "silence", "closed"}
    assert outcome.alerts
    for name, messages in {
        "event": [json.loads(encode_event(each)) for each in events],
        "prediction": outcome.predictions[:200],
        "alert": outcome.alerts,
        "rejection": [rejection_of(b"\xff")],
    }.items():
        for each in messages:
            validate(name, each)
        assert not VALIDATORS[name].is_valid({})


def test_the_manual_shows_true_examples_and_names_every_field():
    manual = (FOLDER.parent / "messages.md").read_text()
    event, prediction, targets = re.findall(r"```json\n(.*?)```", manual, re.DOTALL)
    assert decode_event(event.encode()).attributes == {"priority": "high"}
    validate("prediction", json.loads(prediction) | json.loads(f"{{{targets}}}"))
    fields = {name for kind in MESSAGES.values() for name in kind.__struct_fields__}
    assert {name for name in fields if f"`{name}`" not in manual} == set()


def test_a_message_may_have_256_kib():
    room = 256 * 1_024 - len(message(other=""))
    assert decode_event(message(other="x" * room)).case_id == "T-1"
    with pytest.raises(UnusableMessageError, match="larger than 262144 bytes"):
        decode_event(message(other="x" * (room + 1)))


@pytest.mark.parametrize("field", ["case_id", "activity", "resource", "lifecycle", "event_id"])
def test_a_field_may_have_1024_characters(field):
    assert getattr(decode_event(message(**{field: "é" * 1_024})), field) == "é" * 1_024
    with pytest.raises(UnusableMessageError, match=f"1024.*{field}"):
        decode_event(message(**{field: "é" * 1_025}))


@pytest.mark.parametrize("place", [b'"attributes": {"a": %s}', b'"unknown": [%s]'])
def test_a_message_may_nest_32_deep(place):
    def nested(depth):
        return message()[:-1] + b", " + place % (b"[" * (depth - 2) + b"]" * (depth - 2)) + b"}"

    assert decode_event(nested(32)).case_id == "T-1"
    for depth in 33, 100_000:
        with pytest.raises(UnusableMessageError, match="nested more than 32"):
            decode_event(nested(depth))


def test_brackets_in_text_or_side_by_side_are_not_nesting():
    attributes = {"text": "[" * 100, "rows": [[]] * 100}
    assert decode_event(message(attributes=attributes)).attributes == attributes


@pytest.mark.parametrize(("size", "truncated"), [(700_000, False), (700_001, True)])
def test_a_rejected_value_is_cut_to_fit_a_brokers_limit(size, truncated):
    rejection = rejection_of(b"x" * size)
    assert (b64decode(rejection.value_base64), rejection.truncated) == (b"x" * 700_000, truncated)
    assert len(msgspec.json.encode(rejection)) < 1_000_000


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)
times = st.builds(
    "{}{}".format,
    st.datetimes().map(lambda each: each.isoformat())
    | st.sampled_from(["0001-01-01T00:00:00", "9999-12-31T23:59:59.999999"]),
    st.sampled_from(["", "Z", "+23:59", "-23:59"]),
)
plausible = st.fixed_dictionaries(
    {
        "case_id": st.sampled_from(["T-1", 1, "\0"]),
        "activity": st.sampled_from(["Open", "Close"]) | st.text(min_size=1),
        "timestamp": times,
    },
    optional={
        "resource": st.text() | st.integers(),
        "lifecycle": st.text(),
        "deadline": times,
        "end": st.booleans(),
        "attributes": st.fixed_dictionaries({"team": anything, "priority": anything}),
    },
)
mistyped = st.builds(
    lambda fields, name, value: fields | {name: value},
    plausible,
    st.sampled_from(MESSAGES["event"].__struct_fields__),
    anything,
)
written = (plausible | mistyped).map(lambda fields: json.dumps(fields).encode())
damaged = st.builds(
    lambda value, at, cut, new: value[:at] + new + value[at + cut :],
    written,
    st.integers(0, 150),
    st.integers(0, 3),
    st.binary(max_size=3),
)


@settings(max_examples=300)
@given(st.lists(st.one_of(written, damaged, st.binary()), min_size=1, max_size=5))
def test_any_bytes_get_a_prediction_or_a_rejection(model, values):
    events = []
    for value in values:
        try:
            events.append(decode_event(value))
        except UnusableMessageError as error:
            assert msgspec.json.encode(str(error)) != b'""'
    outcome = Monitor(model).advance(events, {}, [each.time for each in events])
    answers = [each for each in outcome.predictions if each.trigger == "event"]
    assert len(answers) + outcome.repeats == len(events)
    for answer in answers:
        validate("prediction", answer)
        assert 0 <= answer.deadline_risk <= 1
        assert not answer.baseline
