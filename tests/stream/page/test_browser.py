"""The page in Chromium."""

import csv
import io
import re
from collections import Counter
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from deploy.servers import Redis
from tests.stream.page.desk import FORMULA, MARKUP, TICKETS, case, fetch, ids, sheet, ticket
from tests.support.browser import watched_tab
from tests.support.deployment import wait_until

CASES = "td.case a:not(.ticket)"


@pytest.fixture
def tab(browser, worker):
    with watched_tab(browser, base_url=worker.url) as each:
        yield each


def test_the_list_counts_from_the_logs_time_and_loads_nothing_from_outside(worker, tab):
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto("/")
    expect(tab.locator("#clock")).to_have_text("The log's time 15 Jan 2026, 12:00")
    expect(tab.locator(".tile:not(#expected) strong")).to_have_text(["1,105", "1", "1", "1,103"])
    expect(tab.locator("td.case").first).to_contain_text("T-tight")
    tab.get_by_role("link", name="Risk of being late").click()
    late = tab.locator("tr", has_text="T-late")
    expect(late.locator(".deadline")).to_have_text("2 days ago 13 Jan 2026, 12:00")
    expect(late.locator(".risk")).to_have_text(re.compile(r"(100|>99)%\s+Overdue"))
    expect(late.locator(".reason")).to_contain_text("quiet for 6 days after Assign")

    tab.get_by_role("link", name="Next").first.click()
    expect(tab.locator(".pages").first).to_contain_text("51 to 100 of 1,105")
    tab.locator(".tile.at_risk").click()
    expect(tab.locator(CASES)).to_have_text(["T-tight"])
    assert all(each.startswith(worker.url) for each in asked)


def test_times_are_in_the_readers_zone_and_the_page_works_without_its_script(browser, worker):
    with watched_tab(browser, timezone_id="Asia/Tokyo") as tab:
        tab.goto(worker.url)
        expect(tab.locator("#clock time")).to_have_text("15 Jan 2026, 21:00")
        expect(tab.locator("#zone")).to_have_text("Asia/Tokyo")
    with watched_tab(browser, timezone_id="Asia/Tokyo", java_script_enabled=False) as tab:
        tab.goto(worker.url)
        expect(tab.locator("#clock time")).to_have_text("15 Jan 2026, 12:00")
        tab.get_by_label("team").select_option("Hardware")
        tab.get_by_role("searchbox").press("Enter")
        expect(tab.locator(CASES)).to_have_text(["T-tight"])


def test_markup_and_formulas_stay_text(tab):
    tab.goto("/")
    tab.get_by_role("searchbox").fill(MARKUP)
    expect(tab.locator(CASES)).to_have_text([MARKUP])
    expect(tab.locator("td.activity span")).to_have_text(FORMULA)
    tab.reload()
    expect(tab.get_by_role("searchbox")).to_have_value(MARKUP)
    assert tab.locator("body img, body script").count() == 0

    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download CSV").click()
    (row,) = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert row["activity"] == f"'{FORMULA}"

    tab.locator(CASES).click()
    expect(tab.locator("h1")).to_have_text(MARKUP)
    expect(tab.locator("#timeline strong")).to_have_text(["Open", FORMULA])
    assert tab.locator("body img, body script").count() == 0

    assert tab.goto(f"/case?{urlencode({'id': FORMULA})}").status == 404
    expect(tab.locator("#problem")).to_contain_text(f"There is no case {FORMULA}.")


def test_a_case_page_says_what_it_cannot_show_or_promise(tab):
    tab.goto("/case?id=T-long")
    expect(tab.locator("#timeline li").first).to_contain_text("3 earlier events are no longer kept")
    assert Counter(tab.locator("#timeline strong").all_inner_texts()) == {"Assign": 12}
    expect(tab.locator("#deadline strong")).to_have_text("in 300 days")
    expect(tab.locator("#reasons")).to_contain_text("300 days left of the 301 days allowed")
    expect(tab.locator(".notice:visible")).to_have_count(0)
    expect(tab.locator("#path tr").last).to_contain_text("Close")
    tab.goto("/case?id=T-late")
    expect(tab.locator("#reasons li").nth(1)).to_contain_text("% of the risk")

    for path in ("/case?id=T-typical", "/?q=T-typical"):
        tab.goto(path)
        expect(tab.locator("main")).to_contain_text("so this one is made up")


def test_it_refreshes_itself_and_keeps_what_is_being_typed(desk, worker, tab):
    tab.clock.install()
    tab.goto("/?label=Hardware")
    search = tab.get_by_role("searchbox")
    search.press_sequentially("T-new")
    search.press("ArrowLeft")
    expect(tab.locator("#cases")).to_contain_text("No open case matches")
    expect(tab).to_have_url(f"{worker.url}/?label=Hardware&q=T-new")

    desk.send(ticket("T-new", "Hardware", 100, ("Open", 0)))
    try:
        wait_until(lambda: ids(worker, q="T-new"))
        tab.clock.fast_forward(60_000)
        expect(tab.locator(CASES)).to_have_text(["T-new"])
        tab.keyboard.type("!")
        expect(search).to_have_value("T-ne!w")
    finally:  # the other tests count the open cases
        desk.send(ticket("T-new", "Hardware", 100, ("Close", 0), ends=True))
        wait_until(lambda: not ids(worker, q="T-new"))


