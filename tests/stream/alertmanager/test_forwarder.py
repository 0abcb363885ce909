"""The forwarder, between a real worker and real Alertmanagers, and its rules on their own."""

import threading
import time
from base64 import b64encode
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from deploy.servers import free_port
from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.messages import Alert, Quantiles
from forecase.models.case.hashing import fingerprint
from forecase.models.case.state import Case
from forecase.models.case.table import CaseRecords
from forecase.models.sla.status import STATUSES
from forecase.stream.alertmanager import client, reconciler
from forecase.stream.alertmanager.active_alerts import CASES_PER_ROUND, ActiveAlerts
from forecase.stream.alertmanager.payload import payload_of
from forecase.times import DAY, HOUR
from tests.support.alertmanager import alertmanager_in, held
from tests.support.deployment import forecase, wait_until

PAGE = "https://desk.example/forecase"
ODD_ID = "T 1/ü&#"


@pytest.fixture
def alertmanager(tmp_path):
    with alertmanager_in(tmp_path / "first") as server:
        yield server


def firing_in(server):
    return sorted((each["labels"]["case_id"], each["labels"]["kind"]) for each in held(server))


def expect(server, *alerts):
    wait_until(lambda: firing_in(server) == sorted(alerts))


def alert(case_id="A", kind="at_risk", position=1, labels=None):
    when, soon = datetime(2026, 3, 2, tzinfo=UTC), Quantiles(1, 2, 3)
    forecast = ([], soon, soon, when, when, "sla", 0.8, "model")
    return Alert(
        *("id", "event", case_id, position, "Assign", when, *forecast),
        kind=kind,
        reasons=[f"reason {position}"],
        labels=labels or {},
    )


def state_of(alerted, due=1, status=None):
    level = STATUSES.index(alerted)
    standing = fingerprint("default"), STATUSES.index(status or alerted), level, level, 0, 0
    (record,) = (batch := CaseRecords([Case()])).records
    record.standings[0], record.standings_count = standing, 1
    batch.save()
    batch.cases[0].due = due
    return batch.cases[0]


def test_alerts_follow_their_cases_through_restarts_and_a_loss_of_redis(
    deployment, alertmanager, tmp_path
):
    def happen(case_id, activity, due_in=None, **more):
        now = time.time()
        deadline = None if due_in is None else now + due_in
        attributes = {"team": "Network", "priority": "high"}
        event = Event(case_id, activity, now, deadline=deadline, attributes=attributes, **more)
        deployment.send([event])

    def forward(*servers):
        targets = [f"--alertmanager={each.url}" for each in servers]
        shared = [*deployment.flags, "--redis", deployment.redis_url]
        return deployment.start("forward", *shared, *targets, "--page-url", PAGE + "/")

    rules = ["--reopen-activity", "Rework", "--threshold", "0.5"]
    with alertmanager_in(tmp_path / "second") as second:
        forwarder = forward(alertmanager, second)
        worker = deployment.serve(*rules)
        deployment.send([b"not an alert"], deployment.options.topic("alerts"))
        for case_id in ("recovers", "worsens", "unwatched"):
            happen(case_id, "Open", due_in=600)
        happen(ODD_ID, "Open", due_in=-HOUR)
        at_risk = [(each, "at_risk") for each in ("recovers", "worsens", "unwatched")]
        expect(second, (ODD_ID, "missed"), *at_risk)
        expect(alertmanager, (ODD_ID, "missed"), *at_risk)
    (late,) = [each for each in held(alertmanager) if each["labels"]["case_id"] == ODD_ID]
    assert late["labels"] == {
        "alertname": "ForecaseDeadline",
        "process": deployment.process,
        "case_id": ODD_ID,
        "kind": "missed",
        "target": "default",
        "team": "Network",
    }
    assert late["generatorURL"] == f"{PAGE}/case?id=T%201%2F%C3%BC%26%23"
    assert "its deadline passed" in late["annotations"]["description"]

    # The second Alertmanager is gone now, and holds nothing up.
    happen("recovers", "Assign", due_in=900 * DAY)
    happen("worsens", "Assign", due_in=-1)
    happen(ODD_ID, "Close", end=True)
    firing = [("worsens", "missed"), ("unwatched", "at_risk")]
    expect(alertmanager, *firing)

    alertmanager.kill()
    alertmanager.start()
    expect(alertmanager, *firing)
    complaint = f"Alertmanager at {second.address} cannot be used"
    wait_until(lambda: complaint in forwarder.output)
    assert forwarder.stop() == 0
    assert forwarder.output.count(complaint) == 1
    assert firing_in(alertmanager) == sorted(firing)

    # With no forwarder, a case ends late. Then Redis loses all, and there is no worker to mend it.
    happen("unwatched", "Close", due_in=-1, end=True)
    deployment.expect(1, case_id="unwatched", trigger="closed")
    assert worker.stop() == 0
    deployment.wipe_redis()
    forwarder = forward(alertmanager)
    wait_until(lambda: "Redis lacks" in forwarder.output)
    alertmanager.kill()
    alertmanager.start()
    expect(alertmanager, *firing)
    began = {each["labels"]["case_id"]: each["startsAt"] for each in held(alertmanager)}

    deployment.serve(*rules)
    expect(alertmanager, ("worsens", "missed"))
    assert held(alertmanager)[0]["startsAt"] == began["worsens"], "it was resolved meanwhile"
    assert forwarder.output.count("Redis lacks") == 1

    # Both at once: nothing is left but the topic and the states.
    forwarder.kill()
    alertmanager.kill()
    alertmanager.start()
    forward(alertmanager)
    expect(alertmanager, ("worsens", "missed"))

    happen(ODD_ID, "Rework")
    expect(alertmanager, ("worsens", "missed"), (ODD_ID, "missed"))


