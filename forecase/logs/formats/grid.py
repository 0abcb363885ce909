"""Header detection and row checks, for CSV files and spreadsheets alike."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from forecase.config.settings import LogOptions
from forecase.errors import ForecaseError
from forecase.events.mapping import REQUIRED_FIELDS
from forecase.logs import limits
from forecase.logs.cells import TEXT
from forecase.logs.columns import match_columns, with_field_paths
from forecase.logs.source_table import SourceTable

HEADER_SEARCH_ROWS = 100
FOOTER_SEARCH_ROWS = 30
FULL_SCORE = (len(REQUIRED_FIELDS), len(REQUIRED_FIELDS))


def header_score(cells: Sequence[str], options: LogOptions) -> tuple[int, int]:
    """Rank a row as the header: by being wide enough, then by the required columns it names."""
    names = [name for cell in cells[: limits.MAX_COLUMNS] if (name := cell.strip())]
    taken = match_columns(names, with_field_paths(names, options))
    return min(len(names), len(REQUIRED_FIELDS)), sum(field in taken for field in REQUIRED_FIELDS)


def header_names(source: str, cells: Sequence[str]) -> list[str]:
    limits.check_shape(source, columns=len(cells))
    return [cell.strip() for cell in cells]


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


def footer_rows(rows: Sequence[Sequence[str]]) -> int:
    """How many of the last rows are a footer: a blank row, and below it only lone first cells."""
    count = 0
    for height, cells in enumerate(reversed(rows[-FOOTER_SEARCH_ROWS:]), 1):
        if not is_blank(cells[1:]):
            break
        count = height if is_blank(cells) else count
    return count


def grid_table(
    source: str, names: list[str], numbered_rows: Iterable[tuple[int, list[str]]], row_word: str
) -> SourceTable:
    """Gather the rows below a header. Blank ones are skipped; ones of another width are refused."""
    named_width = max((index + 1 for index, name in enumerate(names) if name), default=0)
    numbers: list[int] = []
    rows: list[list[str]] = []
    for number, cells in numbered_rows:
        if is_blank(cells):
            continue
        if len(cells) < named_width or not is_blank(cells[len(names) :]):
            raise ForecaseError(
                f"{source}, {row_word} {number}: the header has {named_width} columns but this "
                f"row has {len(cells)}. Mend or remove it; a value that holds the separator "
                "needs double quotes around it."
            )
        numbers.append(number)
        rows.append(cells)
    return SourceTable(
        source,
        names[:named_width],
        lambda index: pa.array([cells[index] for cells in rows], TEXT),
        lambda row: f"{row_word} {numbers[row]}",
    )
