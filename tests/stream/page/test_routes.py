"""The JSON, the CSV and the refusals, as a program meets them."""

import asyncio
import http.client
import json

import pytest
from aiohttp import ClientPayloadError, test_utils, web

from forecase.config.settings import Rules, WorkerOptions
from forecase.stream.errors import OutageError
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.page import add_page
from forecase.stream.page.spreadsheet import as_text
from forecase.stream.state.redis import RedisStore
from forecase.times import DAY, HOUR
from tests.stream.page.desk import (
    DESK,
    FORMULA,
    MARKUP,
    NOW,
    OPEN,
    QUEUED,
    case,
    cases,
    fetch,
    ids,
    sheet,
    stamp,
)


def test_the_riskiest_come_first_and_the_totals_are_the_gauges(worker):
    listed = cases(worker)
    assert listed["totals"] == {
        "open": OPEN,
        "overdue": 1,
        "at_risk": 1,
        "fine": OPEN - 2,
        "paused": 0,
    }
    assert worker.metric("forecase_cases_open") == OPEN
    assert {each["case_id"] for each in listed["cases"][:2]} == {"T-late", "T-tight"}
    risks = [each["deadline_risk"] for each in listed["cases"]]
    assert len(risks) == 50 and risks == sorted(risks, reverse=True)

    (late,) = cases(worker, status="overdue")["cases"]
    assert late.pop("reason").startswith("quiet for 6 days after Assign; half of the cases")
    assert late["deadline"] <= late.pop("checked") <= late["as_of"]
    clock = late.pop("targets")["default"]
    assert (clock["allowed_seconds"], clock["used_seconds"]) == (100 * HOUR, 148 * HOUR)
    assert late == {
        "case_id": "T-late",
        "status": "overdue",
        "deadline_risk": pytest.approx(1, abs=0.01),
        "activity": "Assign",
        "labels": {"team": "Network"},
        "position": 3,
        "started": stamp(NOW - 148 * HOUR),
        "last_event": stamp(NOW - 144 * HOUR),
        "deadline": stamp(NOW - 2 * DAY),
        "deadline_source": "event",
        "paused": False,
        "as_of": stamp(NOW),
        "target": "default",
        "needs_seeding": False,
    }


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"status": "at_risk", "activity": "", "label": "", "q": ""}, {"T-tight"}),
        ({"activity": "Assign"}, {"T-late", "T-long"}),
        ({"label": "Network"}, {"T-late", "T-long", "T-typical"}),
        ({"label": "Network", "status": "fine", "activity": "Assign"}, {"T-long"}),
        ({"q": " t-L "}, {"T-late", "T-long"}),
        ({"q": "t-l", "status": "overdue"}, {"T-late"}),
        ({"q": "Ü#"}, {MARKUP}),
        ({"q": "T-done"}, set()),
        ({"q": "*"}, set()),
        ({"label": "Nobody"}, set()),
    ],
)
def test_filters_pick_the_same_cases_in_json_and_csv(worker, filters, expected):
    assert set(ids(worker, **filters)) == expected
    assert cases(worker, **filters)["matching"] == len(expected)
    assert [row["case_id"] for row in sheet(worker, **filters)] == ids(worker, **filters)


def test_every_gauge_links_to_the_cases_that_it_counts(worker):
    samples = worker.samples("forecase_cases_open")
    assert len(samples) == 5
    for sample in samples:
        filters = {name: sample.labels[name] for name in ("activity", "label")}
        assert len(sheet(worker, **filters)) == sample.value


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ({}, OPEN),
        ({"label": "Accounts"}, QUEUED),
        ({"q": "Q-"}, QUEUED),
        ({"q": "Q-0", "status": "fine"}, 1_000),
    ],
)
def test_pages_hold_each_case_once_and_the_csv_holds_them_all(worker, filters, count):
    paged = [each for page in (1, 2, 3, 4) for each in ids(worker, page=page, size=400, **filters)]
    assert len(paged) == len(set(paged)) == count == cases(worker, **filters)["matching"]
    assert [row["case_id"] for row in sheet(worker, page=2, **filters)] == paged


