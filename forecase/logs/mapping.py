"""Applies the record mapping to a log: --field, --only and --skip, a column at a time."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.mapping import (
    FALSE_WORDS,
    REQUIRED_FIELDS,
    TEXT_FIELDS,
    TRUE_WORDS,
    Filter,
    RecordMapping,
    time_as_iso,
)
from forecase.events.paths import NOT_FOUND, RecordPath, embedded_json
from forecase.logs.cells import TEXT, column_text, text_array
from forecase.logs.columns import (
    COLUMN_OPTIONS,
    OPTION_OF_FIELD,
    flag,
    match_columns,
    no_such_column,
    with_field_paths,
)
from forecase.logs.source_table import Column, SourceTable

logger = logging.getLogger(__name__)


def apply_mapping(source: SourceTable, options: LogOptions) -> tuple[SourceTable, LogOptions]:
    """The rows that are events, with a column for each path, and options that name the columns."""
    mapping = RecordMapping(options)
    columns = (getattr(options, option) for option in COLUMN_OPTIONS)
    paths = {*options.paths.values(), *columns, *(each.path for each in mapping.filters)}
    found = {path: each for path in paths if path and (each := _follow(source, path)) is not None}
    names = [*source.names, *sorted(found.keys() - set(source.names))]
    placed = {mapping.fields[name] for name in REQUIRED_FIELDS if name in options.paths}
    if "field" in options.configured and not placed <= set(names):
        # One settings file serves the topic and the exports. These settings are the topic's.
        cleared: dict[str, Any] = dict.fromkeys(options.configured & {"field", "only", "skip"}, ())
        options = replace(options, **cleared)
        mapping, placed = RecordMapping(options), set()
    is_dump = bool(source.records) and all(mapping.fields[f] in names for f in REQUIRED_FIELDS)
    _check_paths(source, names, mapping, options)

    table = source.with_columns({path: text_array(each) for path, each in found.items()})
    table = replace(
        table,
        attribute_names=[] if is_dump and placed else source.names,
        nested_attributes=partial(_attributes, table, mapping),
    )
    options = with_field_paths(names, _with_topic_settings(options, is_dump))
    if is_dump:
        table, options = _as_the_topic(table, mapping, options, is_shaped=bool(placed))
    table = _filtered(table, [each for each in mapping.filters if each.path in names])
    if is_dump and placed:
        _refuse_objects(table, match_columns(table.names, options))
    return table, options


def _follow(source: SourceTable, path: str) -> list[Any] | None:
    """Each row's value, or None if the path is a plain column or leads nowhere in any row."""
    if path in source.names:
        return None
    parsed, records = RecordPath(path), source.records
    if not records and (heads := [key for key in parsed.first_keys if key in source.names]):
        records = [{heads[0]: cell} for cell in column_text(source.column(heads[0])).to_pylist()]
    found = list(map(parsed.find, records))
    if all(each is NOT_FOUND for each in found):
        return None
    return [None if each is NOT_FOUND else each for each in found]


def _check_paths(
    source: SourceTable, names: Sequence[str], mapping: RecordMapping, options: LogOptions
) -> None:
    """A path that leads nowhere is refused, unless it may be meant for other records."""
    for name, path in options.paths.items():
        option = OPTION_OF_FIELD.get(name)
        if not option or options.configured & {"field", option}:
            continue
        if getattr(options, option) not in (None, path):
            raise ForecaseError(f"{flag(name)} and --field {name} disagree. Give one of them.")
    wanted = [("field", path, name in REQUIRED_FIELDS) for name, path in options.paths.items()]
    wanted += [(each.option, each.path, each.option == "only") for each in mapping.filters]
    for option, path, is_required in wanted:
        if not path or path in names:
            continue
        # JSON leaves out what is absent.
        if option not in options.configured and (is_required or not source.records):
            raise no_such_column(source.source, source.names, path, f"--{option}")
        logger.warning("%s has no %r, so --%s does nothing with it.", source.source, path, option)


