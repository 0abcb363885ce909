"""Reads the compose files through `docker-compose config`, and runs their commands on the host."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from deploy.servers import free_port, require
from tests.support.deployment import Running

ROOT = Path(__file__).parents[2]


def outside_variables():
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("FORECASE_", "COMPOSE_"))
    }


def services(*overrides, **variables):
    """The services as Compose resolves them, whatever the developer's own .env says."""
    files = [f"--file={ROOT / name}" for name in ("docker-compose.yml", *overrides)]
    resolved = subprocess.run(
        [
            require("docker-compose"),
            f"--env-file={ROOT / 'tests/deploy/empty.env'}",
            *files,
            "config",
        ],
        env=outside_variables() | variables,
        capture_output=True,
        text=True,
    )
    assert resolved.returncode == 0, resolved.stderr
    assert "variable is not set" not in resolved.stderr
    return yaml.safe_load(resolved.stdout)["services"]


def ports(service):
    """As HOST:PUBLISHED:TARGET. Compose 1 prints text, and later versions a mapping."""
    return [
        each.removesuffix("/tcp")
        if isinstance(each, str)
        else f"{each.get('host_ip')}:{each['published']}:{each['target']}"
        for each in service.get("ports", ())
    ]


def mounts(service):
    """Each mount's source, by its path in the container."""
    pairs = [
        each.split(":")[:2] if isinstance(each, str) else (each["source"], each["target"])
        for each in service["volumes"]
    ]
    return {target: source for source, target in pairs}


class Stack:
    """The forecase services, with only their addresses and folders swapped."""

    def __init__(self, kafka, redis, folder, **variables):
        self.data, self._folder = folder / "data", folder
        self._services, self._running = services(**variables), []
        self._swaps = {
            "/data/": f"{self.data}/",
            "kafka:19092": kafka.address,
            "redis://redis:6379": redis.url,
            ":8066": f":{(port := free_port())}",
            "0.0.0.0": "127.0.0.1",
            "$$": "$",
        }
        self._url = f"http://127.0.0.1:{port}"
        (folder / "no-input").mkdir(exist_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self._running:
            each.kill()
            print(each.output)

    def start(self, name):
        service = self._services[name]
        variables = {key: self._swapped(text) for key, text in service["environment"].items()}
        variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        running = Running(
            [self._swapped(each) for each in service["command"]],
            self._folder / f"{name}-{len(self._running)}.txt",
            self._url,
            cwd=self._folder / mounts(service)[service["working_dir"]],
            env=outside_variables() | variables,
        )
        self._running.append(running)
        return running

    def run(self, name):
        """The exit code and the output of a service that ends."""
        job = self.start(name)
        return job.process.wait(), job.output

    def passes_health_check(self, name):
        _, _, *arguments = map(self._swapped, self._services[name]["healthcheck"]["test"])
        return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0

    def _swapped(self, text):
        for old, new in self._swaps.items():
            text = text.replace(old, new)
        return text
