"""The init command."""

from pathlib import Path

import click

from forecase.atomic_files import replacing
from forecase.cli.config import config_path
from forecase.cli.console import say
from forecase.cli.options import log_argument, option, settings
from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError


@click.command()
@log_argument
@option("--print", "Print the settings, and write no file.", argument="only_print")
@settings("reading", LogOptions)
def init(log: Path, only_print: bool, reading: LogOptions) -> None:
    """Write a commented forecase.toml from what a log shows.

    It proposes the columns, ends, reopenings, pauses and attributes, each with its evidence.

    Example: forecase init tickets.csv --timezone Europe/Berlin
    """
    path = config_path()
    if path.exists() and not only_print:
        raise ForecaseError(f"{path} exists already. Move it away, or pass --print.")
    from forecase.train.proposal.propose import propose_settings

    text = propose_settings(log, reading)
    print(text, end="")
    if not only_print:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
        say(f"\nWrote {path}. Check it, fill in the times allowed, and run: forecase train {log}")
