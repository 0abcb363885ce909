"""Who is let in under each setting, on a site with one route of cases and no worker behind it."""

import asyncio
import ssl
import threading
from contextlib import ExitStack
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from aiohttp import web
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from deploy.servers import Secrets
from forecase.config.settings import WorkerOptions
from forecase.config.sign_in import SignInOptions
from forecase.errors import ForecaseError
from forecase.stream.doctor.findings import Note
from forecase.stream.doctor.sign_in_checks import check_sign_in
from forecase.stream.signin import provider as provider_module
from forecase.stream.signin.access import AccessControl
from tests.stream.signin.company import API_TOKEN, METRICS_TOKEN, access_token, ask
from tests.support.commands import refusal
from tests.support.deployment import wait_until

HTML = {"Accept": "text/html"}


@pytest.fixture
def site(redis, page_url):
    """It always listens on loopback, whatever `http` makes it believe."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)

    def run(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    async def show(request):
        limits = request.get("visible_labels", {})
        return web.json_response({name: sorted(values) for name, values in limits.items()})

    def serve(options, labels=("team",), **worker):
        worker = WorkerOptions(**{"redis": redis.url, "page_url": page_url} | worker)
        application = web.Application()
        application.add_routes(web.get(path, show) for path in ("/new", "/metrics", "/healthz"))
        AccessControl(worker, options, "access", lambda: labels).protect(application)
        run((runner := web.AppRunner(application)).setup())
        stack.callback(lambda: run(runner.cleanup()))
        run(web.TCPSite(runner, "127.0.0.1", 0).start())
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    thread.start()
    with ExitStack() as stack:
        stack.callback(loop.close), stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        yield serve


@pytest.fixture
def options(provider):
    return SignInOptions(
        oidc_issuer=provider.issuer,
        oidc_client_id="page",
        oidc_client_secret=provider.clients["page"].secret,
        oidc_audience="cases",
        allow_claim=("groups=desk",),
        label_claim=("team=teams",),
        see_all_claim=("groups=leads",),
    )


def statuses(url, token=None):
    return [ask(url + path, token).status_code for path in ("/new", "/metrics", "/healthz")]


def answer_of_provider(url, person, **changes):
    """The attempt's cookies, and the parameters with which the provider sends the browser back."""
    begun = ask(f"{url}/sign-in?next=/new")
    address = urlsplit(begun.headers["Location"])
    form = dict(parse_qsl(address.query)) | changes
    with requests.Session() as browser:
        endpoint = address._replace(query="").geturl()
        login = {"user": person, "password": person}
        browser.post(f"http://{address.netloc}/", login, allow_redirects=False)
        back = browser.get(endpoint, params=form, allow_redirects=False)
    return begun.cookies.get_dict(), dict(parse_qsl(urlsplit(back.headers["Location"]).query))


@pytest.mark.parametrize(
    ("http", "settings", "expected"),
    [
        ("127.0.0.1:1", {}, [200, 200, 200]),
        ("localhost:1", {}, [200, 200, 200]),
        ("[::1]:1", {}, [200, 200, 200]),
        ("0.0.0.0:1", {}, [403, 200, 200]),
        ("[::]:1", {}, [403, 200, 200]),
        ("0.0.0.0:1", {"metrics_token": METRICS_TOKEN}, [403, 401, 200]),
        ("0.0.0.0:1", {"proxy_signs_in": True}, [200, 200, 200]),
        ("0.0.0.0:1", {"proxy_signs_in": True, "api_token": API_TOKEN}, [401, 401, 200]),
        ("127.0.0.1:1", {"api_token": API_TOKEN}, [401, 401, 200]),
    ],
)
def test_what_a_stranger_gets(site, http, settings, expected):
    assert statuses(site(SignInOptions(**settings), http=http)) == expected


def test_each_fixed_token_opens_only_its_own_routes(site):
    url = site(SignInOptions(api_token=API_TOKEN, metrics_token=METRICS_TOKEN), http="0.0.0.0:1")
    assert statuses(url, API_TOKEN) == [200, 200, 200]
    assert statuses(url, METRICS_TOKEN) == [401, 200, 200]
    for wrong in API_TOKEN[:-1], API_TOKEN + "a", "é" * 30, " ":
        assert statuses(url, wrong) == [401, 401, 200]
    assert ask(f"{url}/new").headers["WWW-Authenticate"] == "Bearer"
    assert ask(f"{url}/metrics", METRICS_TOKEN, headers={"Host": "a.example"}).status_code == 200


