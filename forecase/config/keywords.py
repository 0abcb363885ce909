"""Reads a function's keyword arguments as the command line reads the options of the same names."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from forecase.config.settings import settings_of
from forecase.errors import ForecaseError, did_you_mean


def read_keywords(
    keywords: Mapping[str, Any], *groups: type, beside: Iterable[str] = ()
) -> list[Any]:
    """An instance of each group of settings. A keyword of None counts as not given.

    `beside` names the function's own keywords, which a mistyped one may have meant.
    """
    fields = (field for group in groups for field in settings_of(group))
    known = [*beside, *dict.fromkeys(field.name for field in fields)]
    for name in keywords.keys() - known:
        advice = did_you_mean(name, known) or f"The options are {', '.join(known)}."
        raise ForecaseError(f"There is no option {name!r}. {advice}")
    return [
        group(
            **{
                field.name: _read_field(field, keywords[field.name])
                for field in settings_of(group)
                if keywords.get(field.name) is not None
            }
        )
        for group in groups
    ]


def read_one(name: str, value: Any, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(str(value))
    except ValueError as error:
        raise ForecaseError(f"Invalid value for {name}: {error}.") from None


def read_many(name: str, values: Any, parse: Callable[[str], Any] = str) -> tuple[Any, ...]:
    """From one value, a list, or a dictionary that stands for a list of NAME=VALUE."""
    if isinstance(values, Mapping):
        values = pairs(values)
    elif isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    return tuple(read_one(name, each, parse) for each in values)


def pairs(table: Mapping[str, Any], prefix: str = "") -> list[str]:
    """TOML reads a dotted name as nested tables. A list gives the name several values.

    >>> pairs({"op": ["c", "u"], "after": {"open": True}})
    ['op=c', 'op=u', 'after.open=true']
    """
    found = []
    for name, values in table.items():
        listed = values if isinstance(values, list | tuple) else [values]
        for value in listed if values not in ([], {}) else [""]:
            if isinstance(value, Mapping):
                found += pairs(value, f"{prefix}{name}.")
            else:
                text = str(value).lower() if isinstance(value, bool) else value
                found.append(f"{prefix}{name}={text}")
    return found


def read_switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise ForecaseError(f"Invalid value for {name}: {value!r}. Give True or False.")
    return bool(value)


def _read_field(field: "dataclasses.Field[Any]", value: Any) -> Any:
    if isinstance(field.default, bool):
        return read_switch(field.name, value)
    if not isinstance(field.default, tuple):
        return read_one(field.name, value, field.metadata["parse"])
    return read_many(field.name, value, field.metadata["parse"]) or ("",)  # empty, so as to clear
