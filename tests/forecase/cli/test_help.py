import re
import shlex
import subprocess
import sys

import click
import pytest

from forecase.cli import forecase
from forecase.cli.root import commands_under
from tests.support.commands import call, succeed
from tests.support.sources import ROOT

MANUAL = ROOT / "docs" / "commands.md"
WORDS = [
    [],
    *([name] for name in forecase.commands),
    *(["models", name] for name in forecase.commands["models"].commands),
]


@pytest.mark.parametrize("words", WORDS, ids=" ".join)
def test_help_has_an_example_that_parses(words):
    ran = call(*words, "--help")
    assert (ran.returncode, ran.stderr) == (0, "")
    example = shlex.split(re.search(r"Example: forecase ([^>\n]*)", ran.stdout)[1])
    assert example[: len(words)] == words
    command = forecase
    while isinstance(command, click.Group):
        command = command.commands[example.pop(0)]
    command.make_context("forecase", example)


def test_no_arguments_list_every_command_with_a_whole_sentence():
    ran = succeed()
    listed = ran.stdout.partition("Commands:")[2]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == list(forecase.commands)
    assert "..." not in listed


def test_the_manual_names_every_command_and_option():
    commands = list(commands_under(forecase))[1:]
    flags = {each.opts[0] for command in commands for each in command.params}
    manual = MANUAL.read_text()
    documented = set(re.findall(r"--[a-z-]*[a-z]", manual)) - {"--help"}
    assert documented == {flag for flag in flags if flag.startswith("--")}
    assert [name for name in forecase.commands if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["train", "--help"], {"numpy", "pandas", "torch", "faust", "kafka", "redis"}),
        (["models", "list", "--json", "--registry", "."], {"pandas", "torch"}),
        (["inspect", "tickets.csv"], {"torch", "faust", "kafka", "redis"}),
    ],
)
def test_quick_commands_import_nothing_slow(tickets, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "forecase", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)$", ran.stderr, re.MULTILINE))
    assert "click" in imported
    assert not imported & unwanted