def test_back_undoes_each_filter_and_a_case_leads_back_to_its_list(worker, tab):
    tab.goto("/")
    tab.get_by_label("team").select_option("Network")
    expect(tab.locator(CASES)).to_have_count(3)
    tab.get_by_role("searchbox").press_sequentially("T-l")
    with tab.expect_download() as download:  # at once, before the list has followed
        tab.get_by_role("link", name="Download CSV").click()
    assert download.value.path().read_text().count("\n") == 3
    expect(tab.locator(CASES)).to_have_text(["T-long", "T-late"])
    expect(tab.locator(".tile strong").first).to_have_text("2")

    tab.locator(CASES).first.click()
    expect(tab.get_by_role("link", name="Open the ticket")).to_have_attribute(
        "href", f"{TICKETS}T-long"
    )
    tab.get_by_role("link", name="Back to the list").click()
    expect(tab).to_have_url(f"{worker.url}/?label.team=Network&q=T-l")

    tab.get_by_label("order").select_option("deadline")
    expect(tab.locator(CASES)).to_have_text(["T-late", "T-long"])
    tab.get_by_role("searchbox").fill("T-ty")
    expect(tab.locator(CASES)).to_have_text(["T-typical"])
    tab.go_back()
    expect(tab.get_by_role("searchbox")).to_have_value("T-l")
    tab.go_back()
    expect(tab.get_by_label("order")).to_have_value("")
    expect(tab.locator(CASES)).to_have_text(["T-long", "T-late"])


def test_a_page_that_is_not_fresh_says_so_where_it_is_seen(tab):
    def answered(notice, **how):
        tab.unroute("**/?page=2")
        tab.route("**/?page=2", lambda route: route.fulfill(**how) if how else None)
        with tab.expect_request("**/?page=2"):
            tab.clock.fast_forward(60_000)
        if not how:
            tab.clock.fast_forward(11_000)
        expect(tab.locator("#stale")).to_have_text(f"{notice} What you see may be out of date.")
        expect(tab.locator("#stale")).to_be_in_viewport()
        expect(tab.locator(CASES)).to_have_count(50)

    tab.clock.install()
    tab.goto("/?page=2")
    tab.locator("td.case").last.select_text()
    tab.clock.fast_forward(60_000)
    expect(tab.locator("#stale")).to_have_text("Updates are paused while text is selected.")
    tab.locator("footer").click(position={"x": 1, "y": 1})
    tab.clock.fast_forward(60_000)
    expect(tab.locator("#stale")).to_be_hidden()

    sign_in = "Reload the page to sign in again."
    answered("The server answered 502.", status=502, content_type="text/html", body="<h1>Bad</h1>")
    answered(sign_in, status=302, headers={"Location": "/sign-in"})
    answered(f"Something other than the worker answered. {sign_in}", body="<form></form>")
    answered("The worker does not answer.")


def test_each_view_fits_a_phone_and_is_reached_by_keyboard(browser, worker):
    def tab_to(text):
        for _ in range(25):
            tab.keyboard.press("Tab")
            if tab.evaluate("document.activeElement.textContent.trim()") == text:
                with tab.expect_navigation():
                    return tab.keyboard.press("Enter")
        raise AssertionError(f"{text} is out of reach")

    def fits():
        parts = "[...document.querySelectorAll('td, time, .tile, select, svg')]"
        return tab.evaluate(f"{parts}.every((each) => each.getBoundingClientRect().right <= 390)")

    with watched_tab(browser, viewport={"width": 390, "height": 800}) as tab:
        tab.goto(worker.url)
        tab_to("Next")
        expect(tab.locator(".pages").first).to_contain_text("51 to 100")
        tab.go_back()
        tab.reload()
        assert fits()
        tab_to("T-tight")
        expect(tab.locator("#targets")).to_contain_text("until the deadline sent with the case")
        expect(tab.locator("#timeline .badge")).to_have_text("clock started")
        assert fits()
        tab_to("Outlook")
        expect(tab.locator(".tile.overdue strong")).to_have_text("1")
        assert fits()
        tab_to("Record")
        expect(tab.locator(".tile.met strong")).to_have_text("100%")
        expect(tab.locator(".map")).to_contain_text("Assign")
        assert fits()
        tab_to("January 2026")
        expect(tab.locator(".periods tbody th").last).to_have_text("5 Jan 2026")
        tab_to("Outlook")
        tab_to("Hardware")
        expect(tab.locator(CASES)).to_have_text(["T-tight"])

        tab.goto(f"{worker.url}/?q=img")  # a long id is shown whole
        assert tab.locator(".id").evaluate("(id) => id.scrollWidth <= id.clientWidth") and fits()


def test_an_old_log_is_not_listed_and_an_outage_is_explained(deployment, browser, tmp_path):
    with Redis(tmp_path / "redis") as redis, watched_tab(browser) as tab:
        deployment.redis_url = redis.url
        deployment.send(ticket("T-old", "Network", 1, ("Open", 400 * 24)))
        worker = deployment.serve()
        deployment.expect(1)
        assert case(worker, "T-old")["state"] == "not_followed"
        assert "This case is not watched" in fetch(worker, "/case", id="T-old")
        assert sheet(worker) == []
        tab.clock.install()
        tab.goto(worker.url)
        expect(tab.locator("#cases")).to_contain_text("1 case is not watched")

        redis.stop()
        for path in ("/", "/case?id=T-old", "/api/cases", "/api/case?id=T-old", "/cases.csv"):
            status, text = worker.get(path)
            assert status == 503 and "Redis cannot be reached" in text
        tab.get_by_role("link", name="Download CSV").click()
        expect(tab.locator("#stale")).to_contain_text("The file cannot be made")
        tab.clock.fast_forward(60_000)
        expect(tab.locator("#stale")).to_contain_text("Redis cannot be reached")
        expect(tab.locator("#cases")).to_contain_text("No open cases")

        asked = []
        assert tab.goto(f"{worker.url}/cases.csv").status == 503
        tab.on("request", lambda request: asked.append(request.url))
        tab.clock.run_for(60_000)
        expect(tab.locator("#problem")).to_contain_text("Redis cannot be reached")
        assert asked == []
