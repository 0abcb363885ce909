"""docs/going-live.md as written, but for its addresses: from an export to a resolved alert."""

import csv
import json
import re
import shlex
import sys
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from deploy.servers import free_port
from forecase.events.event import Event
from forecase.simulation import simulate
from forecase.times import DAY, WEEK
from tests.support.alertmanager import alertmanager_in, held
from tests.support.commands import succeed
from tests.support.deployment import Deployment, wait_until

PAGE = Path(__file__).parents[2] / "docs" / "going-live.md"
TOPIC = "helpdesk.public.status_changes"
SERVICES = ("serve", "archive", "forward")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def write_export(name, header, events):
    with Path(name).open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(header)
        for each in events:
            local = f"{datetime.fromtimestamp(each.time, ZoneInfo('Europe/Berlin')):%F %T}"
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
        (settings,), (subscriber,) = blocks(page, "toml"), blocks(page, "python")
        Path("forecase.toml").write_text(settings)

        def firing():
            return {each["labels"]["case_id"] for each in held(alertmanager)}

        def happen(event):
            message = json.loads(*blocks(page, "json"))
            message["payload"]["after"] |= event.attributes | {
                "ticket_id": int(event.case_id),
                "status": event.activity,
                "changed_at": int(event.time * 1_000),
            }
            deployment.send([message, {"payload": {"op": "d"}}, None], TOPIC, partition=0)

        now, header = time.time() // 1, blocks(page, "csv")[0].splitlines()[0].split(",")
        write_export("history.csv", header, simulate(60, begins=now - 20 * WEEK))
        opened = ticket("7", "Open", now - 10 * DAY, "low")
        write_export("open.csv", header, [opened, ticket("8", "Open", now - 60 * DAY, "high")])
        for age, activity in ((90, "Open"), (60, "Resolve"), (30, "Close")):
            happen(ticket("6", activity, now - age, "low"))  # and Kafka makes the topic

        running, printed = {}, ""
        for line in "".join(blocks(page, "sh")).splitlines():
            _, command, *arguments = shlex.split(line)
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