def test_an_access_token_sees_what_its_claims_allow(site, options, provider):
    url = site(options, labels := ["team"])
    tokens = {person: access_token(provider, person) for person in provider.people}
    assert {person: statuses(url, token)[:2] for person, token in tokens.items()} == {
        "network": [200, 403],
        "both": [200, 403],
        "lead": [200, 200],
        "teamless": [403, 403],
        "outsider": [403, 403],
    }
    assert ask(f"{url}/new", tokens["both"]).json() == {"team": ["Accounts", "Network"]}
    assert ask(f"{url}/new", tokens["lead"]).json() == {}
    labels.clear()
    assert statuses(url, tokens["network"])[0] == 403
    assert statuses(site(replace(options, oidc_audience=None)), tokens["lead"])[0] == 401


def test_a_token_that_is_not_the_providers_for_this_audience_is_refused(
    site, options, provider, monkeypatch
):
    url, own = site(options), access_token(provider, "lead")
    key = RSAKey.import_key((provider.folder / "key.pem").read_text())
    header, claims = vars(jwt.decode(own, key)).values()
    shared = OctKey.import_key(provider.clients["page"].secret)
    head, body, signature = access_token(provider, "network").split(".")
    for cause, token in [
        ("invalid_claim: aud", access_token(provider, "lead", "payroll")),
        ("invalid_claim: iss", jwt.encode(header, claims | {"iss": url}, key)),
        (
            "missing_claim: exp",
            jwt.encode(header, {k: claims[k] for k in claims if k != "exp"}, key),
        ),
        ("nbf", jwt.encode(header, claims | {"nbf": claims["exp"]}, key)),
        ("an ID token", jwt.encode(header, claims | {"nonce": "forecase-1"}, key)),
        ("bad_signature", jwt.encode(header, claims, RSAKey.generate_key(2048))),
        ("bad_signature", f"{head}.{own.split('.')[1]}.{signature}"),
        ("invalid_key_id", jwt.encode(header | {"kid": "other"}, claims, key)),
        ("unsupported_algorithm", jwt.encode(header | {"alg": "HS256"}, claims, shared)),
        ("unsupported_algorithm", f"eyJhbGciOiJub25lIn0.{body}."),  # {"alg":"none"}
        *(("refused", each) for each in ("x", "a.b.c", "W10.W10.W10", "MQ.MQ.MQ", "é.é.é")),
    ]:
        answer = ask(f"{url}/new", token, headers=HTML)
        assert (answer.status_code, cause in answer.text) == (401, True), answer.text
    assert ask(f"{url}/new", jwt.encode(header, claims, key)).status_code == 200
    monkeypatch.setattr(provider_module, "CLOCK_SKEW_SECONDS", 0)
    brief = access_token(provider, "lead", "brief")
    wait_until(lambda: "expired_token" in ask(f"{url}/new", brief).text)


def test_an_answer_counts_only_in_the_browser_that_asked_and_once(site, options):
    first, second = site(options), site(options)

    def finish(cookies, answer, url=second):
        return ask(f"{url}/signed-in", params=answer, cookies=cookies)

    cookies, answer = answer_of_provider(first, "network")
    other_cookies, other_answer = answer_of_provider(first, "lead")
    assert "another browser" in finish({}, answer).text
    assert "another browser" in finish(other_cookies, answer).text
    assert "invalid_grant" in finish(cookies, answer | {"code": other_answer["code"]}).text
    assert (
        "access_denied"
        in finish(cookies, {"state": answer["state"], "error": "access_denied"}).text
    )
    finished = finish(cookies, answer)
    assert ask(f"{first}/new", cookies=finished.cookies).json() == {"team": ["Network"]}
    assert "invalid_grant" in finish(cookies, answer).text
    assert "invalid_claim" in finish(*answer_of_provider(first, "lead", nonce="another")).text
    wrong_secret = site(replace(options, oidc_client_secret="hush"))
    assert "invalid_client" in finish(*answer_of_provider(first, "lead"), wrong_secret).text
    other_client = site(replace(options, oidc_client_id="program"))
    assert ask(f"{other_client}/new", cookies=finished.cookies).status_code == 401


def test_abandoned_attempts_do_not_lock_a_browser_out(site, options):
    url = f"{site(options)}/sign-in?next=/?q={'a' * 1_500}"
    with requests.Session() as browser:
        assert {browser.get(url, allow_redirects=False).status_code for _ in range(9)} == {303}


