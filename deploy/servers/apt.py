"""Gets Debian packages: unpacked into a folder by any user, or installed by root. Never by sudo."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from .errors import ServerError, run

_APT_GET = ["apt-get", "--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=120"]
# The last two variables tell systemd and System V init not to start what a dependency brings.
_UNATTENDED = ["env", "DEBIAN_FRONTEND=noninteractive", "SYSTEMD_OFFLINE=1", "RUNLEVEL=1"]


def advice(packages: Sequence[str]) -> str:
    return f"As root, run: apt-get install --no-install-recommends {' '.join(packages)}"


def install(packages: Sequence[str]) -> None:
    """Needs root."""
    print(f"Installing the system package {' '.join(packages)}", file=sys.stderr)
    _update(_APT_GET)
    run(
        [*_UNATTENDED, *_APT_GET, "-o", "Dpkg::Options::=--force-confold", "install", *packages],
        failure=f"Could not install {packages[0]}. {advice(packages)}",
    )


def unpack(packages: Sequence[str], scratch: Path) -> Path:
    """Unpack packages, and the dependencies that this machine lacks. None of their scripts runs."""
    print(f"Unpacking {packages[0]} into {scratch.parent}", file=sys.stderr)
    lists = scratch.parent / "apt-lists"
    for folder in (lists / "partial", scratch / "archives/partial", scratch / "root"):
        folder.mkdir(parents=True, exist_ok=True)
    settings = [f"Dir::State::Lists={lists}", f"Dir::Cache={scratch}", "Debug::NoLocking=1"]
    apt_get = [*_APT_GET, *(f"--option={each}" for each in settings)]
    failure = f"Could not unpack {packages[0]}. {advice(packages)}"
    _update(apt_get)
    run([*apt_get, "install", "--download-only", "--reinstall", *packages], failure=failure)
    root = scratch / "root"
    for archive in scratch.glob("archives/*.deb"):
        run(["dpkg-deb", "--extract", archive, root], failure=failure)
    return root


def launcher(root: Path, executable: str, built_in_path: str | None) -> Path:
    """A script that runs an unpacked executable, which may look for its data at `built_in_path`."""
    program, script = root / executable, root / Path(executable).name
    if script.exists():
        return script
    if not program.exists():
        raise ServerError(f"The package in {root} holds no {executable}. Install it another way.")
    # Some libraries lie in a folder of their own, and are found by an absolute path once installed.
    libraries = {f"$root/{each.parent.relative_to(root)}" for each in root.rglob("lib*.so*")}
    lines = [
        "#!/bin/sh",
        'root="${0%/*}"',
        f'export LD_LIBRARY_PATH="{":".join(sorted(libraries))}"',
        'export PYTHONPATH="$root/usr/lib/python3/dist-packages"',
    ]
    if built_in_path:
        # Relocated in place, so the relative path must be just as long.
        relative = built_in_path[1:].replace("/", "//", 1)
        program.write_bytes(program.read_bytes().replace(built_in_path.encode(), relative.encode()))
        lines.append('cd "$root"')
    script.write_text("\n".join([*lines, f'exec "$root/{executable}" "$@"\n']))
    script.chmod(0o755)
    return script


def _update(apt_get: Sequence[str]) -> None:
    """One unreachable third-party source fails the update, though the rest may well work."""
    subprocess.run([*apt_get, "update"], stdin=subprocess.DEVNULL, capture_output=True)
