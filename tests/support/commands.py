"""Runs a command inside the test's process, which saves the seconds that its imports take."""

import csv
import io
import math
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from forecase.cli import main
from forecase.events.event import to_datetime


def call(*arguments, **variables):
    """What is logged goes to `caplog`, and not to `stderr`."""
    command = ["forecase", *map(str, arguments)]
    out, errors = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with (
        patch("sys.argv", command),
        pytest.MonkeyPatch.context() as environment,
        patch("forecase.cli.set_up_logging"),
        # Or a slow machine would add lines to what is said.
        patch("forecase.cli.console.PLAIN_PROGRESS_SECONDS", math.inf),
        redirect_stdout(out),
        redirect_stderr(errors),
        pytest.raises(SystemExit) as stop,
    ):
        for name, value in variables.items():
            environment.setenv(name, value)
        main()
    output = out.buffer.getvalue().decode()
    return CompletedProcess(command, stop.value.code, output, errors.getvalue())


def succeed(*arguments, **variables):
    result = call(*arguments, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def refusal(*arguments, **variables):
    """The one line with which a mistake ends."""
    result = call(*arguments, **variables)
    assert (result.returncode, result.stdout) == (2, ""), result
    (line,) = result.stderr.splitlines()
    assert line.startswith("forecase: ")
    return line


def export(path, events):
    """Write events as a CSV log, with a column for each attribute."""

    def row(event):
        return {
            "case_id": event.case_id,
            "activity": event.activity,
            "timestamp": to_datetime(event.time).isoformat(),
            "resource": event.resource,
            "deadline": event.deadline and to_datetime(event.deadline).isoformat(),
            "end": str(event.end).lower(),
        } | (event.attributes or {})

    rows = [row(event) for event in events]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for each in rows for name in each}))
        writer.writeheader()
        writer.writerows(rows)
    return path
