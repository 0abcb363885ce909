"""`receive`, with no Kafka. tests/stream/test_going_live.py runs the command."""

import hmac
import io
import json

import pytest

from forecase.config.settings import SourceOptions
from forecase.events.decoder import EventDecoder
from forecase.stream.errors import OutageError
from tests.support.commands import refusal
from tests.support.posting import post

ONE = {"case_id": 1, "activity": "Open", "timestamp": "2026-03-02T09:00:00Z"}
TWO = ONE | {"case_id": 2}
SECRET = "a secret that is long enough"


@pytest.mark.parametrize(
    ("body", "cases"),
    [
        (json.dumps(ONE, indent=2), ["1"]),
        (json.dumps([ONE, TWO]), ["1", "2"]),
        (f"{json.dumps(ONE)}\r\n{json.dumps(TWO)}\n", ["1", "2"]),
        ("[]", []),
    ],
)
def test_an_object_an_array_and_lines_are_taken(body, cases):
    answers, events = post(body)
    assert answers == [(200, {"published": len(cases), "skipped": 0})]
    assert [each.case_id for each in events] == cases


def test_the_mapping_applies_once_and_keeps_only_what_it_names():
    mapping = SourceOptions(field=("case_id=t.id", "team=t.team"), only=("op=c",))
    record = {"op": "c", "t": {"id": 7, "team": "A", "text": "private"}} | ONE
    body = json.dumps([record, record | {"op": "d"}])
    answers, (event,) = post(body, decoder=EventDecoder(mapping))
    assert answers == [(200, {"published": 1, "skipped": 1})]
    assert (event.case_id, event.attributes) == ("7", {"team": "A"})


def test_a_bad_record_is_named_and_none_is_taken():
    ((status, answer),), events = post(json.dumps([ONE, TWO | {"timestamp": "soon"}]))
    assert (status, events, answer["rejected"][0]["index"]) == (400, [], 1)
    assert "timestamp" in answer["rejected"][0]["reason"]
    answers, events = post("", "{", b"\xff", "7", "[" * 100_000, io.BytesIO(b" " * 2**21))
    assert ([status for status, _ in answers], events) == ([400] * 5 + [413], [])


def test_an_event_that_the_workers_would_reject_is_not_confirmed():
    decoder = EventDecoder(SourceOptions(field=("subject=text", "summary=text")))
    ((status, answer),), events = post(json.dumps(ONE | {"text": "x" * 200_000}), decoder=decoder)
    assert (status, events) == (400, [])
    assert "larger than" in answer["rejected"][0]["reason"]


def test_the_rate_is_limited_and_an_outage_is_no_success():
    answers, events = post(json.dumps([ONE] * 50), json.dumps(TWO), max_rate=0.01)
    assert ([status for status, _ in answers], len(events)) == ([200, 429], 50)

    def away(_):
        raise OutageError("Kafka", "Kafka is away.")

    assert post(json.dumps(ONE), publish=away)[0][0][0] == 503


def test_a_token_or_a_signature_is_needed_where_there_is_a_secret():
    def status(headers, body=None, secret=SECRET):
        return post(body or json.dumps(ONE), secret=secret, headers=headers)[0][0][0]

    digest = hmac.new(SECRET.encode(), json.dumps(ONE).encode(), "sha256").hexdigest()
    signed = {"X-Hub-Signature": f"sha256={digest}"}
    assert status({"Authorization": f"Bearer {SECRET}"}) == status(signed) == 200
    assert status({}) == status({"Authorization": "Bearer é"}) == 401
    assert status(signed, json.dumps(TWO)) == 401
    assert status({"Origin": "https://example.com"}, secret=None) == 403


def test_a_secret_is_needed_anywhere_but_on_loopback():
    assert "needs a secret" in refusal("receive", "--listen", "0.0.0.0:0")
    assert "at least 16" in refusal("receive", "--receive-secret", "short")
