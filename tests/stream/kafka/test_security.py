"""Every command over TLS, mutual TLS and SASL, with only the rights that the docs list."""

import re
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)
from redis import Redis as RedisClient

from deploy.servers import Client, Kafka, OpenIdProvider, Redis, Secrets, credentials, free_port
from forecase.config.settings import KafkaOptions
from forecase.events.erased import ErasedCases
from forecase.events.event import Event
from forecase.simulation import BEGINS, simulate
from forecase.stream.erasure.topic import ErasedTopic
from forecase.stream.errors import OutageError
from forecase.stream.kafka.config import librdkafka_client
from forecase.stream.kafka.producer import Producer, TopicBatch
from forecase.stream.kafka.tokens import TokenSource
from forecase.stream.kafka.topics import NotAllowedError, Topics
from forecase.times import DAY
from tests.support.alertmanager import alertmanager_in, held
from tests.support.commands import call, export, refusal, succeed
from tests.support.deployment import (
    PATIENCE_SECONDS,
    QUIET,
    Deployment,
    forecase,
    results,
    wait_until,
)

SECURITY = (Path(__file__).parents[3] / "docs" / "security.md").read_text()
REDIS_PASSWORD = "hush/hush@#"
TOKEN_SECONDS = 10


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    return Secrets.create(tmp_path_factory.mktemp("secrets"))


@pytest.fixture(scope="module")
def provider(tmp_path_factory, secrets):
    clients = {
        "forecase": Client(audience="kafka", token_seconds=TOKEN_SECONDS, secret=secrets.password),
        "stranger": Client(audience="other", secret=secrets.password),
    }
    with OpenIdProvider(tmp_path_factory.mktemp("provider"), clients) as server:
        yield server


@pytest.fixture(scope="module")
def secure_kafka(tmp_path_factory, secrets, provider):
    with Kafka(tmp_path_factory.mktemp("kafka"), secure=secrets, provider=provider) as server:
        # Once a rule names a resource, only what is granted is allowed.
        everything = [
            ("topic", "*", "ALL"),
            ("group", "*", "ALL"),
            ("broker", "kafka-cluster", "ALL"),
        ]
        grant(server, everything, user="administrator")
        warm_up(server, secrets)
        yield server
        server.kill()  # a clean stop takes many seconds


@pytest.fixture(scope="module")
def secure_redis(tmp_path_factory, secrets):
    with Redis(tmp_path_factory.mktemp("redis"), secure=secrets) as server:
        yield server


def warm_up(server, secrets):
    """A new JVM's first handshakes can take longer than a command waits."""
    sign_in = {"kafka_username": secrets.username, "kafka_password": secrets.password}
    options = KafkaOptions(
        server.sasl_tls_address,
        kafka_ca=str(secrets.ca_file),
        kafka_sasl="SCRAM-SHA-512",
        **sign_in,
    )
    AdminClient(librdkafka_client(options) | QUIET).list_topics(timeout=PATIENCE_SECONDS)


def grant(server, rights, user="forecase", pattern=ResourcePatternType.LITERAL):
    """Returns once the broker applies them."""
    admin = AdminClient({"bootstrap.servers": server.address} | QUIET)
    for kind, name, right in rights:
        resource = ResourceType[kind.upper()], name, pattern
        rule = *resource, f"User:{user}", "*", AclOperation[right], AclPermissionType.ALLOW
        results(admin.create_acls([AclBinding(*rule)]))
    wait_until(lambda: admin.describe_acls(AclBindingFilter(*rule)).result(60))


def documented_rights(process):
    rows = re.findall(r"^\| (topic|group) `P([.\w]*)`.*?\| (.*?) \|", SECURITY, re.MULTILINE)
    return [
        (kind, process + end, each) for kind, end, rights in rows for each in rights.split(", ")
    ]


@pytest.fixture
def signed_in(secure_kafka, secure_redis, secrets, registry, tmp_path, monkeypatch):
    """The settings are in variables. The deployment itself comes by the plain ports, as root."""
    deployment = Deployment(secure_kafka.address, secure_redis.url, None, tmp_path)
    process = deployment.process
    (rule,) = re.findall(r"^ACL SETUSER forecase on .*", SECURITY, re.MULTILINE)
    with RedisClient.from_url(secure_redis.url) as client:
        words = rule.replace("~P:", f"~{process}:").replace("PASSWORD", REDIS_PASSWORD).split()
        client.execute_command(*words)
    login = f"forecase:{quote(REDIS_PASSWORD, safe='')}"
    for name, value in {
        "PROCESS": process,
        "REGISTRY": registry.folder,
        "REDIS": secure_redis.tls_url.replace(f":{secrets.password}", login),
        "KAFKA": secure_kafka.sasl_tls_address,
        "KAFKA_CA": secrets.ca_file,
        "KAFKA_SASL": "SCRAM-SHA-512",
        "KAFKA_USERNAME": secrets.username,
        "KAFKA_PASSWORD": secrets.password,
        "DEBUG": 1,
    }.items():
        monkeypatch.setenv(f"FORECASE_{name}", str(value))
    with deployment:
        yield deployment


