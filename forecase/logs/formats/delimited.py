"""Reads CSV and TSV. Arrow parses regular files, and `csv`, which counts lines, the others."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.logs import limits
from forecase.logs.cells import TEXT
from forecase.logs.columns import match_columns, with_field_paths
from forecase.logs.files import read_text
from forecase.logs.formats.grid import (
    FULL_SCORE,
    HEADER_SEARCH_ROWS,
    footer_rows,
    grid_table,
    header_names,
    header_score,
    is_blank,
)
from forecase.logs.source_table import SourceTable

SEPARATORS = ",;\t|"
FOOTER_CHARACTERS = 8_192


@dataclass(frozen=True)
class Header:
    """A CSV file's header row, and the separator that splits it.

    `lines` and `characters` count from the start of the file to the end of the header.
    """

    cells: list[str]
    separator: str
    lines: int
    characters: int


def read_delimited(path: Path, options: LogOptions) -> SourceTable:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARACTERS))
    text = read_text(path, options.encoding)
    header = find_header(path, text, options)
    names = header_names(str(path), header.cells)
    body = Body(str(path), _without_footer(text, header), header)
    matched = match_columns(names, with_field_paths(names, options)).values()
    values_at = body.read_regular([at for at, name in enumerate(names) if name in matched])
    if values_at is None:
        body.check_quotes()
        return grid_table(body.source, names, body.numbered_rows(), "line")
    return SourceTable(body.source, names, values_at, body.locate)


def find_header(path: Path, text: str, options: LogOptions) -> Header:
    """The first line that names the required columns, or else the one that comes closest."""
    lines = list(islice(io.StringIO(text[: limits.MIB // 4], newline=""), HEADER_SEARCH_ROWS))
    if not lines:
        raise ForecaseError(f"{path} is empty. Export the log again.")
    if "\0" in lines[0]:
        raise ForecaseError(
            f"{path} is not {options.encoding} text. Name its encoding, as in --encoding "
            "utf-16-le, or give it the ending of its format: .xlsx, .parquet or .xes."
        )
    ranked = []
    for start in range(len(lines)):
        splits = [_split(lines, start, separator) for separator in SEPARATORS]
        header = max(splits, key=lambda at: (header_score(at.cells, options), len(at.cells)))
        score = header_score(header.cells, options)
        if score == FULL_SCORE:
            return header
        ranked.append((score, header))
    return max(ranked, key=lambda pair: pair[0])[1]


def _without_footer(text: str, header: Header) -> str:
    tail = text[max(header.characters, len(text) - FOOTER_CHARACTERS) :]
    lines = list(io.StringIO(tail, newline=""))[1:]  # the first may be cut
    rows = [next(csv.reader([line], delimiter=header.separator), []) for line in lines]
    footer = "".join(lines[len(lines) - footer_rows(rows) :])
    # An odd quote means that these lines end a value of the last row.
    return text[: -len(footer)] if footer and not footer.count('"') % 2 else text


def _split(lines: list[str], start: int, separator: str) -> Header:
    # Each line gets a reader of its own, so that a quote in a title cannot hide the header.
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    cells = next(reader) or [""]
    end = start + reader.line_num
    return Header(cells, separator, end, sum(map(len, lines[:end])))


@dataclass(frozen=True)
class Body:
    """The rows below the header. `text` is the whole file, as cutting it would copy it."""

    source: str
    text: str
    header: Header

    def read_regular(self, likely: Sequence[int]) -> Callable[[int], pa.ChunkedArray] | None:
        """A column by its index, if the text keeps to RFC 4180.

        Most of an export is never needed, so only the `likely` columns are read until then.
        """
        separator = self.header.separator
        # From the header's line end, or Arrow would take a first U+FEFF for a byte-order mark.
        start = len(self.text[: self.header.characters].rstrip("\r\n").encode())
        # Not `str.encode`: Arrow reuses its memory, where Python asks the system for fresh pages.
        content = pa.array([self.text], TEXT).buffers()[-1][start:]
        has_quotes = self.text.find('"', self.header.characters) >= 0
        if has_quotes and not _is_strictly_quoted(content, separator):
            return None
        names = [str(index) for index in range(len(self.header.cells))]

        def parse(wanted: list[str]) -> pa.Table:
            types = dict.fromkeys(wanted or names, TEXT)
            return arrow_csv.read_csv(
                pa.BufferReader(content),
                # To share quoted text among threads, Arrow would go through it twice.
                arrow_csv.ReadOptions(column_names=names, use_threads=not has_quotes),
                arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=types, include_columns=wanted
                ),
            )

        @cache
        def all_columns() -> pa.Table:
            table = parse(names)
            return table.filter(pc.invert(blank)) if (blank := _blank_rows(table)) else table

        try:
            narrow = parse([names[at] for at in likely])
        except pa.ArrowInvalid:
            return None
        # Only the other columns can tell a blank row from one that lacks its fields.
        ready = () if _blank_rows(narrow) else likely
        return lambda at: (narrow if at in ready else all_columns())[names[at]]

    def check_quotes(self) -> None:
        """Refuse a quoted value that does not end at a separator, give or take spaces."""
        separator = self.header.separator
        value = rf' *+(?:"(?:[^"]++|"")*+" *+|(?!")[^{separator}\r\n]*+)'
        values = re.compile(rf"(?:{value}(?:[{separator}\r\n]|\Z))*+")
        sound = values.match(self.text, self.header.characters)
        if sound and sound.end() < len(self.text):
            line = self.header.lines + 1 + len(re.findall(r"\r\n?|\n", sound[0]))
            raise ForecaseError(
                f"{self.source}, line {line}: a quote opens a value and does not close at its "
                'end. Close it, and write a quote inside a value as "".'
            )

    def numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with the line on which it starts."""
        lines = io.StringIO(self.text[self.header.characters :], newline="")
        reader = csv.reader(lines, delimiter=self.header.separator, skipinitialspace=True)
        line = self.header.lines + 1
        try:
            for cells in reader:
                yield line, cells
                line = self.header.lines + 1 + reader.line_num
        except csv.Error as error:
            raise ForecaseError(f"{self.source}, line {line}: {error}. Shorten it.") from None

    def locate(self, row: int) -> str:
        lines = (line for line, cells in self.numbered_rows() if not is_blank(cells))
        return f"line {next(islice(lines, row, None))}"


def _is_strictly_quoted(content: pa.Buffer, separator: str) -> bool:
    """Whether it keeps to RFC 4180. Arrow lets a stray quote swallow rows, and says nothing."""
    value = rf'(?:"(?:[^"]|"")*"|[^"{separator}\r\n]*)'
    ends = pa.array([0, len(content)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, content])
    return pc.match_substring_regex(whole, rf"^(?:{value}[{separator}\r\n])*{value}$")[0].as_py()


def _blank_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """A mask of them, or None if there is none."""
    blank = pa.scalar(True)
    for values in table.itercolumns():
        blank = pc.and_(blank, pc.or_(pc.equal(values, ""), pc.utf8_is_space(values)))
        if not pc.any(blank).as_py():
            return None
    return blank
