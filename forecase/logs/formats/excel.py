"""Reads Excel workbooks, through calamine."""

import io
import logging
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.logs import limits
from forecase.logs.cells import cell_text
from forecase.logs.files import read_bytes
from forecase.logs.formats.grid import (
    FULL_SCORE,
    HEADER_SEARCH_ROWS,
    footer_rows,
    grid_table,
    header_names,
    header_score,
)
from forecase.logs.source_table import SourceTable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sheet:
    """A worksheet's cells as text, and its likeliest header row."""

    name: str
    rows: list[list[str]]
    header_index: int
    score: tuple[int, int]


def read_excel(path: Path, options: LogOptions) -> SourceTable:
    """Read the first sheet that has the required columns."""
    content = read_bytes(path)
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _check_unpacked_size(path, content)
        sheets = list(_filled_sheets(content, options))
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise ForecaseError(
            f"{path} cannot be read as an Excel workbook ({error}). "
            "Save it again as .xlsx or CSV, with no password."
        ) from None
    if not sheets:
        raise ForecaseError(f"{path} is empty. Export the log again.")
    sheet = max(sheets, key=lambda each: each.score)
    if sum(each.score == FULL_SCORE for each in sheets) > 1:
        logger.warning("%s has events on several sheets. Only %r is read.", path, sheet.name)
    source = f"{path}, sheet {sheet.name!r}"
    names = header_names(source, sheet.rows[sheet.header_index])
    below = sheet.header_index + 1
    rows = sheet.rows[below:]
    body = rows[: len(rows) - footer_rows(rows)]
    return grid_table(source, names, enumerate(body, below + 1), "row")


def _filled_sheets(content: bytes, options: LogOptions) -> Iterator[Sheet]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        cells = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        columns = map(_column_text, zip(*cells.to_python(skip_empty_area=False), strict=True))
        rows = list(map(list, zip(*columns, strict=True)))
        if ranks := [header_score(row, options) for row in rows[:HEADER_SEARCH_ROWS]]:
            yield Sheet(about.name, rows, ranks.index(max(ranks)), max(ranks))


def _column_text(cells: Sequence[object]) -> list[str]:
    """Excel stores a date and its midnight alike. Among mostly times, it is taken as midnight."""
    kinds = Counter(map(type, cells))
    if 0 < kinds[date] <= kinds[datetime]:
        cells = [datetime.combine(each, time.min) if type(each) is date else each for each in cells]
    return list(map(cell_text, cells))


def _check_unpacked_size(path: Path, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        parts = package.infolist()
        limits.check_size(path, sum(part.file_size for part in parts), len(content))
        if sum(_cells_spanned(package.read(part)) for part in parts) > limits.MAX_SHEET_CELLS:
            raise ForecaseError(
                f"{path} spans more than {limits.MAX_SHEET_CELLS:,} cells, which is the limit. "
                "Delete stray cells far from the table, or save it as CSV."
            )


def _cells_spanned(xml: bytes) -> int:
    """calamine allocates a sheet's whole rectangle, so one stray cell could cost gigabytes."""
    rows = re.findall(rb"""\sr=["'][A-Za-z]*(\d{1,12})""", xml)
    letters = set(re.findall(rb"""\sr=["']([A-Za-z]{1,12})\d""", xml))
    return max(map(int, rows), default=0) * max(map(_column_number, letters), default=1)


def _column_number(letters: bytes) -> int:
    digits = (letter - ord("A") + 1 for letter in reversed(letters.upper()))
    return sum(digit * 26**place for place, digit in enumerate(digits))
