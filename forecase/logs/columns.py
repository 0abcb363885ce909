"""Column mapping: finds the column for each of an event's fields, by option or by usual name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError, did_you_mean
from forecase.events.mapping import REQUIRED_FIELDS
from forecase.logs.source_table import quoted

LISTED_COLUMNS = 60

OPTION_OF_FIELD = {
    "case_id": "case",
    "activity": "activity",
    "timestamp": "timestamp",
    "resource": "resource",
    "lifecycle": "lifecycle_column",
    "deadline": "deadline_column",
    "end": "end_column",
    "event_id": "event_id_column",
}

COLUMN_OPTIONS = (*OPTION_OF_FIELD.values(), "time_of_day", "order")

# Best first, so XES's names lead. A step's end comes before its start, but "end date" comes after
# "timestamp": beside one, it is usually the date on which the whole case ended.
USUAL_NAMES = {
    "case_id": "case:concept:name case_id case_key case case_identifier case_number trace_id",
    "activity": "concept:name activity activity_name activity_en activity_de activity_id "
    "event_name task_name task event",
    "timestamp": "time:timestamp complete_timestamp completion_timestamp end_timestamp timestamp "
    "complete_time completion_time end_time event_time event_timestamp date_time complete "
    "completed_at ended_at finished_at finish_time end_date_time end_date completion_date end "
    "time date event_date start_timestamp start_time start_date_time started_at start_date start",
    "resource": "org:resource resource resource_id resource_name user_name user originator",
    "lifecycle": "lifecycle:transition lifecycle lifecycle_id",
    "deadline": "deadline",
    "end": "end",
    "event_id": "event_id",
}


def normalised(name: str) -> str:
    """A name without its case, spaces and punctuation: `_CASE_KEY` and `Case key` are the same."""
    return re.sub(r"[\W_]", "", name.casefold())


_NORMALISED_NAMES = {
    field: list(map(normalised, names.split())) for field, names in USUAL_NAMES.items()
}


def flag(field: str) -> str:
    return "--" + OPTION_OF_FIELD[field].replace("_", "-")


def named_column(field: str, options: LogOptions) -> str | None:
    """The column that the user gave for a field. An empty name asks for none."""
    return getattr(options, OPTION_OF_FIELD[field])


def with_field_paths(names: Sequence[str], options: LogOptions) -> LogOptions:
    """The options, with the paths of --field that are among `names` as those fields' columns.

    In a log that --field describes, the settings' columns are the exports', and may be lacking.
    """
    paths, is_flag = options.paths, "field" not in options.configured
    placed = {paths[field] for field in REQUIRED_FIELDS if field in paths}
    changes: dict[str, Any] = {}
    if placed and placed <= set(names):
        known = set(map(normalised, names))
        for option in options.configured.intersection(COLUMN_OPTIONS):
            if (column := getattr(options, option)) and normalised(column) not in known:
                changes[option] = None
    for field, option in OPTION_OF_FIELD.items():
        is_free = changes.get(option, getattr(options, option)) is None
        is_overridden = is_flag and option in options.configured
        if paths.get(field) in ("", *names) and (is_free or is_overridden):
            changes[option] = paths[field]
    return replace(options, **changes)


def match_columns(names: Sequence[str], options: LogOptions) -> dict[str, str]:
    """Map to a column each field that has one: named ones first, then by the usual names."""
    by_normalised = {normalised(name): name for name in reversed(names) if normalised(name)}
    taken = {}
    for field in USUAL_NAMES:
        given = named_column(field, options)
        if given and (name := given if given in names else by_normalised.get(normalised(given))):
            taken[field] = name
    for field, usual in _NORMALISED_NAMES.items():
        if named_column(field, options) is not None:
            continue
        # "End" is a time beside "Start", and otherwise the flag that ends a case.
        if field == "timestamp" and "start" not in by_normalised:
            usual = [name for name in usual if name != "end"]
        fitting = (by_normalised[name] for name in usual if name in by_normalised)
        if name := next((name for name in fitting if name not in taken.values()), None):
            taken[field] = name
    return {field: taken[field] for field in USUAL_NAMES if field in taken}


def choose_columns(source: str, names: Sequence[str], options: LogOptions) -> dict[str, str]:
    """`match_columns`, but refusing a log that lacks a required or a named column."""
    taken = match_columns(names, options)
    for field in USUAL_NAMES:
        if field not in taken and (given := named_column(field, options)):
            raise no_such_column(source, names, given, flag(field))
    if missing := [field for field in REQUIRED_FIELDS if field not in taken]:
        fields = " or ".join(field.replace("_", " ") for field in missing)
        flags = " ".join(f"{flag(field)} COLUMN" for field in missing)
        raise ForecaseError(
            f"{source}: no column is recognised as the {fields}. "
            f"Its columns are {_listed(names)}. Pass {flags}."
        )
    return taken


def other_column(source: str, names: Sequence[str], given: str | None, option: str) -> str | None:
    """The column that an option such as --order names, if it names one."""
    if not given or given in names:
        return given or None
    for name in names:
        if normalised(name) == normalised(given) != "":
            return name
    raise no_such_column(source, names, given, option)


def no_such_column(source: str, names: Sequence[str], given: str, option: str) -> ForecaseError:
    guess = f" {did_you_mean(given, names)}".rstrip()
    return ForecaseError(
        f"{source} has no column {given!r}, which {option} names.{guess} "
        f"Its columns are {_listed(names)}."
    )


def _listed(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in names if name]
    more = f" and {len(shown) - LISTED_COLUMNS} more" if len(shown) > LISTED_COLUMNS else ""
    return (", ".join(shown[:LISTED_COLUMNS]) or "unnamed") + more
