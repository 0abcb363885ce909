"""Reads forecase.toml, whose keys are the options' names. A flag or a variable wins over it."""

import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from forecase.cli.console import printable, say
from forecase.cli.root import commands_under
from forecase.config.keywords import pairs
from forecase.config.settings import Rules
from forecase.errors import ForecaseError, closest, did_you_mean


def read_config(root: click.Group) -> dict[str, Any]:
    """The file's values as click's defaults, for every command that has the option."""
    known = {key for command in commands_under(root) for key in _options(command)}
    _doubt_variables(known)
    values = _read_values()
    for key, value in values.items():
        if key not in known:
            advice = did_you_mean(key, known) or "Keys are the options' names."
            if isinstance(value, dict) and not closest(key, known, likeness=0.8):
                advice = f"Remove the line [{key}]: all commands share the same keys."
            raise ForecaseError(f"{config_path()} has an unknown key, {key}. {advice}")

    def defaults(command: click.Command) -> dict[str, Any]:
        if isinstance(command, click.Group):
            return {name: defaults(each) for name, each in command.commands.items()}
        return {
            str(option.name): _shaped(key, values[key], option)
            for key, option in _options(command).items()
            if key in values
        }

    return defaults(root)


def origin(context: click.Context, option: click.Option) -> str | None:
    """Where an option's value was written, unless that was on the command line."""
    source = context.get_parameter_source(str(option.name))
    if source is click.core.ParameterSource.DEFAULT_MAP:
        return f"{_key(option)} in {config_path()}"
    return str(option.envvar) if source is click.core.ParameterSource.ENVIRONMENT else None


def config_path() -> Path:
    return Path(os.environ.get("FORECASE_CONFIG") or "forecase.toml")


def _read_values() -> dict[str, Any]:
    path = config_path()
    if not path.exists() and not os.environ.get("FORECASE_CONFIG"):
        return {}
    try:
        parsed = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ForecaseError(f"{path} is not TOML: {error}. Correct that line.") from None
    return {key.replace("-", "_"): value for key, value in parsed.items()}


def _doubt_variables(keys: Collection[str]) -> None:
    """Only a near miss, and only a warning: Kubernetes and others set FORECASE_* names too."""
    known = {key.upper() for key in (*keys, "config", "debug")}
    given = {name.removeprefix("FORECASE_") for name in os.environ if name.startswith("FORECASE_")}
    for name in sorted(given - known):
        if close := closest(name, known, likeness=0.85):
            say(printable(f"forecase: FORECASE_{name} is ignored. Did you mean FORECASE_{close}?"))


def _options(command: click.Command) -> dict[str, click.Option]:
    return {
        _key(each): each
        for each in command.params
        if isinstance(each, click.Option) and each.envvar
    }


def _key(option: click.Option) -> str:
    return option.opts[0].removeprefix("--").replace("-", "_")


def _shaped(key: str, value: Any, option: click.Option) -> Any:
    """A table stands for a list of NAME=VALUE."""
    if option.is_bool_flag:
        if isinstance(value, bool):
            return value
        raise ForecaseError(f"In {config_path()}, {key} takes true or false, with no quotes.")
    if isinstance(value, dict) and "=" in (option.metavar or ""):
        value = pairs(value)
    values = value if option.multiple and isinstance(value, list) else [value]
    if any(isinstance(each, bool | list | dict) for each in values):
        wanted = "one value in quotes" + ", or a list of them" * option.multiple
        raise ForecaseError(f'In {config_path()}, {key} takes {wanted}: {key} = "{option.metavar}"')
    if isinstance(value, str) and value.startswith("~/"):
        value = str(Path(value).expanduser())  # as a shell would
    if option.multiple and not values and option.name in vars(Rules()):
        return [""]  # which clears a remembered rule
    return values if option.multiple else value
