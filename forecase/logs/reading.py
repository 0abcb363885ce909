"""`read_log`: reads a file, an archive or a DataFrame as an event log."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.pseudonyms import Pseudonyms
from forecase.events.spelling import describe_lookalikes
from forecase.logs import limits
from forecase.logs.cells import table_texts, text_array
from forecase.logs.columns import choose_columns, match_columns, other_column
from forecase.logs.event_log import EventLog
from forecase.logs.fields import holds_true_and_false, read_attributes, read_fields
from forecase.logs.files import content_name
from forecase.logs.formats import unsupported
from forecase.logs.formats.archive import read_archive
from forecase.logs.formats.dataframe import read_frame
from forecase.logs.formats.delimited import read_delimited
from forecase.logs.formats.excel import read_excel
from forecase.logs.formats.json import read_json
from forecase.logs.formats.parquet import read_parquet
from forecase.logs.formats.xes import read_xes
from forecase.logs.mapping import apply_mapping
from forecase.logs.ordering import time_order
from forecase.logs.source_table import SourceTable
from forecase.logs.timestamps.zones import Integers

logger = logging.getLogger(__name__)

# Any other ending is read as delimited text.
READERS: dict[str, Callable[[Path, LogOptions], SourceTable]] = {
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".xes": read_xes,
    ".xml": read_xes,
    ".xls": read_excel,
    ".xlsm": read_excel,
    ".xlsx": read_excel,
}
OTHER_COMPRESSIONS = (".7z", ".bz2", ".rar", ".tar", ".tgz", ".xz", ".zip", ".zst")
DEFAULT_OPTIONS = LogOptions()
_FILTERS = ("only", "skip")


def read_log(
    source: Path | pd.DataFrame,
    options: LogOptions = DEFAULT_OPTIONS,
    attributes: Collection[str] | None = (),
    remembered_deadline: str | None = None,
    only_readable: bool = False,
) -> EventLog:
    """Read every event of a log that the filters pass, or raise `ForecaseError`.

    `attributes` names the other columns to keep, and None keeps them all. One that the log lacks
    is left out. `remembered_deadline` is the deadline column if the log has it and `options` name
    none. With `only_readable`, all attributes means those that are text and have a name to
    themselves.
    """
    if isinstance(source, pd.DataFrame):
        table = read_frame(source)
    elif Path(source).is_dir():
        table = read_archive(Path(source), with_attributes=attributes is None or bool(attributes))
        # The options describe the user's export, and may be set for every command.
        only, skip = (() if o in options.configured else getattr(options, o) for o in _FILTERS)
        key, configured = options.pseudonym_key, frozenset(_FILTERS)
        options = LogOptions(only=only, skip=skip, pseudonym_key=key, configured=configured)
        remembered_deadline = None
    else:
        table = _read_file(Path(source), options)
    table, options = apply_mapping(table, options)
    if remembered_deadline and options.deadline_column is None:
        preferred = replace(options, deadline_column=remembered_deadline)
        options = preferred if "deadline" in match_columns(table.names, preferred) else options
    if only_readable:
        table = replace(table, attribute_names=list(table_texts(table, table.attribute_names)))
    return _event_log(table, options, attributes)


def read_columns(path: Path, options: LogOptions) -> tuple[SourceTable, LogOptions]:
    """A file before its columns are chosen, and the options as they apply to it."""
    return apply_mapping(_read_file(path, options), options)


def _read_file(path: Path, options: LogOptions) -> SourceTable:
    ending = Path(content_name(path).lower().removesuffix(".gz").removesuffix(".gzip")).suffix
    if ending in OTHER_COMPRESSIONS:
        raise ForecaseError(f"{path} is a {ending} file. Unpack it, and name the log inside.")
    if ending == ".mxml":
        raise unsupported.mxml(path)
    if ending.endswith("ocel"):
        raise unsupported.ocel(path)
    if ending in (".sqlite", ".db"):
        raise ForecaseError(
            f"{path} is a database, such as an OCEL 2.0 log. Export a table as CSV."
        )
    return READERS.get(ending, read_delimited)(path, options)


def _event_log(
    source: SourceTable, options: LogOptions, wanted: Collection[str] | None
) -> EventLog:
    if "ocel:activity" in source.names and not options.case:
        raise unsupported.ocel(source.source)
    taken = choose_columns(source.source, source.names, options)
    recognised_end = "end" in taken and options.end_column is None
    if recognised_end and not holds_true_and_false(source.column(taken["end"])):
        del taken["end"]
    fields = read_fields(source, taken, options)
    if not len(fields):
        raise ForecaseError(f"{source.source} has columns but no events. Export it again.")
    limits.check_shape(source.source, len(fields))
    if doubt := describe_lookalikes(pc.unique(fields["activity"]).to_pylist()):
        logger.warning("%s: %s", source.source, doubt)
    tie_column = other_column(source.source, source.names, options.order, "--order")
    order = time_order(source, fields, tie_column, options)
    attributes = pa.table(read_attributes(source, taken.values(), wanted))
    if options.pseudonym_key is not None:
        pseudonyms = Pseudonyms(options.pseudonym_key)
        fields, attributes = (_with_pseudonyms(each, pseudonyms) for each in (fields, attributes))
    read = {*taken.values(), *attributes.column_names}
    unread = tuple(name for name in source.names if name not in read)
    return EventLog(_in_order(fields, order), _in_order(attributes, order), taken, unread)


def _with_pseudonyms(table: pa.Table, pseudonyms: Pseudonyms) -> pa.Table:
    if (at := table.schema.get_field_index("resource")) < 0:
        return table
    names = pc.unique(table[at])
    replaced = text_array(map(pseudonyms.of, names.to_pylist()))
    return table.set_column(at, "resource", replaced.take(pc.index_in(table[at], names)))


def _in_order(table: pa.Table, order: Integers) -> pd.DataFrame:
    # A table with no columns has no rows to take.
    frame = (table.take(order) if table.num_columns else table).to_pandas()
    return frame.reindex(pd.RangeIndex(len(order)))