def test_no_cell_of_the_csv_is_a_formula(worker):
    (row,) = sheet(worker, q="<img")
    assert (row["case_id"], row["activity"], row["team"]) == (MARKUP, f"'{FORMULA}", "'@team")
    assert (row["deadline"], row["position"]) == (stamp(NOW + 200 * DAY), "2")
    for cell in ("+1", "-1", "@A1", " =1", "\uff1d1", '"=1'):
        assert as_text(cell) == f"'{cell}"
    assert as_text("a;=1\t=2\n=3") == "a;'=1\t'=2\n'=3"


def test_a_case_has_the_forecast_that_was_published(desk, worker):
    detail = case(worker, "T-tight")
    forecast = detail["forecast"]
    (published,) = desk.expect(1, id=forecast["id"])
    assert forecast["deadline_risk"] == pytest.approx(published["deadline_risk"], abs=1e-3)
    assert forecast["next_activities"][0]["activity"] == "Resolve"
    assert (detail["state"], detail["status"], detail["earlier_events"]) == ("open", "at_risk", 0)
    assert detail["reasons"][0].endswith("left of the 31 hours allowed")
    assert [(each["activity"], each["timestamp"]) for each in detail["events"]] == [
        (event.activity, stamp(event.time)) for event in DESK if event.case_id == "T-tight"
    ]


def test_a_closed_case_says_how_it_ended(worker):
    detail = case(worker, "T-done")
    assert (detail["state"], detail["ended"]) == ("ended", stamp(NOW - 4 * DAY))
    assert (detail["forecast"], detail["reasons"]) == (None, ["ended 24 hours before its deadline"])
    assert "Ended in time" in fetch(worker, "/case", id="T-done")


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/?status=late", 400, "status must be one of fine, at_risk, overdue"),
        ("/api/cases?page=0", 400, "page must be a whole number"),
        (f"/api/cases?page={'9' * 5_000}", 400, "page must be a whole number"),
        ("/api/cases?size=1001", 400, "size must be a whole number from 1 to 1000"),
        ("/cases.csv?status=%00", 400, "status must be one of"),
        ("/case", 400, "Name a case"),
        ("/case?id=T-none", 404, "There is no case T-none"),
        ("/api/case?id=%FF", 404, "There is no case"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_what_is_wrong(worker, path, status, message):
    answer, text = worker.get(path)
    assert answer == status
    assert message in (json.loads(text)["error"] if path.startswith("/api/") else text)


def test_it_is_read_only_and_answers_only_to_loopback_names(worker):
    def ask(path, host, method="GET"):
        connection = http.client.HTTPConnection(worker.url.removeprefix("http://"))
        try:
            connection.request(method, path, headers={"Host": host})
            response = connection.getresponse()
            return response.status, response.getheader("Content-Security-Policy", "")
        finally:
            connection.close()

    for path in ("/", "/case?id=T-late", "/api/cases", "/api/case?id=T-late", "/cases.csv"):
        for host in ("localhost:8066", "127.0.0.1", "[::1]:8066", "worker-1:8066"):
            status, policy = ask(path, host)
            assert status == 200 and "default-src 'none'" in policy and "unsafe" not in policy
        for host in ("desk.example:8066", "localhost.example", "127.0.0.1.example", "[", ""):
            assert ask(path, host)[0] == 403
        assert ask(path, "localhost", "POST")[0] == 405
    assert ask("/metrics", "desk.example")[0] == 200


@pytest.mark.usefixtures("worker")
def test_a_download_that_loses_redis_breaks_off_and_a_public_site_takes_any_name(desk, registry):
    class FailsMidway(RedisStore):
        reads = 0

        def states(self, case_ids):
            self.reads += 1
            if self.reads > 1:
                raise OutageError("Redis", "gone")
            return super().states(case_ids)

    async def download():
        site, models = web.Application(), ModelReloader.load(registry, Rules(), "events", "cpu")
        options = WorkerOptions(page_url="https://desk.example/cases")
        add_page(site, options, FailsMidway(desk.redis_url, desk.process), models)
        async with test_utils.TestClient(test_utils.TestServer(site)) as client:
            response = await client.get("/cases.csv", headers={"Host": "desk.example"})
            assert response.status == 200
            with pytest.raises(ClientPayloadError):
                await response.read()

    asyncio.run(download())
