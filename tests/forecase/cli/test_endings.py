"""Ctrl-C, a closed pipe and a full disk, which only a process of its own can meet."""

import os
import pty
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import pytest

from tests.support.deployment import FORECASE, PATIENCE_SECONDS

# A test run in the background hands down an ignored SIGINT. `preexec_fn` could undo that too, but
# may deadlock beside threads.
HEARING_CTRL_C = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
"""

# Ctrl-C arrives inside an import that, like numpy's, turns it into another error.
INTERRUPTED_IMPORT = """
import signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == "{module}":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError(name)

sys.meta_path.insert(0, Finder())
from forecase.__main__ import main
main()
"""


def start(command, **how):
    return subprocess.Popen([sys.executable, "-c", HEARING_CTRL_C, *command], stderr=PIPE, **how)


def ending(process):
    said = process.communicate()[1]
    return process.returncode, said.decode().strip()


@pytest.mark.parametrize("module", ["click", "numpy"])
def test_ctrl_c_during_an_import_ends_quietly(tickets, module):
    program = INTERRUPTED_IMPORT.format(module=module)
    assert ending(start([sys.executable, "-c", program, "inspect", tickets])) == (130, "")


def test_ctrl_c_during_work_ends_quietly():
    process = start([*FORECASE, "simulate"], stdout=PIPE)
    process.stdout.read(20_000)
    process.send_signal(signal.SIGINT)
    assert ending(process) == (130, "")


def test_ctrl_c_ends_the_demo_at_a_terminal(tickets):
    screen, terminal = pty.openpty()
    program = (
        "import forecase.cli.stream_commands.demo as demo; demo.STREAM_SECONDS = 0.1;"
        "from forecase.__main__ import main; main()"
    )
    command = [sys.executable, "-c", program, "demo", tickets, "--http", "127.0.0.1:0"]
    with start(command, stdin=terminal, stdout=terminal) as process:
        try:
            assert any(b"press Ctrl-C" in line for line in process.stderr)
            time.sleep(0.2)  # so that it is waiting by now
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE_SECONDS) == 0
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)


def test_a_service_that_must_be_forced_to_exit_fails():
    program = (
        "import signal, threading; from forecase.cli import signals; signals.STOP_SECONDS = 0.5;"
        "signals.stop_on_signals(); signal.raise_signal(signal.SIGTERM); threading.Event().wait()"
    )
    assert ending(start([sys.executable, "-c", program]))[0] == 1


@pytest.mark.parametrize("cases", ["1", "2000"], ids=["at the last flush", "midway"])
def test_a_closed_pipe_ends_quietly(cases):
    reader, writer = os.pipe()
    os.close(reader)
    process = start([*FORECASE, "simulate", "--cases", cases], stdout=writer)
    os.close(writer)
    assert ending(process) == (0, "")


def test_output_that_cannot_be_written_is_one_line(tmp_path):
    (tmp_path / "out").touch()
    with (tmp_path / "out").open() as read_only:
        code, said = ending(start([*FORECASE, "simulate", "--cases", "1"], stdout=read_only))
    assert (code, said) == (
        2,
        "forecase: Output: Bad file descriptor. Check the path and the disk.",
    )


def test_a_command_runs_with_no_standard_output():
    shell = ["sh", "-c", '"$@" >&-', "sh"]
    assert ending(start([*shell, *FORECASE, "simulate", "--cases", "1"])) == (0, "")
