"""Finds the system programs that the servers and tests need, and gets the missing ones."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import apt
from .cache import cached, locked
from .errors import ServerError

OLDEST_JAVA = 17


@dataclass(frozen=True)
class Source:
    """The packages that a program comes from."""

    packages: tuple[str, ...]  # Debian's
    on_macos: str
    # Its path in them. Without one it works only once installed, so it must bring no service.
    unpacked: str | None = None
    built_in_path: str | None = None  # of data that it cannot start without
    alias: str | None = None  # another name of the executable


SOURCES = {
    "java": Source(("default-jre-headless",), "brew install --cask temurin"),
    "mvn": Source(("maven",), "brew install maven"),
    "openssl": Source(("openssl",), "brew install openssl"),
    "redis-server": Source(
        ("redis-server", "redis-tools"), "brew install redis", "usr/bin/redis-server"
    ),
    "prometheus": Source(("prometheus",), "brew install prometheus", "usr/bin/prometheus"),
    "promtool": Source(("prometheus",), "brew install prometheus", "usr/bin/promtool"),
    "alertmanager": Source(
        ("prometheus-alertmanager",),
        # Built from its source, for want of a Homebrew formula.
        'brew install go && GOBIN="$(brew --prefix)/bin"'
        " go install github.com/prometheus/alertmanager/cmd/alertmanager@v0.28.1",
        "usr/bin/prometheus-alertmanager",
        built_in_path="/usr/share/prometheus/alertmanager",
        alias="prometheus-alertmanager",
    ),
    "docker-compose": Source(
        ("docker-compose",), "brew install docker-compose", "usr/bin/docker-compose"
    ),
    "chromium": Source(
        ("chromium", "chromium-common"),
        "brew install --cask chromium",
        "usr/lib/chromium/chromium",
        alias="chromium-browser",
    ),
}


def require(program: str) -> Path:
    """A program's path: on PATH, or else unpacked into the cache, or else installed if we are root.

    Otherwise raise a `ServerError` that names the command to run.
    """
    if program not in SOURCES:
        raise ServerError(f"Unknown program {program!r}. Choose from: {', '.join(SOURCES)}.")
    source = SOURCES[program]
    wanted = f"Java {OLDEST_JAVA} or newer" if program == "java" else program
    with locked("packages"):
        if path := _find(program):
            return path
        if sys.platform == "darwin":
            raise ServerError(f"{wanted} is missing. Run: {source.on_macos}")
        if not shutil.which("apt-get") or not (source.unpacked or os.geteuid() == 0):
            raise ServerError(f"{wanted} is missing. {apt.advice(source.packages)}")
        if source.unpacked:
            root = cached(source.packages[0], partial(apt.unpack, source.packages))
            return apt.launcher(root, source.unpacked, source.built_in_path)
        apt.install(source.packages)
        if path := _find(program):
            return path
    raise ServerError(f"{source.packages[0]} is installed, but {wanted} is not on PATH. Add it.")


def _find(program: str) -> Path | None:
    if program == "java":
        return _find_java()
    found = shutil.which(program) or shutil.which(SOURCES[program].alias or program)
    return Path(found).absolute() if found else None


def _find_java() -> Path | None:
    # An older Java may come first on PATH and hide one that will do.
    folders = [Path(folder) for folder in os.get_exec_path()]
    if home := os.environ.get("JAVA_HOME"):
        folders.insert(0, Path(home, "bin"))
    for folder in folders:
        java = folder.absolute() / "java"
        if shutil.which(java) and _java_release(java) >= OLDEST_JAVA:
            return java
    return None


def _java_release(java: Path) -> int:
    """Java 8 calls itself 1.8, and macOS has a stub with no version: both count as too old."""
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    release = re.search(r'version "(\d+)', banner)
    return int(release[1]) if release else 0
