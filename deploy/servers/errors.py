"""`ServerError`, and running a command so that its failure raises one."""

import subprocess
from collections.abc import Sequence
from pathlib import Path


class ServerError(RuntimeError):
    """A server or program could not be set up. The one-line `summary` stands on its own."""

    def __init__(self, summary: str, output: str = "") -> None:
        self.summary = summary
        super().__init__("\n".join([summary, *output.strip().splitlines()[-30:]]))


def run(command: Sequence[str | Path], *, failure: str, cwd: Path | None = None) -> None:
    """Run a command silently, or raise `failure` with the tail of what it printed."""
    finished = subprocess.run(
        command,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if finished.returncode != 0:
        lines = finished.stdout.strip().splitlines() or [f"exit code {finished.returncode}"]
        reason = next((line for line in lines if line.startswith(("E:", "[ERROR]"))), lines[0])
        raise ServerError(f"{failure} ({reason[:300]})", finished.stdout)
