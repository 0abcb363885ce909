"""docs/going-live.md as written, but for its addresses: each recipe, and the way to an alert."""

import csv
import hmac
import json
import re
import shlex
import sys
import time
import tomllib
from base64 import b64encode
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
import urllib3

from deploy.servers import free_port
from forecase.events.event import Event, decode_event
from forecase.events.synced import without_notices
from forecase.simulation import simulate
from forecase.times import DAY, WEEK
from tests.support.alertmanager import alertmanager_in, held
from tests.support.commands import succeed
from tests.support.deployment import Deployment, wait_until

PAGE = Path(__file__).parents[2] / "docs" / "going-live.md"
TOPIC = "helpdesk.public.status_changes"
BERLIN = ZoneInfo("Europe/Berlin")
SERVICES = ("serve", "archive", "forward")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def section(page, heading):
    return page.partition(f" {heading}\n")[2].partition("\n##")[0]


def write_export(name, header, events):
    with Path(name).open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(header)
        for each in events:
            local = f"{datetime.fromtimestamp(each.time, BERLIN):%F %T}"
            attributes = each.attributes["priority"], each.attributes["team"]
            rows.writerow([each.case_id, each.activity, local, each.resource, *attributes])


def ticket(number, activity, when, priority):
    attributes = {"priority": priority, "team": "Network"}
    return Event(number, activity, when, "desk-2", attributes=attributes)