def _attributes(table: SourceTable, mapping: RecordMapping) -> Sequence[dict[str, Any] | None]:
    """Each row's `attributes` object, and over it those that --field names."""

    def cells(path: str) -> list[str]:
        return column_text(table.column(path)).to_pylist() if path in table.names else []

    objects = table.nested_attributes()
    path = mapping.fields["attributes"]
    if path != "attributes" or (table.records and path in table.names):
        objects = [each if type(each) is dict else None for each in map(embedded_json, cells(path))]
    for name, path in mapping.attributes.items():
        objects = [
            (held or {}) | {name: text} if text else held
            for held, text in zip_longest(objects, cells(path))
        ]
    return objects


def _with_topic_settings(options: LogOptions, is_dump: bool) -> LogOptions:
    """From the settings, the topic's zone and epochs apply only to a dump of it."""
    ignored = set() if is_dump else options.configured
    zone = None if "topic_timezone" in ignored else options.topic_timezone
    local_epochs = options.local_epochs and "local_epochs" not in ignored
    return replace(options, timezone=zone or options.timezone, local_epochs=local_epochs)


def _as_the_topic(
    table: SourceTable, mapping: RecordMapping, options: LogOptions, is_shaped: bool
) -> tuple[SourceTable, LogOptions]:
    """Each epoch time shows its own unit, and with --field no column is taken by a usual name."""
    times = {}
    if not options.time_format or "time_format" in options.configured:
        for name in ("timestamp", "deadline"):
            if (path := mapping.fields[name]) in table.names and not options.time_of_day:
                times[path] = _times_as_iso(table.column(path), options, name == "deadline")
    if not is_shaped:
        if options.end_column is None and "end" in table.names:
            words = pc.unique(pc.utf8_lower(column_text(table.column("end")))).to_pylist()
            if set(words) <= {*TRUE_WORDS, *FALSE_WORDS}:  # or it may be a time, as in any log
                options = replace(options, end_column="end")
        return table.with_columns(times), options
    own_names: dict[str, Any] = {
        option: path if (path := mapping.fields[name]) in table.names else ""
        for name, option in OPTION_OF_FIELD.items()
        if getattr(options, option) is None
    }
    return table.with_columns(times), replace(options, **own_names)


def _times_as_iso(column: Column, options: LogOptions, is_due: bool) -> pa.Array:
    texts = column_text(column).to_pylist()
    return pa.array([time_as_iso(each, options, is_due) for each in texts], TEXT)


def _filtered(table: SourceTable, filters: Sequence[Filter]) -> SourceTable:
    if not filters:
        return table
    masks = []
    for each in filters:
        text = column_text(table.column(each.path))
        passing = list(filter(each.passes, pc.unique(text).to_pylist()))
        masks.append(np.asarray(pc.is_in(text, pa.array(passing, TEXT))))
    rows = np.flatnonzero(np.all(masks, axis=0))
    if len(masks[0]) and not len(rows):
        raise ForecaseError(f"{table.source}: no row passes --only and --skip. Check their values.")
    nested = cache(table.nested_attributes)
    return replace(
        table,
        values_at=lambda index: table.values_at(index).take(rows),
        locate=lambda row: table.locate(int(rows[row])),
        nested_attributes=lambda: [nested()[row] for row in rows.tolist()] if nested() else (),
        records=[table.records[row] for row in rows.tolist()] if table.records else (),
    )


def _refuse_objects(table: SourceTable, taken: dict[str, str]) -> None:
    """In a dump, as on the topic, an object or a list is no id or name."""
    for name in filter(taken.__contains__, TEXT_FIELDS):
        column, path = table.column(taken[name]), RecordPath(taken[name])
        bad = np.array(pc.match_substring_regex(column_text(column), r"^[\[{]"))
        rows = np.flatnonzero(bad).tolist()
        bad[rows] = [isinstance(path.find(table.records[at]), dict | list) for at in rows]
        column.refuse(bad, "is an object or a list", f"Give its path with --field {name}=PATH.")