@pytest.mark.parametrize("way", ["SCRAM", "OAUTHBEARER over mutual TLS"])
def test_every_command_works_with_the_least_rights_and_shows_no_secret(
    way, signed_in, secure_kafka, provider, secrets, tmp_path, caplog, monkeypatch
):
    if way != "SCRAM":
        for name, value in {
            "": secure_kafka.sasl_mutual_tls_address,
            "_CERT": secrets.client_certificate_file,
            "_KEY": secrets.client_key_file,
            "_SASL": "OAUTHBEARER",
            "_TOKEN_URL": provider.token_url,
            "_SCOPE": "kafka",
            "_EXTENSION": "logicalCluster=one",
        }.items():
            monkeypatch.setenv(f"FORECASE_KAFKA{name}", str(value))
    deployment, process, http = signed_in, signed_in.process, f"127.0.0.1:{free_port()}"
    for_people = [
        ("topic", f"{process}.events", "WRITE"),
        ("topic", f"{process}.predictions", "READ"),
    ]
    grant(secure_kafka, documented_rights(process) + for_people)
    attributes = {"team": "Network", "priority": "low"}
    opened = Event("T-1", "Open", BEGINS, deadline=time.time() + 99 * DAY)
    late = Event("T-1", "Triage", BEGINS + 60, deadline=BEGINS + 30, attributes=attributes)
    seeded, later = export(tmp_path / "open.csv", [opened]), export(tmp_path / "later.csv", [late])

    assert "this account may not create it" in call("seed", seeded).stderr
    deployment.create_topics("seeds")
    with alertmanager_in(tmp_path / "alertmanager") as alertmanager:
        services = [
            worker := deployment.start("serve", "--http", http, url=f"http://{http}"),
            tail := deployment.start("tail"),
            deployment.start("archive", "--to", tmp_path / "archive"),
            deployment.start("forward", "--alertmanager", alertmanager.url),
        ]
        commands = ["seed", seeded], ["replay", later], ["inspect", "--topic"], ["doctor"]
        finished = [succeed(*command) for command in (*commands, ["serve", "--help"])]
        wait_until(lambda: held(alertmanager) and "Triage" in tail.output)
        wait_until(lambda: list(tmp_path.glob("archive/*/*.parquet")))
        if way != "SCRAM":
            time.sleep(TOKEN_SECONDS)  # so that every connection has outlived its token
            deployment.send([Event("T-2", "Escalate", BEGINS + 90)])
            wait_until(lambda: "Escalate" in tail.output)

    deployment.wipe_redis()
    wait_until(lambda: "The rebuild is complete" in worker.output)
    pages = [worker.get(path) for path in ("/", "/case?id=T-1", "/api/cases", "/metrics")]
    assert [status for status, _ in pages] == [200] * 4
    deployment.redis.execute_command("ACL", "DELUSER", "forecase")
    wait_until(lambda: not worker.is_healthy)
    pages += [worker.get(path) for path in ("/", "/healthz", "/metrics")]

    shown = [text for _, text in pages] + [each.output for each in services] + [caplog.text]
    shown += [each.stdout + each.stderr for each in finished]
    assert not [text for text in shown if re.search(f"{secrets.password}|hush|eyJ", text)]


def test_evaluate_uses_the_embedded_broker_unless_it_may_create_topics(
    signed_in, secure_kafka, tmp_path, caplog
):
    log = export(tmp_path / "log.csv", simulate(10, seed=3))
    embedded = succeed("evaluate", log).stdout
    assert caplog.text.count("may not create topics") == 1

    own = [(kind, "forecase-evaluate-", "ALL") for kind in ("topic", "group")]
    grant(secure_kafka, own, pattern=ResourcePatternType.PREFIXED)
    assert succeed("evaluate", log).stdout == embedded
    assert caplog.text.count("may not create topics") == 1


