"""Sign-in in Chromium on two real workers, and what one team can learn of another by any route."""

import re
from itertools import product
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from forecase.config.settings import Rules, WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.events.event import Event
from forecase.simulation import BEGINS
from forecase.stream.model_reloader import ModelReloader
from forecase.stream.state.memory import MemoryStore
from forecase.stream.state.redis import RedisStore
from forecase.stream.state.store import SHARDS
from forecase.stream.worker.http import make_site
from forecase.times import DAY, HOUR
from tests.stream.page.desk import stamp
from tests.stream.signin.company import (
    API_TOKEN,
    METRICS_TOKEN,
    access_token,
    ask,
    enter_password,
)
from tests.support.commands import call
from tests.support.deployment import PATIENCE_SECONDS, Deployment, wait_until

NOW = BEGINS + 40 * DAY
WITHOUT_CASES = {"/healthz", "/page.css", "/page.js", "/sign-in", "/signed-in", "/sign-out"}
# Whatever has ZZ in it belongs to another team, or to none.
QUERIES = [
    {},
    {"size": 1, "page": 2},
    {"q": "Z"},
    {"status": "overdue"},
    {"sort": "assignee"},
    {"by": "week"},
    {"target": "default"},
    *({name: value} for name in ("label", "label.team") for value in ("ZZteam", "(none)")),
    {"activity": "ZZstep"},
    {"assignee": "ZZperson"},
    *({"id": f"{team}-{each}"} for team in ("N", "ZZ") for each in ("late", "fresh", "done")),
]


def tickets(prefix, team, step, person):
    def case(name, due_in_days, *steps, ends=False):
        attributes = team and {"team": team}
        events = [
            Event(f"{prefix}-{name}", activity, NOW - hours * HOUR, person, attributes=attributes)
            for activity, hours in steps
        ]
        events[0].deadline, events[-1].end = NOW + due_in_days * DAY, ends
        return events

    return [
        *case("late", -2, ("Open", 148), (step, 146)),
        *case("fresh", 9, ("Open", 0)),
        *case("done", -3, ("Open", 120), (step, 98), ("Close", 96), ends=True),
        *case("met", 3, ("Open", 20), ("Close", 2), ends=True),
    ]


@pytest.fixture(scope="module")
def desk(kafka, redis, _first_registry, tmp_path_factory):
    folder = tmp_path_factory.mktemp("signin")
    with Deployment(kafka.address, redis.url, _first_registry.folder, folder) as each:
        yield each


@pytest.fixture(scope="module")
def settings(provider, page_url):
    return [
        *("--clock", "events", "--page-url", page_url, "--session-length", "1h"),
        *("--oidc-issuer", provider.issuer, "--oidc-audience", "cases"),
        *("--oidc-client-id", "page", "--oidc-client-secret", provider.clients["page"].secret),
        *("--allow-claim", "groups=desk", "--label-claim", "team=teams"),
        *("--see-all-claim", "groups=leads", "--api-token", API_TOKEN),
        *("--metrics-token", METRICS_TOKEN),
    ]


@pytest.fixture(scope="module")
def workers(desk, settings, page_url):
    """The first is at --page-url. Only the team Network has cases so far."""
    first = desk.serve(*settings, "--http", page_url.removeprefix("http://"), wait=False)
    first.url = page_url
    both = [first, desk.serve(*settings, wait=False)]

    def partitions(worker):
        text = ask(f"{worker.url}/metrics", METRICS_TOKEN).text
        return re.search(r"^forecase_partitions\S* (.*)", text, re.MULTILINE)[1]

    wait_until(lambda: all(each.is_healthy and partitions(each) == "2.0" for each in both))
    # One in each partition, so that both workers' clocks reach the present.
    ticks = [Event(f"N-{n}", "Open", NOW, attributes={"team": "Network"}) for n in range(4)]
    desk.send(ticks, spread=len(ticks))
    desk.expect(len(ticks), trigger="event")
    send(desk, page_url, tickets("N", "Network", "Triage", "Ada"))
    return both


@pytest.fixture(scope="module")
def routes(provider, _first_registry):
    """From the router, so that a new route is tested too."""
    models = ModelReloader.load(_first_registry, Rules(), "events", "cpu", follows=False)
    options = SignInOptions(provider.issuer, "page")
    site = make_site(WorkerOptions(), options, "routes", MemoryStore(), models, None, None)
    found = {(each.method, each.resource.canonical) for each in site.router.routes()}
    assert {path for _, path in found} > WITHOUT_CASES | {"/", "/cases.csv", "/metrics"}
    return sorted(each for each in found if each[1] not in WITHOUT_CASES)


@pytest.fixture
def tab(browser, workers):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1_000)
        yield context.new_page()


def send(desk, url, events):
    """Returns once nothing more will change."""
    before, store = len(desk.read(trigger="event")), RedisStore(desk.redis_url, desk.process)
    desk.send(sorted(events, key=lambda each: each.time))
    desk.expect(before + len(events), trigger="event")
    wait_until(lambda: ask(f"{url}/api/cases", API_TOKEN).json().get("as_of") == stamp(NOW))
    wait_until(lambda: not store.due(range(SHARDS), NOW, 1))


def sign_in(tab, url, person):
    tab.goto(url)
    enter_password(tab, person)
    tab.wait_for_url(url)


def cookies_of(tab):
    return {each["name"]: each["value"] for each in tab.context.cookies()}


