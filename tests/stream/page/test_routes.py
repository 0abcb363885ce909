"""The JSON, the CSV and the refusals, as a program meets them."""

import asyncio
import http.client
import json
from urllib.parse import quote

import pytest
from aiohttp import ClientPayloadError, test_utils, web

from forecase.config.settings import Rules, WorkerOptions
from forecase.stream.errors import OutageError
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.page import add_page
from forecase.stream.page.spreadsheet import as_text
from forecase.stream.state.offsets import CommittedOffset, to_json
from forecase.stream.state.redis import RedisStore
from forecase.times import DAY, HOUR
from tests.stream.page.desk import (
    DESK,
    FORMULA,
    MARKUP,
    NOW,
    OPEN,
    QUEUED,
    TICKETS,
    case,
    cases,
    fetch,
    ids,
    sheet,
    stamp,
)
from tests.support.commands import export, succeed

PAGES = ("/", "/outlook", "/record", "/case?id=T-late")
DATA = ("/api/cases", "/api/outlook", "/api/record", "/api/case?id=T-late", "/cases.csv")
ROUTES = (*PAGES, *DATA)


def answers(store, registry, paths, visible=None):
    """Each path's status and text, from a page on this store, for a person with these limits."""

    @web.middleware
    async def limit(request, handler):
        request["visible_labels"] = visible or {}
        return await handler(request)

    async def ask():
        site = web.Application(middlewares=[limit])
        add_page(
            site, WorkerOptions(), store, ModelReloader.load(registry, Rules(), "events", "cpu")
        )
        async with test_utils.TestClient(test_utils.TestServer(site)) as client:
            responses = {path: await client.get(path) for path in paths}
            return {path: (each.status, await each.text()) for path, each in responses.items()}

    return asyncio.run(ask())


def test_what_can_be_saved_comes_first_and_the_totals_are_the_gauges(worker):
    listed = cases(worker)
    assert listed["totals"] == {
        "open": OPEN,
        "overdue": 1,
        "at_risk": 1,
        "fine": OPEN - 2,
        "paused": 0,
    }
    assert worker.metric("forecase_cases_open") == OPEN
    assert listed["cases"][0]["case_id"] == "T-tight"
    assert ids(worker, page=2, size=1_000)[-2:] == ["T-typical", "T-late"]
    assert set(ids(worker, sort="risk")[:2]) == {"T-late", "T-tight"}
    risks = [each["deadline_risk"] for each in cases(worker, sort="risk")["cases"]]
    assert len(risks) == 50 and risks == sorted(risks, reverse=True)

    (late,) = cases(worker, status="overdue")["cases"]
    assert late.pop("factors")[0]["text"] == late["reason"]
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
        "assignee": "",
        "ticket_url": f"{TICKETS}T-late",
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
        ({"q": "U\u0308#"}, {MARKUP}),
        ({"label.team": "Hardware"}, {"T-tight"}),
        ({"assignee": "Zoë", "target": "default"}, {"T-tight"}),
        ({"assignee": "(none)", "label.team": "Network", "status": "overdue"}, {"T-late"}),
        ({"due_within": "61m"}, {"T-tight"}),
        ({"due_within": "59m"}, set()),
    ],
)
def test_filters_pick_the_same_cases_in_json_and_csv(worker, filters, expected):
    assert set(ids(worker, **filters)) == expected
    assert cases(worker, **filters)["matching"] == len(expected)
    assert cases(worker, **filters)["totals"][filters.get("status", "open")] == len(expected)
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
    for cell in ("000123", "1E5", "1.50", "3-4", "12:30", "MAR1", "1 June", "true", "1" * 12):
        assert as_text(cell) == f"'{cell}"
    for cell in ("123", "0", "INC0000045", "T-1", "E5", "Mary 1", "3 - Moderate", "May", ""):
        assert as_text(cell) == cell
    assert row["ticket_url"] == TICKETS + quote(MARKUP, safe="")
    assert as_text("a;=1\t=2\n=3") == "a;'=1\t'=2\n'=3"


