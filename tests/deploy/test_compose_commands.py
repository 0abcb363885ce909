"""The compose file's forecase commands, run as they are written, against real servers."""

import csv
import secrets
from datetime import UTC, datetime, timedelta

import pytest

from forecase.config.settings import KafkaOptions
from forecase.logs import read_log
from forecase.models.registry import Registry
from forecase.stream.kafka.topics import Topics
from tests.deploy.compose import Stack
from tests.support.deployment import Deployment, forecase, wait_until


def test_the_demo_fills_the_gauges_and_goes_on_after_a_second_up(kafka, redis, tmp_path):
    registry, archive = (tmp_path / "data/demo" / name for name in ("registry", "archive"))

    def sent():
        with Topics(KafkaOptions(kafka.address, "demo")) as topics:
            return topics.offsets().messages

    with Stack(kafka, redis, tmp_path) as stack:
        assert stack.run("model")[0] == 0
        assert not stack.passes_health_check("worker")
        worker, feed, archiver, retrain = map(stack.start, ["worker", "feed", "archive", "retrain"])
        wait_until(lambda: worker.is_healthy and worker.metric("forecase_events_total") > 10)
        # While the feed runs: where it happens to stop, this team may have no open case.
        wait_until(lambda: worker.metric("forecase_cases_open", team="Hardware"))
        feed.stop()
        wait_until(lambda: stack.passes_health_check("worker"))
        wait_until(lambda: "Too little new data" in retrain.output)

        assert stack.run("model")[0] == 0
        assert len(Registry(registry).versions()) == 1
        before, feed = sent(), stack.start("feed")
        wait_until(lambda: sent() > before + 5)
        feed.stop()

        wait_until(lambda: any(archive.rglob("*.parquet")))
        wait_until(
            lambda: len(read_log(archive).table) == worker.metric("forecase_events_total") == sent()
        )
        assert (archiver.stop(), worker.stop()) == (0, 0)

    table = read_log(archive).table
    archived = sorted(zip(table["case_id"], table["activity"], strict=True))
    with (tmp_path / "data/demo/feed.csv").open() as file:
        simulated = [(row["case_id"], row["activity"]) for row in csv.DictReader(file)]
    assert archived == sorted(simulated[: len(archived)])
    assert [each.name for each in stack.data.iterdir()] == ["demo"]
    assert not any((tmp_path / "no-input").iterdir())


def test_a_log_of_ones_own_gets_the_wall_clock_and_no_simulated_event(kafka, redis, tmp_path):
    process, folder = f"test-{secrets.token_hex(4)}", tmp_path / "input"
    folder.mkdir()
    log = forecase("simulate", "--cases", 100).stdout.replace("case_id", "Number", 1)
    (folder / "my tickets.csv").write_text(log)
    (folder / "forecase.toml").write_text('case = "Number"\nlabel = ["team"]\ndeadline = "1h"\n')
    variables = {
        "FORECASE_PROCESS": process,
        "FORECASE_INPUT": str(folder),
        "FORECASE_LOG": "my tickets.csv",
    }
    with (
        Stack(kafka, redis, tmp_path, **variables) as stack,
        Deployment(kafka.address, redis.url, None, tmp_path, process) as producer,
    ):
        assert stack.run("model")[0] == 0
        assert stack.run("feed") == (0, "")
        worker, retrain = stack.start("worker"), stack.start("retrain")
        stack.start("archive")
        opened = (datetime.now(UTC) - timedelta(hours=2)).isoformat()
        event = {"case_id": "R-1", "activity": "Open", "timestamp": opened}
        producer.send([event | {"attributes": {"team": "Network"}}])

        wait_until(lambda: worker.metric("forecase_cases_overdue", label="Network") == 1)
        wait_until(lambda: worker.metric("forecase_events_total") == 1)
        wait_until(lambda: "Too little new data" in retrain.output)
        (file,) = wait_until(lambda: list((stack.data / process).rglob("events-*.parquet")))

    (archived,) = read_log(file.parents[1], attributes=None).events()
    assert (archived.case_id, archived.attributes) == ("R-1", {"team": "Network"})
    assert [each.name for each in stack.data.iterdir()] == [process]


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"FORECASE_LOG": "tickets.csv"}, "Set FORECASE_PROCESS"),
        ({"FORECASE_PROCESS": "tickets"}, "Set FORECASE_INPUT and FORECASE_LOG"),
    ],
)
def test_half_of_the_settings_train_nothing(kafka, redis, tmp_path, variables, advice):
    with Stack(kafka, redis, tmp_path, **variables) as stack:
        code, output = stack.run("model")
    assert code == 2 and advice in output
    assert not list(tmp_path.rglob("registry"))