def test_no_route_answers_without_sign_in_or_to_a_token_for_another_audience(
    workers, routes, provider, page_url
):
    tokens = {
        None: 401,
        access_token(provider, "lead", "payroll"): 401,
        access_token(provider, "teamless"): 403,
        access_token(provider, "outsider"): 403,
    }
    for (method, path), (token, status) in product(routes, tokens.items()):
        answer = ask(f"{page_url}{path}?id=N-late", token, method)
        assert (answer.status_code, "N-late" in answer.text) == (status, False), path
    assert ask(f"{page_url}/healthz").text == "ok\n"
    urls = [f"{each.url}/metrics" for each in workers]
    wait_until(lambda: any('team="Network"' in ask(each, METRICS_TOKEN).text for each in urls))
    assert ask(f"{page_url}/api/cases", METRICS_TOKEN).status_code == 401


def test_a_link_leads_through_the_provider_to_its_case_on_every_worker(tab, workers, desk):
    first, second = workers
    sign_in(tab, f"{first.url}/case?id=N-late", "network")
    expect(tab.locator("h1")).to_contain_text("N-late")
    expect(tab.locator("header")).to_contain_text("Network")
    assert tab.evaluate("document.cookie").count("forecase") == 0
    tab.goto(second.url)
    expect(tab.locator("main")).to_contain_text("N-fresh")
    assert tab.url == f"{second.url}/"

    (key,) = desk.redis.keys(f"{desk.process}:session:*")
    assert 3_600 - PATIENCE_SECONDS < desk.redis.ttl(key) <= 3_600
    (cookie,) = [value for name, value in cookies_of(tab).items() if "forecase" in name]
    assert cookie.encode() not in key + desk.redis.get(key)

    desk.redis.pexpire(key, 1)
    tab.evaluate("refresh()")
    expect(tab.locator("main")).to_contain_text("Your session has ended")
    assert "N-fresh" not in tab.content()
    assert ask(f"{first.url}/api/cases", cookies=cookies_of(tab)).status_code == 401


def test_signing_out_ends_the_session_on_every_worker(tab, workers, provider):
    first, second = workers
    sign_in(tab, f"{first.url}/", "lead")
    copied = cookies_of(tab)
    assert ask(f"{second.url}/cases.csv", cookies=copied).status_code == 200
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.locator("h1")).to_have_text("Signed out")
    assert [ask(f"{w.url}/cases.csv", cookies=copied).status_code for w in workers] == [401, 401]
    link = tab.get_by_role("link", name="Sign out at the provider too").get_attribute("href")
    assert link.startswith(f"{provider.issuer}/oauth2/logout")
    assert re.search("Subject 'lead' signed in.*Subject 'lead' signed out", first.output, re.S)


def test_someone_without_the_claim_is_told_so_and_can_sign_out(tab, page_url):
    sign_in(tab, f"{page_url}/", "teamless")
    expect(tab.locator("main")).to_contain_text("your account has none in its claim teams")
    assert "N-late" not in tab.content()
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.locator("h1")).to_have_text("Signed out")


def test_no_answer_to_one_team_changes_when_other_teams_cases_arrive(
    tab, routes, desk, provider, page_url
):
    """Not an id, a count, a choice in a filter or a status."""
    sign_in(tab, f"{page_url}/", "network")
    asked = [
        (method, f"{page_url}{path}?{urlencode(query)}")
        for (method, path), query in product(routes, QUERIES)
        if method != "HEAD" or "id" in query
    ]

    def answers(**who):
        found = {each: ask(each[1], method=each[0], **who) for each in asked}
        return {each: (answer.status_code, answer.text) for each, answer in found.items()}

    member = {"cookies": cookies_of(tab)}
    # A route refuses the parameters that it does not take.
    before = {each: found for each, found in answers(**member).items() if found[0] != 400}
    asked = list(before)
    others = tickets("ZZ", "ZZteam", "ZZstep", "ZZperson") + tickets("ZZ0", None, "Triage", "Ada")
    unwatched = [Event("ZZ-old", "Open", NOW - 900 * DAY, attributes={"team": "ZZteam"})]
    send(desk, page_url, others + unwatched)
    assert answers(**member) == before

    # The control: each route does show them to someone who may see them.
    asked = [
        each for each in asked if each[0] == "GET" and each[1].endswith(("?", "ZZ-late", "N-late"))
    ]
    of_lead, of_member = (
        answers(token=access_token(provider, each)) for each in ("lead", "network")
    )
    for path in {path for _, path in routes}:
        own = [each for each in asked if each[1].startswith(f"{page_url}{path}?")]
        assert any(of_lead[each][0] == 200 and of_lead[each] != of_member[each] for each in own)
        assert any(of_member[each][0] == 200 for each in own) == (path != "/metrics")
    assert tab.goto(f"{page_url}/case?id=ZZ-late").status == 404


def test_a_case_that_moves_to_another_team_is_hidden_from_then_on(workers, desk, provider):
    url, token = workers[0].url, access_token(provider, "network")
    send(desk, url, [Event("N-moves", "Open", NOW, attributes={"team": "Network"})])
    assert ask(f"{url}/api/case?id=N-moves", token).status_code == 200
    send(desk, url, [Event("N-moves", "Assign", NOW, attributes={"team": "Accounts"})])
    assert ask(f"{url}/api/case?id=N-moves", token).status_code == 404
    assert "N-moves" not in ask(f"{url}/cases.csv", token).text
    assert "N-moves" in ask(f"{url}/cases.csv", access_token(provider, "both")).text


def test_no_secret_is_shown(workers, desk, settings, provider):
    servers = [*desk.flags, "--redis", desk.redis_url, "--registry", desk.registry]
    doctor = call("doctor", *servers, *settings).stdout
    assert f"ok      sign-in: at {provider.issuer}" in doctor
    shown = doctor + "".join(each.output for each in workers)
    secrets = provider.clients["page"].secret, API_TOKEN, METRICS_TOKEN, "eyJ", "Warning"
    assert [each for each in secrets if each in shown] == []
