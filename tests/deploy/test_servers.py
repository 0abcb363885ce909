"""The launcher, on real servers."""

import os
import socket
import ssl
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import redis
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from deploy.servers import (
    Alertmanager,
    Kafka,
    Prometheus,
    Redis,
    Secrets,
    ServerError,
    free_port,
    require,
)
from deploy.servers.ports import is_free
from deploy.servers.service import Service

ROOT = Path(__file__).parents[2]

Command = Callable[[str], subprocess.CompletedProcess[str]]


def test_kafka_keeps_its_messages_through_a_kill(tmp_path: Path) -> None:
    with Kafka(tmp_path) as kafka:
        producer = KafkaProducer(bootstrap_servers=kafka.address)
        producer.send("events", b"kept").get(timeout=30)
        producer.close()

        kafka.kill()
        kafka.start()

        consumer = KafkaConsumer(
            bootstrap_servers=kafka.address,
            auto_offset_reset="earliest",
            consumer_timeout_ms=30_000,
        )
        consumer.assign([TopicPartition("events", 0)])
        assert next(consumer).value == b"kept"
        consumer.close()
    assert is_free(kafka.port)


def test_redis_keeps_its_data_through_a_kill_and_a_stop(tmp_path: Path) -> None:
    with Redis(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        for starts, end in enumerate([server.kill, server.stop], start=1):
            client.incr("starts")
            client.connection_pool.disconnect()
            end()
            server.start()
            assert client.get("starts") == str(starts).encode()
        assert client.info("memory")["maxmemory_policy"] == "noeviction"


def test_a_secure_redis_needs_its_password_and_passes_strict_verification(tmp_path: Path) -> None:
    secrets = Secrets.create(tmp_path / "secrets")
    context = ssl.create_default_context(cafile=secrets.ca_file)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with Redis(tmp_path / "redis", secure=secrets) as server:
        for name in ("127.0.0.1", "localhost"):
            connection = socket.create_connection(("127.0.0.1", urlsplit(server.tls_url).port))
            with context.wrap_socket(connection, server_hostname=name) as encrypted:
                encrypted.sendall(b"PING\r\n")
                assert encrypted.recv(100).startswith(b"-NOAUTH")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Prometheus, "scrape_configs: []"),
        (Alertmanager, "{route: {receiver: nobody}, receivers: [{name: nobody}]}"),
    ],
)
def test_monitoring_servers_answer(
    tmp_path: Path, kind: type[Prometheus | Alertmanager], settings: str
) -> None:
    config = tmp_path / "config.yml"
    config.write_text(settings)
    with kind(tmp_path, config) as server:
        assert server.answers()
    assert not server.answers()


def test_a_failed_start_shows_the_tail_of_the_log(tmp_path: Path) -> None:
    config = tmp_path / "config.yml"
    config.write_text("no_such_setting: 1")
    with pytest.raises(ServerError, match=r"(?s)exited while starting.*no_such_setting"):
        Prometheus(tmp_path, config).start()


@pytest.mark.parametrize(
    ("platform", "command"),
    [("linux", "apt-get install .*maven"), ("darwin", "brew install maven")],
)
def test_a_program_that_cannot_be_installed_names_the_command(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, platform: str, command: str
) -> None:
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(ServerError, match=command):
        require("mvn")


@pytest.mark.parametrize(
    ("user", "program"),
    [(1_000, "mvn"), (1_000, "redis-server"), (0, "redis-server")],
)
def test_no_sudo_is_run_and_no_service_is_installed(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, user: int, program: str
) -> None:
    """Stand-ins note their arguments and fetch nothing, so the program stays missing."""
    (calls := tmp_path / "calls").touch()
    for name in ("sudo", "apt-get", "systemctl", "env"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "{calls}"\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: user)
    with pytest.raises(ServerError):
        require(program)
    made = calls.read_text().splitlines()
    assert len(made) == (0 if program == "mvn" else 2)
    for call in made:
        assert call.startswith("apt-get") and f"Dir::State::Lists={tmp_path}" in call
        assert call.endswith("update") or "--download-only" in call


def test_stop_leaves_a_reused_pid_alone(tmp_path: Path) -> None:
    service = Service(Redis(tmp_path / "redis"))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        service.pid_file.write_text(f"{bystander.pid}\n")
        assert not service.stop()
    assert bystander.returncode == os.EX_OK


@pytest.fixture
def ports() -> tuple[int, int]:
    return free_port(), free_port()


@pytest.fixture
def services(tmp_path: Path, ports: tuple[int, int]) -> Iterator[Command]:
    """The command, moved to a folder and ports of its own, with only the standard library."""
    script = (
        "import pathlib, sys, deploy.servers.__main__ as command;"
        f"command.FOLDER = pathlib.Path({str(tmp_path)!r});"
        f"command.KAFKA_PORT, command.REDIS_PORT = {ports};"
        f"sys.modules['deploy.servers.kafka'].free_port = lambda: {free_port()};"
        "sys.exit(command.main())"
    )

    def run(action: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-S", "-c", script, action]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    yield run
    run("stop")


def test_services_outlive_the_command_until_stopped(
    services: Command, ports: tuple[int, int]
) -> None:
    assert services("start").stdout.count("started") == 2
    assert services("start").stdout.count("already running") == 2
    assert services("stop").stdout.count("stopped") == 2
    assert all(is_free(port) for port in ports)


def test_a_taken_port_is_one_line_and_starts_nothing(
    services: Command, ports: tuple[int, int]
) -> None:
    kafka_port, redis_port = ports
    with socket.create_server(("127.0.0.1", redis_port)):
        result = services("start")
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert f"another program holds port {redis_port}" in line
    assert is_free(kafka_port)