def test_a_case_has_the_forecast_that_was_published(desk, worker):
    detail = case(worker, "T-tight")
    forecast = detail["forecast"]
    (published,) = desk.expect(1, id=forecast["id"])
    assert forecast["deadline_risk"] == pytest.approx(published["deadline_risk"], abs=1e-3)
    assert forecast["next_activities"][0]["activity"] == "Resolve"
    assert (detail["state"], detail["status"], detail["earlier_events"]) == ("open", "at_risk", 0)
    assert detail["reasons"][0].endswith("left of the 31 hours allowed")
    assert detail["factors"][0]["kind"] == "deadline"
    assert [each["activity"] for each in detail["path"]] == ["Resolve", "Close"]
    assert detail["path"][-1]["time"] == forecast["expected_end"]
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
        ("/api/cases?stauts=fine", 400, "There is no parameter 'stauts'. Did you mean 'status'?"),
        ("/cases.csv?team=Network", 400, "Did you mean 'label.team'?"),
        ("/api/cases?status=fine&status=paused", 400, "status is given twice"),
        ("/api/cases?sort=label.tier", 400, "sort must be one of urgency, case"),
        ("/api/outlook?target=reply", 400, "target must be one of default"),
        ("/?due_within=soon", 400, "due_within must be a duration"),
        ("/api/record?from=2026-13", 400, "from must be a month"),
        ("/record?status=fine", 400, "There is no parameter 'status'"),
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

    for path in ROUTES:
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


def test_the_live_answers_are_those_of_the_commands(worker, registry, tmp_path):
    log = export(tmp_path / "log.csv", DESK), "--registry", registry.folder, "--json"
    report = json.loads(succeed("report", *log).stdout)
    record, outlook = (json.loads(fetch(worker, f"/api/{each}")) for each in ("record", "outlook"))
    assert record == {key: report[key] for key in ("as_of", "targets", "moves")}
    assert outlook == report["outlook"] | {"as_of": stamp(NOW)}
    assert (record["targets"]["default"]["met"], outlook["overdue"]) == (1, 1)

    listed = json.loads(succeed("cases", *log, "--ticket-url", TICKETS + "{case_id}").stdout)
    pages = [cases(worker, page=page, size=1_000) for page in (1, 2)]
    assert listed == pages[0] | {"size": OPEN, "cases": pages[0]["cases"] + pages[1]["cases"]}

    today = worker.metric("forecase_breaches_expected", within="today", label="Hardware")
    assert today == outlook["by_label"]["team"]["Hardware"]["today"]["expected"] > 0.7
    assert worker.metric("forecase_results_total", result="met", label="Network") == 1
    assert worker.metric("forecase_scored_risks_total") == 2
    brier = worker.metric("forecase_risk_squared_error_total") / 2
    assert brier == pytest.approx(record["targets"]["default"]["brier"], abs=1e-4)


@pytest.mark.usefixtures("worker")
def test_a_person_with_limits_learns_nothing_of_other_cases(desk, registry):
    store, asked = RedisStore(desk.redis_url, desk.process), "/?label.team=Network&q=T-"
    paths = [*ROUTES, asked, "/api/case?id=T-none", "/api/case?id=T-done", "/case?id=T-tight"]
    found = answers(store, registry, paths, {"team": frozenset(["Hardware"])})
    for path, (status, text) in found.items():
        assert status == (404 if "?id=" in path and "T-tight" not in path else 200)
        assert "Accounts" not in text and ("Network" not in text or path == asked)
        assert "T-late" not in text or status == 404
    missing, hidden = (found[f"/api/case?id={each}"][1] for each in ("T-none", "T-done"))
    assert missing.replace("T-none", "T-done") == hidden
    listed, outlook, record = (json.loads(found[each][1]) for each in DATA[:3])
    assert (listed["totals"]["open"], outlook["open"], outlook["overdue"]) == (1, 1, 0)
    assert record["targets"]["default"]["met"] == 0
    assert sum(each["count"] for each in record["moves"]) == 3

    (text,) = answers(store, registry, DATA[:1], {"tier": frozenset(["", "gold"])}).values()
    assert json.loads(text[1])["matching"] == 0


@pytest.mark.usefixtures("worker")
def test_during_a_rebuild_programs_are_refused_and_people_are_warned(desk, registry):
    class Rebuilding(RedisStore):
        def metadata(self):
            return super().metadata() | {"rebuild": to_json({0: CommittedOffset("topic", 1, 1, 0)})}

    found = answers(Rebuilding(desk.redis_url, desk.process), registry, ROUTES)
    for path, (status, text) in found.items():
        assert status == (503 if path in DATA else 200) and "Redis is being rebuilt" in text
