"""`forward --webhook`: its requests, its retries, and the command against a real Kafka."""

import json
from base64 import b64decode, b64encode
from types import SimpleNamespace

import msgspec
import pytest
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from forecase.events.erased import ErasedCases
from forecase.events.messages import Alert
from forecase.stream.erasure.topic import ErasedTopic
from forecase.stream.kafka.topics import Topics
from forecase.stream.webhook import delivery
from forecase.stream.webhook.client import AlertRefusedError, Webhook
from tests.support.commands import refusal
from tests.support.deployment import wait_until
from tests.support.webhook import webhook_receiver

MARKUP = '<!channel> [a](http://example.com) "}] $link ../?'
SECRET = "whsec_" + b64encode(b"k" * 24).decode()


def message(case_id, number=1, kind="at_risk"):
    at, seconds = "2026-03-02T09:00:00Z", {"p10": 1, "p50": 2, "p90": 3}
    return {
        "id": f"{case_id.encode().hex()}-{number}",
        "case_id": case_id,
        "position": number,
        "trigger": "event",
        "activity": "Open",
        "next_activities": [],
        "model": "m",
        "as_of": at,
        "expected_end": at,
        "deadline": at,
        "deadline_source": "sla",
        "next_event_seconds": seconds,
        "remaining_seconds": seconds,
        "deadline_risk": 0.8,
        "kind": kind,
        "reasons": [f"quiet after {MARKUP}"],
        "labels": {"team": "Network"},
    }


@pytest.fixture
def receiver():
    with webhook_receiver() as each:
        yield each


def posted(receiver, sent, path="/", template=None, secret=None, login=""):
    webhook = Webhook(f"http://{login}{receiver.address}{path}", template, secret, "p", "http://a")
    webhook.post(msgspec.convert(sent, Alert), json.dumps(sent).encode())
    return receiver.taken[-1]


def texts(shape):
    """Each string that holds the markup, with the type of the object that has it."""
    for value in shape.values() if isinstance(shape, dict) else shape:
        if isinstance(value, dict | list):
            yield from texts(value)
        elif "<!channel>" in str(value):
            yield shape["type"], value


def test_the_specifications_own_library_accepts_the_signature(receiver):
    request = posted(receiver, message("1"), secret=SECRET, login="me%40desk:pass@")
    assert Verifier(SECRET).verify(request.body, dict(request.headers)) == message("1")
    with pytest.raises(WebhookVerificationError):
        Verifier(SECRET).verify(request.body + b" ", dict(request.headers))
    assert b64decode(request.headers["Authorization"].split()[1]) == b"me@desk:pass"


@pytest.mark.parametrize(
    ("template", "plain"), [("slack", "plain_text"), ("teams", "TextRun"), ("jira", "text")]
)
def test_users_text_is_only_where_no_markup_is_read(receiver, template, plain):
    body = json.loads(posted(receiver, message(MARKUP, kind="recovered"), template=template).body)
    assert list(texts(body)) == [
        (plain, f"Case {MARKUP} is no longer at risk of missing its deadline"),
        (plain, f"quiet after {MARKUP}"),
    ]


def test_a_file_and_the_url_take_placeholders(receiver, tmp_path):
    (file := tmp_path / "body.json").write_text('{"note": ["$case_id: $$${label.team}", 1]}')
    request = posted(receiver, message('a/"b'), "/issue/${case_id}/comment?k=$kind", str(file))
    assert request.path == "/issue/a%2F%22b/comment?k=at_risk"
    assert json.loads(request.body) == {"note": ['a/"b: $Network', 1]}
    with pytest.raises(AlertRefusedError):
        posted(receiver, message(".."), "/issue/$case_id/comment")


def test_mistakes_are_named_without_the_url(receiver):
    url = f"http://{receiver.address}/hidden"
    for arguments, words in [
        ([], "--alertmanager URL, --webhook URL"),
        (["--webhook", "hidden"], "not a URL"),
        (["--webhook", f"{url}/$caseid"], "case_id"),
        (["--webhook", url, "--webhook-template", "slak"], "slack, teams, jira"),
        (["--webhook", url, "--webhook-secret", "whsec_hidden!"], "base64"),
    ]:
        line = refusal("forward", *arguments)
        assert words in line
        assert "hidden" not in line


@pytest.mark.parametrize("status", [302, 401, 404, 429, 500])
def test_nothing_is_given_up_while_all_alerts_fail(receiver, monkeypatch, status):
    monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0)
    webhook, given_up = Webhook(f"http://{receiver.address}", None, None, "p", "http://a"), []
    queue = delivery.DeliveryQueue(webhook, lambda *each: given_up.append(each))
    sent = [message("a"), message("b"), message("a", 2)]
    values = [json.dumps(each).encode() for each in sent]
    queue.add(SimpleNamespace(partition=0, offset=at, value=v) for at, v in enumerate(values))
    receiver.answer = lambda _: status
    for _ in range(3):
        list(queue.deliver())
    assert queue.first_offsets() == {0: 0}
    receiver.answer = lambda _: 200
    list(queue.deliver())
    assert ([each.body for each in receiver.taken], given_up, len(queue)) == (values, [], 0)


def test_alerts_arrive_in_order_through_a_dead_receiver_a_kill_and_a_refusal(deployment, receiver):
    def taken():
        return [json.loads(each.body) for each in receiver.taken]

    def start():
        url = f"http://{receiver.address}/hidden/$case_id"
        forwarder = deployment.start("forward", *deployment.flags, "--webhook", url, *skip)
        wait_until(lambda: "Forwarding" in forwarder.output)
        return forwarder

    topic, skip = deployment.options.topic("alerts"), ["--skip-existing"]
    deployment.send([message("old")], topic)
    receiver.answer = lambda _: 503
    forwarder = start()
    sent = [message(case, number) for number in range(4) for case in "abc"]
    deployment.send([message("deleted"), b"no alert", message("erased"), *sent], topic)
    wait_until(lambda: "HTTP status 503" in forwarder.output)
    with Topics(deployment.options) as topics:
        ErasedTopic(topics).add(ErasedCases.of(["erased"]))
    forwarder.kill()

    receiver.answer = lambda request: 404 if "deleted" in request.path else 200
    forwarder = start()
    wait_until(lambda: len(taken()) == len(sent) and "status 404" in forwarder.output)
    deployment.send([last := message("d")], topic)
    (rejection,) = deployment.expect(1, "rejected", topic=topic)
    assert json.loads(b64decode(rejection["value_base64"])) == message("deleted")
    wait_until(lambda: last in taken())
    assert (forwarder.stop(), "hidden" in forwarder.output) == (0, False)

    start()
    deployment.send([after := message("d", 2)], topic)
    wait_until(lambda: after in taken())
    in_order = sorted([*sent, last, after], key=lambda each: each["case_id"])
    assert sorted(taken(), key=lambda each: each["case_id"]) == in_order
