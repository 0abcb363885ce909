"""Rows as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from forecase.stream.page.rows import Row

# Without it, Excel reads the file in the system's legacy encoding.
BYTE_ORDER_MARK = "\ufeff".encode()

_COLUMNS = (
    "case_id",
    "status",
    "deadline_risk",
    "activity",
    "position",
    "started",
    "last_event",
    "deadline",
    "deadline_source",
    "paused",
    "checked",
    "reason",
)

# Where lists are separated by semicolons or tabs, a spreadsheet starts a cell after those too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def heading(label_names: Sequence[str], with_target: bool) -> bytes:
    last = ["target"] * with_target
    taken = (*_COLUMNS, *last)
    labels = [f"label_{name}" if name in taken else as_text(name) for name in label_names]
    return BYTE_ORDER_MARK + _encode([[*_COLUMNS, *labels, *last]])


def lines(rows: Iterable[Row], with_target: bool) -> bytes:
    return _encode(
        [
            as_text(row.case_id),
            row.status,
            row.deadline_risk,
            as_text(row.activity),
            row.position,
            _time(row.started),
            _time(row.last_event),
            _time(row.deadline),
            row.deadline_source,
            "true" if row.paused else "false",
            _time(row.checked),
            as_text(row.reason),
            *map(as_text, row.labels.values()),
            *[as_text(row.target)] * with_target,
        ]
        for row in rows
    )


def as_text(cell: str) -> str:
    """Put an apostrophe before anything that could start a formula.

    >>> as_text("=1+1"), as_text("T-1")
    ("'=1+1", 'T-1')
    """
    return _FORMULA.sub(r"\1'", cell) if _FORMULA.search(cell) else cell


def _time(moment: datetime) -> str:
    return moment.isoformat()[:19] + "Z"


def _encode(records: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(records)
    return text.getvalue().encode()
