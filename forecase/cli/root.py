"""The top-level click group: tidier help, suggestions, and a quiet exit on a closed pipe."""

import os
import sys
from collections.abc import Iterator
from inspect import cleandoc
from typing import Any

import click

from forecase.errors import did_you_mean


class Root(click.Group):
    """The `forecase` command group."""

    def __init__(self, *arguments: Any, **how: Any) -> None:
        super().__init__(*arguments, **how)
        for command in commands_under(self):
            text = cleandoc(command.help or "")
            command.short_help = text.partition("\n")[0].partition(". ")[0].rstrip(".") + "."
            # An example stays on one line, so that it can be copied.
            command.help = text.replace("\n\nExample:", "\n\n\b\nExample:")

    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of work, and not of the alphabet."""
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            ctx.fail(f"There is no command {cmd_name!r}. {did_you_mean(cmd_name, self.commands)}")
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            discard_output()  # the reader has all that it wanted, as `head` does


def commands_under(command: click.Command) -> Iterator[click.Command]:
    """The command itself, and all below it."""
    yield command
    if isinstance(command, click.Group):
        for each in command.commands.values():
            yield from commands_under(each)


def discard_output() -> None:
    """Or Python would try again to write it, and complain, as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