def test_behind_tls_the_cookie_is_for_that_host_alone(site, options):
    url = site(options, page_url="https://localhost/desk")
    location = ask(f"{url}/new?q=a%20b", headers=HTML).headers["Location"]
    assert location == "https://localhost/desk/sign-in?next=%2Fnew%3Fq%3Da%2520b"
    name, *attributes = ask(f"{url}/sign-in").headers["Set-Cookie"].split("; ")
    assert name.startswith("__Host-")
    assert set(attributes) == {"HttpOnly", "Max-Age=600", "Path=/", "SameSite=Lax", "Secure"}
    elsewhere = {"Sec-Fetch-Site": "same-site"}
    assert ask(f"{url}/sign-out", method="POST", headers=elsewhere).status_code == 403


def test_the_doctor_says_who_can_get_in(options, provider, page_url):
    worker, tokens = WorkerOptions(page_url=page_url), {"metrics_token": METRICS_TOKEN}
    found = check_sign_in(worker, replace(options, **tokens), ["team"])
    assert found.endswith(f"redirect URI {page_url}/signed-in") and not isinstance(found, Note)
    assert "Give Prometheus" in check_sign_in(worker, options, ["team"])
    everyone = SignInOptions(provider.issuer + "/", "page", **tokens)
    assert "Everyone whom it signs in" in check_sign_in(worker, everyone, [])
    assert "shows no cases" in check_sign_in(WorkerOptions(http="0.0.0.0:1"), SignInOptions(), [])
    by_name = provider.issuer.replace("127.0.0.1", "localhost")
    for words, (changed_worker, changed, labels) in {
        "Add --label team": (worker, options, []),
        "must begin with https": (replace(worker, page_url="http://desk"), options, ["team"]),
        f"calls itself '{provider.issuer}'": (worker, SignInOptions(by_name, "page"), []),
        "Connection refused": (worker, SignInOptions(page_url, "page"), []),
    }.items():
        with pytest.raises(ForecaseError, match=words):
            check_sign_in(changed_worker, changed, labels)


def test_a_providers_certificate_is_checked_against_ssl_cert_file(tmp_path, monkeypatch):
    secrets, context = Secrets.create(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(secrets.certificate_file, secrets.key_file)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(secrets.client_certificate_file))
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        options = SignInOptions(f"https://127.0.0.1:{server.server_port}", "page")
        for words in "certificate verify failed", "status 501":
            threading.Thread(target=server.handle_request, daemon=True).start()
            with pytest.raises(ForecaseError, match=words):
                check_sign_in(WorkerOptions(), options, [])
            monkeypatch.setenv("SSL_CERT_FILE", str(secrets.ca_file))


def test_settings_that_would_be_ignored_or_are_weak_are_refused(provider):
    issuer = ["--oidc-issuer", provider.issuer, "--oidc-client-id", "page"]
    for words, flags in [
        ("needs --oidc-client-id", issuer[:2]),
        ("--label-claim needs --oidc-issuer", ["--label-claim", "team=teams"]),
        ("--session-length needs --oidc-issuer", ["--session-length", "1h"]),
        ("Give that too", [*issuer, "--see-all-claim", "groups=leads"]),
        ("twice", [*issuer, "--label-claim", "team=a", "--label-claim", "team=b"]),
        ("nothing after", [*issuer, "--allow-claim", "groups="]),
        ("at least 24", ["--api-token", "hush"]),
        ("unlike --api-token", ["--api-token", "hush" * 9, "--metrics-token", "hush" * 9]),
    ]:
        line = refusal("serve", *flags)
        assert words in line and "hush" not in line


def test_sessions_outlast_the_providers_outage_and_its_new_key_is_taken(
    site, options, provider, monkeypatch, caplog
):
    monkeypatch.setattr(provider_module, "RETRY_SECONDS", 0)
    url, old = site(options), access_token(provider, "lead")
    cookies, answer = answer_of_provider(url, "lead")
    session = ask(f"{url}/signed-in", params=answer, cookies=cookies).cookies
    provider.kill()
    assert statuses(url, old)[0] == 200
    with monkeypatch.context() as later:
        later.setattr(provider_module, "KEYS_KEPT_SECONDS", 0)
        assert statuses(url, old)[0] == ask(f"{url}/sign-in").status_code == 503
        assert ask(f"{url}/new", cookies=session).status_code == 200
    assert caplog.text.count("Connection refused") == 1
    provider.rotate_key()
    provider.start()
    assert [statuses(url, each)[0] for each in (access_token(provider, "lead"), old)] == [200, 401]
