"""What the compose files declare, as Compose itself reads them."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from deploy.servers import free_port
from deploy.servers.kafka_jars import KAFKA_VERSION
from tests.deploy.compose import ROOT, mounts, ports, services
from tests.support.alertmanager import alertmanager_in

SERVERS = {"kafka", "redis", "prometheus", "grafana"}
WORKERS = {"worker", "more-workers"}
JOBS = {"model", "feed", "archive", "retrain"}


@pytest.fixture(scope="module")
def stack():
    return services()


def test_every_service_starts_with_no_profile_chosen(stack):
    assert stack.keys() == SERVERS | WORKERS | JOBS
    assert not any("profiles" in each for each in stack.values())


def test_ports_are_on_loopback_only(stack):
    assert {name: ports(each) for name, each in stack.items() if ports(each)} == {
        "kafka": ["127.0.0.1:9092:9092"],
        "redis": ["127.0.0.1:6379:6379"],
        "worker": ["127.0.0.1:8066:8066"],
        "prometheus": ["127.0.0.1:9090:9090"],
        "grafana": ["127.0.0.1:3000:3000"],
    }


def test_health_checks_go_around_a_proxy(stack, tmp_path):
    for name in ("prometheus", "grafana"):
        assert stack[name]["healthcheck"]["test"][1:4] == ["wget", "-Y", "off"]
    dead_proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "none"}
    with alertmanager_in(tmp_path) as any_server:
        check = stack["worker"]["healthcheck"]["test"][-1]
        check = check.replace("127.0.0.1:8066/healthz", f"{any_server.address}/-/ready")
        subprocess.run([sys.executable, "-c", check], env=os.environ | dead_proxy, check=True)


def test_images_are_pinned(stack):
    bases = re.findall(r"^FROM (\S+)", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
    images = [each["image"] for each in stack.values() if "build" not in each]
    assert len(bases) == 2 and len(images) == len(SERVERS)
    for image in bases + images:
        assert re.fullmatch(r"[\w/]+:v?\d+\.\d+\.\d+(-[\w-]+)?", image)
    assert stack["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"


def test_nothing_runs_as_root(stack):
    assert {each["user"] for each in stack.values()} == {
        "appuser",
        "redis",
        "nobody",
        "472",
        "forecase",
    }
    assert all(each["cap_drop"] == ["ALL"] for each in stack.values())


def test_grafana_has_no_account_and_lets_visitors_only_look(stack):
    settings = stack["grafana"]["environment"]
    assert settings["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert settings["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
    assert "password" not in yaml.safe_dump(stack).lower()


def test_servers_are_health_checked_and_keep_their_data(stack):
    assert {name for name, each in stack.items() if "healthcheck" in each} == SERVERS | WORKERS
    assert all(name in mounts(stack[name]).values() for name in SERVERS)
    assert mounts(stack["kafka"])[stack["kafka"]["environment"]["KAFKA_LOG_DIRS"]] == "kafka"
    assert stack["redis"]["command"][1:] == [
        *("--appendonly", "yes"),
        *("--maxmemory-policy", "noeviction"),
    ]


def test_prometheus_looks_up_a_name_that_all_workers_have(stack):
    folder = Path(mounts(stack["prometheus"])["/etc/prometheus"])
    (job,) = yaml.safe_load((folder / "prometheus.yml").read_text())["scrape_configs"]
    (lookup,) = job["dns_sd_configs"]
    for name in WORKERS:
        assert stack[name]["networks"]["default"]["aliases"] == lookup["names"]
        assert f"--http 0.0.0.0:{lookup['port']} --proxy-signs-in" in stack[name]["command"][-1]


def test_grafana_is_given_the_dashboards_and_opens_on_deadline_risk(stack):
    folders = {target: Path(source) for target, source in mounts(stack["grafana"]).items()}
    provisioning = folders["/etc/grafana/provisioning/dashboards"] / "forecase.yml"
    (provider,) = yaml.safe_load(provisioning.read_text())["providers"]
    home = Path(stack["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert str(home.parent) == provider["options"]["path"]
    assert '"title": "Deadline risk"' in (folders[str(home.parent)] / home.name).read_text()


def test_the_gpu_override_reaches_whatever_runs_a_model():
    stack = services("docker-compose.gpu.yml")
    on_gpu = {name for name, each in stack.items() if "resources" in each.get("deploy", {})}
    assert on_gpu == WORKERS | {"model", "retrain"}
    for name in on_gpu:
        (device,) = stack[name]["deploy"]["resources"]["reservations"]["devices"]
        assert device == {"driver": "nvidia", "count": 1, "capabilities": ["gpu"]}
        assert stack[name]["environment"]["FORECASE_DEVICE"] == "cuda"
        assert stack[name]["environment"]["FORECASE_REGISTRY"] == "/data/demo/registry"
    assert stack["more-workers"]["deploy"]["replicas"] == 0


def test_the_image_is_built_from_the_package_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = project["tool"]["setuptools"]["package-dir"].values()
    rules = [each for each in (ROOT / ".dockerignore").read_text().splitlines() if each[0] != "#"]
    assert rules[0] == "*"
    included = {each[1:] for each in rules if each[0] == "!"}
    assert included == {"pyproject.toml", "README.md", "LICENSE", *folders}
