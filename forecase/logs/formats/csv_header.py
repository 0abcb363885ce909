"""Finds the header of a delimited file, and with it the separator."""

import csv
import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.logs import limits
from forecase.logs.formats.grid import FULL_LIKENESS, HEADER_SEARCH_ROWS, header_likeness

SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    """`lines` and `characters` count from the start of the file to the end of the header."""

    cells: list[str]
    separator: str
    lines: int
    characters: int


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
        header = max(splits, key=lambda at: (header_likeness(at.cells, options), len(at.cells)))
        likeness = header_likeness(header.cells, options)
        if likeness == FULL_LIKENESS:
            return header
        ranked.append((likeness, header))
    return max(ranked, key=lambda pair: pair[0])[1]


def _split(lines: list[str], start: int, separator: str) -> Header:
    # Each line gets a reader of its own, so that a quote in a title cannot hide the header.
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    cells = next(reader) or [""]
    end = start + reader.line_num
    return Header(cells, separator, end, sum(map(len, lines[:end])))