def test_an_alert_is_repeated_and_keeps_its_start(alertmanager, monkeypatch):
    monkeypatch.setattr(reconciler, "REPEAT_SECONDS", 0)
    payloads = [
        payload_of(alert(str(each)), "desk", PAGE) for each in range(client.ALERTS_PER_POST + 1)
    ]
    sender = reconciler.Reconciler.connect(client.Alertmanager(alertmanager.url), "desk")
    sender.reconcile(payloads)
    first = held(alertmanager)
    assert len(first) == len(payloads)

    wait_until(
        lambda: sender.reconcile(payloads) or held(alertmanager)[0]["endsAt"] > first[0]["endsAt"]
    )
    assert held(alertmanager)[0]["startsAt"] == first[0]["startsAt"]

    reconciler.Reconciler.connect(client.Alertmanager(alertmanager.url), "another").reconcile([])
    assert len(held(alertmanager)) == len(payloads)
    reconciler.Reconciler.connect(client.Alertmanager(alertmanager.url), "desk").reconcile(
        payloads[:1]
    )
    assert firing_in(alertmanager) == [("0", "at_risk")]


def test_labels_get_valid_names_that_displace_none():
    own = {"org:group": "a", "org group": "b", "kind": "bug", "process": "p", "team": ""}
    assert payload_of(alert(labels=own), "desk", PAGE).labels == {
        "alertname": "ForecaseDeadline",
        "process": "desk",
        "case_id": "A",
        "kind": "at_risk",
        "target": "default",
        "org_group": "a",
        "label_org_group": "b",
        "label_kind": "bug",
        "label_process": "p",
    }


def test_messages_that_come_again_or_late_change_nothing():
    active = ActiveAlerts("desk", PAGE)
    for kind, position in [("missed", 4), ("recovered", 2), ("missed", 1), ("at_risk", 3)] * 2:
        active.observe(alert(kind=kind, position=position))
        active.update({"A": state_of("overdue")})
        assert [each.annotations["description"] for each in active.firing] == ["reason 4"]


def test_an_alert_stands_until_the_one_that_replaces_it_arrives():
    active = ActiveAlerts("desk", PAGE, [payload_of(alert(), "desk", PAGE)])
    active.update({"A": state_of("overdue")})
    assert [each.labels["kind"] for each in active.firing] == ["at_risk"]


@pytest.mark.parametrize("state", [None, state_of("fine")], ids=["expired", "recovered"])
def test_a_case_that_cannot_fire_again_with_no_new_alert_is_forgotten(state):
    active = ActiveAlerts("desk", PAGE)
    active.observe(alert())
    active.update({"A": state})
    assert not active.firing
    assert not active.cases_to_check()


def test_a_warning_rests_while_its_clock_is_paused():
    active = ActiveAlerts("desk", PAGE)
    active.observe(alert())
    for status, firing in [("at_risk", 1), ("paused", 0), ("at_risk", 1), ("met", 0)]:
        active.update({"A": state_of("at_risk", status=status)})
        assert len(active.firing) == firing


def test_every_case_gets_its_turn():
    active, case_ids = (
        ActiveAlerts("desk", PAGE),
        [str(each) for each in range(3 * CASES_PER_ROUND)],
    )
    for case_id in case_ids:
        active.observe(alert(case_id))
    active.update({each: state_of("at_risk", due=int(each) % 2 or None) for each in case_ids})
    first, second = active.cases_to_check(), active.cases_to_check()
    assert len(first) == 2 * CASES_PER_ROUND
    assert first | second == set(case_ids)


def test_a_password_is_sent_and_never_shown():
    requests = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Authorization"]))
            self.send_error(401, explain="secret")

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        with pytest.raises(ForecaseError, match=f"{address}.*401") as refusal:
            client.Alertmanager(f"http://me:secret%2F1@{address}/prefix/").status()
    assert requests == [("/prefix/api/v2/status", f"Basic {b64encode(b'me:secret/1').decode()}")]
    assert "secret" not in str(refusal.value)


def test_neither_a_redirect_nor_a_proxy_variable_diverts_a_call(monkeypatch):
    paths = []

    class Redirecting(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("http_proxy", url)  # a proxy is asked for the whole URL
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(ForecaseError, match="307"):
            client.Alertmanager(url).status()
        server.shutdown()
    assert paths == ["/api/v2/status"]


@pytest.mark.parametrize(
    "url",
    ["me:secret@127.0.0.1", "http://secret:1/2@127.0.0.1", "http://me:secret@127.0.0.1:99999", ""],
)
def test_a_url_that_cannot_be_read_is_not_shown(url):
    with pytest.raises(ForecaseError, match=r"--alertmanager.*http://HOST:9093") as refusal:
        client.Alertmanager(url)
    assert "secret" not in str(refusal.value)


def test_a_wrong_address_ends_the_command():
    address = f"127.0.0.1:{free_port()}"
    url = f"http://me:secret@{address}"
    for flags, named in [([], address), (["--page-url", url], "--page-url")]:
        result = forecase("forward", "--alertmanager", url, *flags)
        assert result.returncode == 2
        assert named in result.stderr
        assert "secret" not in result.stderr
