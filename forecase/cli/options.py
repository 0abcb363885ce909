"""Turns the groups in forecase.config.settings into options, each with its FORECASE_* variable."""

from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from forecase.config.parsers import device_name, seed_number
from forecase.config.settings import LogOptions, SchemaRegistryOptions, SourceOptions, settings_of
from forecase.errors import ForecaseError
from forecase.events.decoder import EventDecoder
from forecase.times import find_zone

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_CONFIGURED = (ParameterSource.DEFAULT_MAP, ParameterSource.ENVIRONMENT)


class Parsed(click.ParamType):
    """Read by one of the settings' functions, from a flag, a variable or a TOML value alike."""

    name = "text"
    envvar_list_splitter = ","

    def __init__(self, parse: Callable[[str], Any]) -> None:
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


def option(
    flag: str, about: str, parse: Callable[[str], Any] | None = None, **how: Any
) -> Decorator:
    """With nothing to parse, it is a switch."""
    name = flag.removeprefix("--").replace("-", "_")
    kind: dict[str, Any] = {"type": Parsed(parse)} if parse else {"is_flag": True}
    declarations = [flag, how.pop("argument", name)]
    return click.option(*declarations, help=about, envvar=f"FORECASE_{name.upper()}", **kind, **how)


def settings(
    argument: str, group: type, only: Collection[str] = (), without: Collection[str] = ()
) -> Decorator:
    """Give a command a group's options, and pass them to it as one instance of the group."""
    fields = [
        field
        for field in settings_of(group)
        if field.name not in without and (not only or field.name in only)
    ]
    # Another group gives the command these options.
    shared = [field.name for field in fields if field.metadata.get("shared")]
    fields = [field for field in fields if field.name not in shared]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(*arguments: Any, **values: Any) -> Any:
            context = click.get_current_context()
            given = {field.name: values.pop(field.name) for field in fields}
            given |= {name: context.params.get(name) for name in shared}
            chosen = {name: value for name, value in given.items() if value is not None}
            if group is LogOptions:
                chosen["configured"] = frozenset(
                    name for name in given if context.get_parameter_source(name) in _CONFIGURED
                )
            return command(*arguments, **values, **{argument: group(**chosen)})

        for field in reversed(fields):
            about, default = field.metadata["about"], field.default
            if default and isinstance(default, str | int):
                about += f"  [default: {default}]"
            add = option(
                "--" + field.metadata.get("flag", field.name).replace("_", "-"),
                about,
                None if isinstance(default, bool) else field.metadata["parse"],
                metavar=field.metadata["metavar"] or None,
                multiple=isinstance(default, tuple),
                argument=field.name,
            )
            gather = add(gather)  # type: ignore[assignment]
        return gather

    return decorate


log_argument = click.argument("log", type=click.Path(path_type=Path))
logs_argument = click.argument(
    "logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
registry_option = option(
    "--registry",
    "The folder of models.",
    Path,
    metavar="DIR",
    default="registry",
    show_default=True,
)
device_option = option(
    "--device",
    "auto, cpu or cuda.",
    device_name,
    metavar="DEVICE",
    default="auto",
    show_default=True,
)
seed_option = option(
    "--seed", "The same seed gives the same result.", seed_number, metavar="N", default=0
)
json_option = option("--json", "Print JSON.", argument="as_json")
all_finished_option = option("--all-finished", "Declare that no case in the log is still open.")
attribute_option = option(
    "--attribute",
    "An attribute for the models to read. Repeatable.",
    str,
    metavar="NAME",
    multiple=True,
)


def source_options(command: Command) -> Command:
    @settings("source", SourceOptions)
    @settings("reading", LogOptions, only=["timezone"])
    @settings("schemas", SchemaRegistryOptions)
    @wraps(command)
    def with_decoder(
        source: SourceOptions, reading: LogOptions, schemas: SchemaRegistryOptions, **others: Any
    ) -> Any:
        return command(decoder=topic_decoder(source, reading.timezone, schemas), **others)

    return with_decoder


def topic_decoder(source: SourceOptions, zone: str, schemas: SchemaRegistryOptions) -> EventDecoder:
    if not schemas.schema_registry:
        return EventDecoder(source, find_zone(zone))
    try:
        from forecase.stream.kafka.schemas.registry import SchemaRegistry
    except ImportError as error:
        raise ForecaseError(
            f"--schema-registry needs an extra ({error}). Install it: pip install '.[schemas]'"
        ) from None
    return EventDecoder(source, find_zone(zone), SchemaRegistry(schemas).deserialize)