def test_the_page_leads_from_an_export_to_an_alert_and_its_resolution(
    kafka, redis, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with (
        alertmanager_in(tmp_path / "alertmanager") as alertmanager,
        Deployment(kafka.address, redis.url, None, tmp_path, "desk") as deployment,
    ):
        http, page = f"127.0.0.1:{free_port()}", PAGE.read_text()
        servers = {9092: kafka, 6379: redis, 9093: alertmanager}
        page = page.replace("127.0.0.1:8066", http)
        for port, server in servers.items():
            page = page.replace(f"127.0.0.1:{port}", server.address)
        recipe, (subscriber,) = section(page, "A topic: Debezium"), blocks(page, "python")
        settings = blocks(page, "toml")[0] + blocks(recipe, "toml")[0]
        for other in ("From an export", "From a webhook"):
            page = page.replace(section(page, other), "")

        def firing():
            return {each["labels"]["case_id"] for each in held(alertmanager)}

        def happen(event):
            message = json.loads(*blocks(recipe, "json"))
            clock = datetime.fromtimestamp(event.time, BERLIN).replace(tzinfo=UTC)
            message["after"] |= event.attributes | {
                "ticket_id": int(event.case_id),
                "status": event.activity,
                "changed_at": int(clock.timestamp() * 1_000),
            }
            deployment.send([message, {"op": "d"}, None], TOPIC, partition=0)

        now, header = time.time() // 1, blocks(page, "csv")[0].splitlines()[0].split(",")
        write_export("history.csv", header, simulate(60, begins=now - 20 * WEEK))
        opened = ticket("7", "Open", now - 10 * DAY, "low")
        write_export("open.csv", header, [opened, ticket("8", "Open", now - 60 * DAY, "high")])
        for age, activity in ((90, "Open"), (60, "Resolve"), (30, "Close")):
            happen(ticket("6", activity, now - age, "low"))  # and Kafka makes the topic

        running, printed = {}, ""
        for line in "".join(blocks(page, "sh")).splitlines():
            _, command, *arguments = shlex.split(line)
            if command == "train":
                Path("forecase.toml").write_text(Path("forecase.toml").read_text() + settings)
            if command == "seed":
                wait_until(lambda: running["serve"].is_healthy)
                wait_until(lambda: list(Path().glob("archive/*/*.parquet")))
            if command in SERVICES:
                running[command] = deployment.start(command, *arguments, url=f"http://{http}")
            else:
                printed += succeed(command, *arguments).stdout
        assert "ok      activities: the model knows 100%" in printed
        assert not re.search("^(note|FAILED)", printed, re.MULTILINE)
        assert len(subscriber.splitlines()) == 10
        listener = deployment.start("-c", subscriber, program=[sys.executable])

        # Ticket 8 was late before it was seeded. Ticket 7 had 20 working days, and gets 8 hours.
        wait_until(lambda: firing() == {"8"})
        happen(opened)
        happen(ticket("7", "Triage", now, "high"))
        wait_until(lambda: firing() == {"7", "8"})
        (alert,) = [each for each in held(alertmanager) if each["labels"]["case_id"] == "7"]
        labels = [alert["labels"][name] for name in ("case_id", "kind", "team")]
        assert labels == ["7", "missed", "Network"]
        worker = running["serve"]
        assert worker.get(alert["generatorURL"].removeprefix(worker.url))[0] == 200
        happen(ticket("7", "Resolve", now + 1, "high"))
        wait_until(lambda: firing() == {"8"})
        happen(ticket("7", "Close", now + 2, "high"))

        answers = deployment.expect(3, trigger="event")
        assert [each["position"] for each in answers] == [2, 3, 4]
        wait_until(lambda: worker.metric("forecase_predictions_total", trigger="event") == 3)
        assert worker.metric("forecase_unseen_activities_total") == 0
        (missed,) = deployment.expect(1, "alerts", case_id="7")
        again = [missed, missed | {"id": "new", "case_id": "9"}]
        deployment.send(again, "desk.alerts", partition=0)
        wait_until(lambda: "missed 9" in listener.output and "missed 7" in listener.output)
        assert listener.output.count("missed 7") == 1

        wait_until(lambda: len(pd.read_parquet("archive")) == 4)
        assert pd.read_parquet("archive")["resource"].isna().all()


def test_the_servicenow_recipe_needs_only_init(kafka, redis, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, events = PAGE.read_text(), simulate(60)
    recipe = section(page, "An export: ServiceNow")
    rows = [
        f"{e.case_id},{e.activity},{datetime.fromtimestamp(e.time, BERLIN):%F %T},3 - Moderate\n"
        for e in events
    ]
    Path("history.csv").write_text(blocks(recipe, "csv")[0] + "".join(rows))
    succeed(*shlex.split(blocks(page, "sh")[0])[1:])
    assert tomllib.loads(Path("forecase.toml").read_text())["end_activity"] == ["Resolve", "Close"]
    with Deployment(kafka.address, redis.url, None, tmp_path) as deployment:
        succeed(*blocks(section(page, "From an export"), "sh")[0].split()[1:], *deployment.flags)
        sent = without_notices(list(map(decode_event, deployment.everything("events"))))
        example = ("INC0010042", "New", datetime(2026, 3, 2, 9, 15, tzinfo=BERLIN).timestamp())
        assert sorted((e.case_id, e.activity, e.time) for e in sent) == sorted(
            [example, *((e.case_id, e.activity, e.time) for e in events)]
        )


def signed_by_jira(body, key):
    return {"X-Hub-Signature": f"sha256={hmac.new(key, body, 'sha256').hexdigest()}"}


def signed_by_zendesk(body, key):
    stamp = "2026-03-02T09:02:08Z"
    signature = b64encode(hmac.digest(key, stamp.encode() + body, "sha256")).decode()
    name = "X-Zendesk-Webhook-Signature"
    return {name: signature, f"{name}-Timestamp": stamp}


@pytest.mark.parametrize(
    ("system", "sign", "other", "expected"),
    [
        (
            *("Jira", signed_by_jira, {"issue_event_type_name": "issue_commented"}),
            Event("DESK-1042", "In Progress", 1772442127, "5b10a", event_id="1772442127000"),
        ),
        (
            *("Zendesk", signed_by_zendesk, {"type": "zen:event-type:ticket.comment_added"}),
            Event("1042", "OPEN", 1772442127, "77", event_id="cbe4028c"),
        ),
    ],
)
def test_a_webhooks_recipe(kafka, redis, tmp_path, monkeypatch, system, sign, other, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORECASE_RECEIVE_SECRET", secret := "what the ticket system was given")
    page, address = PAGE.read_text(), f"127.0.0.1:{free_port()}"
    recipe = section(page, f"A webhook: {system}")
    Path("forecase.toml").write_text(*blocks(recipe, "toml"))
    with Deployment(kafka.address, redis.url, None, tmp_path) as deployment:
        command = blocks(section(page, "From a webhook"), "sh")[0].split()[1:]
        where = "--listen", address
        receiver = deployment.start(*command, *deployment.flags, *where, url=f"http://{address}")
        wait_until(lambda: receiver.is_healthy)

        def post(record, key=secret):
            headers = sign(body := json.dumps(record).encode(), key.encode())
            return urllib3.request(
                "POST", f"{receiver.url}/events", body=body, headers=headers, timeout=60
            ).status

        record = json.loads(*blocks(recipe, "json"))
        assert [post(record, "wrong"), post(record | other), post(record)] == [401, 200, 200]
        (event,) = map(decode_event, deployment.everything("events"))
        assert event.attributes["priority"].lower() == "high"
        event.attributes = None
        assert (event, receiver.stop()) == (expected, 0)
