"""Rows as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from forecase.reporting.rows import Row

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
# What Excel would turn into another text: 000123, 1E5, 1.50, 3-4, 12:30, MAR1, TRUE, a long number.
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)"
)
_VALUE = re.compile(
    rf"(?![1-9]\d{{0,10}}$|0$)(?:(?=.*\d)[(\d\s.,:/%$€£)-]+(?:e[+-]?\d+|[ap]m?)?|true|false"
    rf"|(?=.*\d)[\d\s./-]*{_MONTH}[\d\s.,/-]*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sheet:
    """The columns of one download."""

    label_names: Sequence[str]
    with_target: bool
    with_ticket: bool

    def heading(self) -> bytes:
        last = [*["target"] * self.with_target, "assignee", *["ticket_url"] * self.with_ticket]
        taken = (*_COLUMNS, *last)
        labels = [f"label_{e}" if e in taken else as_text(e) for e in self.label_names]
        return BYTE_ORDER_MARK + _encode([[*_COLUMNS, *labels, *last]])

    def lines(self, rows: Iterable[Row]) -> bytes:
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
                *[as_text(row.target)] * self.with_target,
                as_text(row.assignee),
                *[as_text(row.ticket_url or "")] * self.with_ticket,
            ]
            for row in rows
        )


def as_text(cell: str) -> str:
    """Put an apostrophe before anything that could start a formula, or be read as a value.

    >>> as_text("=1+1"), as_text("000123"), as_text("T-1"), as_text("123")
    ("'=1+1", "'000123", 'T-1', '123')
    """
    if _FORMULA.search(cell):
        return _FORMULA.sub(r"\1'", cell)
    return f"'{cell}" if _VALUE.fullmatch(cell) else cell


def _time(moment: datetime) -> str:
    return moment.isoformat()[:19] + "Z"


def _encode(records: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(records)
    return text.getvalue().encode()