def test_a_list_of_erased_cases_that_is_hidden_is_not_taken_for_empty_after_an_erasure(
    signed_in, secure_kafka, secrets
):
    with Topics(signed_in.options) as topics:
        ErasedTopic(topics).add(erased := ErasedCases.of(["T-1"]))
    user = {"kafka_username": secrets.username, "kafka_password": secrets.password}
    how = {"kafka_ca": str(secrets.ca_file), "kafka_sasl": "PLAIN", **user}
    with Topics(KafkaOptions(secure_kafka.sasl_tls_address, signed_in.process, **how)) as topics:
        assert not ErasedTopic(topics).read()
        with pytest.raises(NotAllowedError, match="may not use the topic"):
            ErasedTopic(topics).read(is_expected=True)
        grant(secure_kafka, documented_rights(signed_in.process))
        assert ErasedTopic(topics).read(is_expected=True) == erased


def test_each_missing_right_is_named(signed_in, secure_kafka, monkeypatch):
    process = signed_in.process
    rights = [("events", "READ"), ("alerts", "WRITE"), ("predictions", "READ")]
    grant(secure_kafka, [("topic", f"{process}.{kind}", right) for kind, right in rights])
    result = call("doctor")
    assert result.returncode == 2
    for words in (
        f"lacks WRITE on the topic {process}.predictions",
        f"lacks READ on the topic {process}.alerts",
        f"may not use the topic {process}.rejected",
        f"may not use the consumer group {process}",
        f"note    {process}.seeds",
        f"note    {process}.erased",
        f"note    {process}.events settings: cannot be checked",
    ):
        assert words in result.stdout
    monkeypatch.setattr("forecase.cli.stream_commands.serving.stop_on_signals", threading.Event)
    assert f"may not use the consumer group {process}" in call("serve").stderr
    grant(secure_kafka, [("group", process, "READ")])
    assert f"lacks WRITE on the topic {process}.predictions" in call("serve").stderr


def test_each_way_of_signing_in(secure_kafka, provider, secrets, tmp_path):
    user = {"kafka_username": secrets.username, "kafka_password": secrets.password}
    tls = {"kafka_ca": str(secrets.ca_file)}
    certificate = {"kafka_cert": str(secrets.client_certificate_file)}
    key = {"kafka_key": str(secrets.client_key_file)}
    encrypt = [
        "openssl",
        "pkey",
        "-in",
        secrets.client_key_file,
        "-aes256",
        "-passout",
        "pass:hush",
    ]
    (both := tmp_path / "both.pem").write_bytes(
        secrets.client_certificate_file.read_bytes() + subprocess.check_output(encrypt)
    )
    oauth = {"kafka_sasl": "OAUTHBEARER"}
    issued = oauth | user | {"kafka_token_url": provider.token_url, "kafka_scope": "kafka"}
    in_a_file = oauth | {"kafka_token_file": str(tmp_path / "token")}
    grant(secure_kafka, [("topic", "ways.alerts", "ALL")])
    for sent, (address, how) in enumerate(
        [
            (secure_kafka.tls_address, tls),
            (secure_kafka.sasl_tls_address, tls | user | {"kafka_sasl": "PLAIN"}),
            (secure_kafka.sasl_address, user | {"kafka_sasl": "SCRAM-SHA-256"}),
            (secure_kafka.mutual_tls_address, tls | certificate | key),
            (
                secure_kafka.mutual_tls_address,
                tls | {"kafka_cert": str(both), "kafka_key_password": "hush"},
            ),
            (secure_kafka.sasl_tls_address, tls | issued),
            (secure_kafka.sasl_address, in_a_file),
        ]
    ):
        (tmp_path / "token").write_text(TokenSource(KafkaOptions(**issued)).current()[0] + "\n")
        with Topics(KafkaOptions(address, "ways", **how)) as topics:
            assert topics.offsets("alerts").messages == sent
            Producer(topics.options).send([TopicBatch("alerts", ["key"], [b"value"])])


def test_a_wrong_kafka_address_or_sign_in_is_named_at_start_up(
    signed_in, secure_kafka, secrets, tmp_path
):
    nowhere = f"127.0.0.1:{free_port()}"
    same_broker_by_another_name = secure_kafka.sasl_tls_address.replace("127.0.0.1", "127.1")
    mistakes = {
        "nothing listens there": ["serve", "--kafka", nowhere],
        "refused the sign-in": ["seed", "log.csv", "--kafka-password", "hush"],
        "does not speak TLS": ["archive", "--to", tmp_path, "--kafka", secure_kafka.address],
        "is for another name": ["tail", "--kafka", same_broker_by_another_name],
        "does not offer that sign-in": ["inspect", "--topic", "--kafka", secure_kafka.tls_address],
    }
    with ThreadPoolExecutor(len(mistakes)) as threads:
        finished = threads.map(lambda command: forecase(*command), mistakes.values())
    for cause, result in zip(mistakes, finished, strict=True):
        assert result.returncode == 2
        assert re.search(f"^forecase: Kafka at 127.* {cause}", result.stderr, re.MULTILINE)
        assert not re.search(f"hush|{secrets.password}", result.stderr)


