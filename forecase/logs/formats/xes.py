"""Reads XES as a stream: only the traces of the latest chunk are ever held as XML."""

import codecs
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
from lxml import etree

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.logs import limits
from forecase.logs.cells import TEXT
from forecase.logs.files import read_chunks, unknown_encoding
from forecase.logs.formats import unsupported
from forecase.logs.source_table import SourceTable

EVENTS_PER_BATCH = 8_192

Attributes = dict[str | None, str | None]


def read_xes(path: Path, options: LogOptions) -> SourceTable:
    """One row an event. The attributes of its trace are columns called `case:NAME`."""
    batches: list[pa.Table] = []
    rows: list[Attributes] = []
    lines: list[int] = []
    for element in _children_of_log(path, options.encoding):
        # Any namespace, or none: exporters differ.
        tag = element.tag.rpartition("}")[2]
        if tag == "trace":
            of_case = {f"case:{key}": value for key, value in _attributes(element).items() if key}
            for event in element.iterchildren("{*}event"):
                rows.append(_attributes(event) | of_case)
                lines.append(event.sourceline)
        elif tag == "event":
            rows.append(_attributes(element))
            lines.append(element.sourceline)
        elif tag in ("object-types", "objects", "events"):
            raise unsupported.ocel(path)
        if len(rows) >= EVENTS_PER_BATCH:
            batches.append(_batch(path, rows))
            limits.check_shape(path, len(lines))
            rows = []
    if not lines:
        raise ForecaseError(f"{path} is an XES log with no events. Export it again.")
    batches.append(_batch(path, rows))
    names = list(dict.fromkeys(chain.from_iterable(batch.column_names for batch in batches)))
    names.remove("")
    limits.check_shape(path, columns=len(names))
    table = pa.concat_tables(batches, promote_options="default").select(names)
    return SourceTable(str(path), names, table.column, lambda row: f"line {lines[row]}")


def _attributes(element: etree._Element) -> Attributes:
    # Direct children only: an attribute's own attributes describe it, and not the event.
    return {child.get("key"): child.get("value") for child in element}


def _batch(path: Path, rows: list[Attributes]) -> pa.Table:
    keys = [key for key in dict.fromkeys(chain.from_iterable(rows)) if key]
    limits.check_shape(path, columns=len(keys))
    columns = {key: pa.array([row.get(key) for row in rows], TEXT) for key in keys}
    # The unnamed column keeps the count of rows even if no event has an attribute.
    return pa.table({"": pa.nulls(len(rows))} | columns)


def _children_of_log(path: Path, encoding: str) -> Iterator[etree._Element]:
    parser = _parser(encoding)
    log = None
    pending_bytes = 0
    try:
        for chunk in read_chunks(path):
            parser.feed(chunk)
            started = [element for _, element in parser.read_events()]
            log = _checked_log(path, started) if log is None else log
            # The last child may be unfinished.
            finished = len(log) - 1
            pending_bytes = 0 if finished > 0 else pending_bytes + len(chunk)
            if pending_bytes > limits.MAX_TRACE_BYTES:
                raise ForecaseError(
                    f"{path} has an XES trace of more than {limits.MAX_TRACE_BYTES // limits.MIB} "
                    "MiB, which is the limit. Export the log as CSV."
                )
            yield from log[:-1]
            del log[:-1]
        yield from parser.close()
    except etree.XMLSyntaxError as error:
        advice = "Export it again."
        if error.code == etree.ErrorTypes.ERR_INVALID_ENCODING:
            advice = "Name the file's encoding, as in --encoding cp1252."
        raise ForecaseError(f"{path} is not well-formed XES: {error.msg}. {advice}") from None


def _parser(encoding: str) -> etree.XMLPullParser:
    try:
        codec = codecs.lookup(encoding).name
        # libxml2 itself bounds nesting, the length of a value and the growth of entities.
        return etree.XMLPullParser(
            events=["start"],
            tag=["{*}log", "{*}WorkflowLog"],
            # XML declares its own encoding, so only another than the default overrides it.
            encoding=None if codec.startswith("utf-8") else codec,
            resolve_entities=False,
            no_network=True,
            remove_blank_text=True,
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
        )
    except LookupError:
        raise unknown_encoding(encoding) from None


def _checked_log(path: Path, started: list[etree._Element]) -> etree._Element:
    if not started or started[0].getparent() is not None:
        raise ForecaseError(
            f"{path} is not XES: it does not start with <log>. If it was downloaded, it may be a "
            "sign-in page; download it again."
        )
    if started[0].tag.endswith("WorkflowLog"):
        raise unsupported.mxml(path)
    if started[0].getroottree().docinfo.doctype:
        raise ForecaseError(
            f"{path} has a DOCTYPE, which XES does not use and which can declare entities. "
            "Remove it."
        )
    return started[0]