def test_a_wrong_certificate_or_token_is_named(secure_kafka, provider, secrets, tmp_path):
    stranger, nowhere = Secrets.create(tmp_path / "other"), f"http://127.0.0.1:{free_port()}/token"
    mutual = ["--kafka", secure_kafka.mutual_tls_address, "--kafka-ca", secrets.ca_file]
    oauth = ["--kafka", secure_kafka.sasl_address, "--kafka-sasl", "OAUTHBEARER"]
    login = ["--kafka-username", "stranger", "--kafka-password", secrets.password]
    issued = [*oauth, *login, "--kafka-scope", "kafka", "--kafka-token-url", provider.token_url]
    certificate = ["--kafka-cert", stranger.client_certificate_file]
    for words, flags in [
        ("its key in that file or as --kafka-key", [*mutual, *certificate]),
        ("need --kafka-cert", ["--kafka-key", stranger.client_key_file]),
        ("gives no token for Kafka (invalid_client)", [*issued, "--kafka-password", "hush"]),
        ("Connection refused", [*issued, "--kafka-token-url", nowhere]),
        ("No such file", [*oauth, "--kafka-token-file", tmp_path / "absent"]),
        ("one token, and nothing else", [*oauth, "--kafka-token-file", secrets.ca_file]),
        ("give either", [*oauth, *login]),
        ("give either", [*issued, "--kafka-token-file", "token"]),
        ("need --kafka-sasl OAUTHBEARER", ["--kafka-token-url", provider.token_url]),
    ]:
        line = refusal("tail", *flags)
        assert words in line and not re.search(f"hush|{secrets.password}", line)

    refused = [
        ("wants a client certificate", mutual),
        (
            "wants a client certificate",
            [*mutual, *certificate, "--kafka-key", stranger.client_key_file],
        ),
        ("refused the token", issued),
    ]
    with ThreadPoolExecutor(len(refused)) as threads:
        finished = threads.map(lambda each: forecase("tail", *each[1]), refused)
    for (words, _), result in zip(refused, finished, strict=True):
        assert result.returncode == 2 and words in result.stderr, result.stderr


def test_a_token_is_shared_renewed_and_outlasts_the_providers_outage(
    provider, secrets, monkeypatch
):
    login = {"kafka_username": "stranger", "kafka_password": secrets.password}
    issuer = {"kafka_token_url": provider.token_url, "kafka_scope": "kafka"}
    source, began = (
        TokenSource(KafkaOptions(kafka_sasl="OAUTHBEARER", **login, **issuer)),
        time.time(),
    )

    def token_after(seconds):
        clock = SimpleNamespace(time=lambda: began + seconds)
        monkeypatch.setattr("forecase.stream.kafka.tokens.time", clock)
        return source.current()[0]

    assert token_after(0) == token_after(1_700) != (second := token_after(1_900))
    provider.kill()
    try:
        assert token_after(5_400) == second
        with pytest.raises(OutageError, match="--kafka-token-url"):
            token_after(5_600)
    finally:
        provider.start()
    assert token_after(5_601) != second


def test_a_ca_that_only_python_refuses_is_named(tmp_path, monkeypatch):
    """Python 3.13 and later verify this strictly by default."""
    lax = re.sub("keyUsage = .*keyCertSign.*", "", credentials._OPENSSL_CONFIG)
    monkeypatch.setattr(credentials, "_OPENSSL_CONFIG", lax)
    secrets = Secrets.create(tmp_path / "secrets")
    strict = ssl.create_default_context(cafile=secrets.ca_file)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    with Kafka(tmp_path / "kafka", secure=secrets) as server:
        line = refusal("tail", "--kafka", server.tls_address, "--kafka-ca", secrets.ca_file)
        server.kill()
    assert "CA cert does not include key usage extension" in line


def test_a_wrong_redis_url_is_named_without_its_password(secure_redis, secrets):
    for url, words in {
        secure_redis.tls_url.replace(secrets.password, "hush"): "password",
        secure_redis.tls_url.partition("?")[0]: "certificate verify failed",
        f"redis://:hush@127.0.0.1:{free_port()}": "Connection refused",
        f"redis://hush/hush@{secure_redis.address}": "percent-encoded",
        f"redis://:a@hush/b@{secure_redis.address}": "percent-encoded",
        f"hush@{secure_redis.address}": "not a Redis URL",
    }.items():
        result = call("seed", "log.csv", "--redis", url)
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr
        assert not re.search(f"hush|{secrets.password}", result.stderr)
