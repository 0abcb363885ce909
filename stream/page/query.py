"""What a request asks for. It all lives in the query string, so that any view can be linked to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from http import HTTPStatus
from typing import Any, get_args
from urllib.parse import urlencode

from forecase.events.messages import OpenStatus
from forecase.stream.page.errors import RefusalError

STATUSES: tuple[OpenStatus, ...] = get_args(OpenStatus)
PAGE_SIZE = 50
MAX_PAGE_SIZE = 1_000
MAX_PAGE = 10_000_000


@dataclass(frozen=True)
class Query:
    """An empty filter lets every case through."""

    status: str = ""
    activity: str = ""
    label: str = ""
    q: str = ""
    page: int = 1
    size: int = PAGE_SIZE

    @classmethod
    def read(cls, parameters: Mapping[str, str]) -> "Query":
        status = _text(parameters, "status")
        if status and status not in STATUSES:
            raise _mistake(f"status must be one of {', '.join(STATUSES)}, or empty.")
        return cls(
            status,
            _text(parameters, "activity"),
            _text(parameters, "label"),
            _text(parameters, "q").strip(),
            _number(parameters, "page", 1, MAX_PAGE),
            _number(parameters, "size", PAGE_SIZE, MAX_PAGE_SIZE),
        )

    @property
    def skip(self) -> int:
        return (self.page - 1) * self.size

    @property
    def narrows_cells(self) -> bool:
        """Whether it leaves out some of the tally's cells."""
        return bool(self.status or self.activity or self.label)

    def link(self, path: str = "./", **changes: Any) -> str:
        """A relative address with these changes, at the first page unless one is named."""
        changed = replace(self, **{"page": 1, **changes})
        given = {
            each.name: value
            for each in fields(self)
            if (value := getattr(changed, each.name)) != each.default
        }
        return f"{path}?{urlencode(given)}" if given else path


def read_case_id(parameters: Mapping[str, str]) -> str:
    if not (case_id := _text(parameters, "id")):
        raise _mistake("Name a case, as in case?id=T-1042.")
    return case_id


def _text(parameters: Mapping[str, str], name: str) -> str:
    text = parameters.get(name, "")
    # Bytes that are not UTF-8 arrive as surrogates, which can be neither looked up nor shown.
    if re.search("[\ud800-\udfff]", text):
        raise _mistake(f"{name} must be text in UTF-8.")
    return text


def _number(parameters: Mapping[str, str], name: str, default: int, most: int) -> int:
    text = parameters.get(name) or str(default)
    if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= most:
        raise _mistake(f"{name} must be a whole number from 1 to {most}.")
    return int(text)


def _mistake(message: str) -> RefusalError:
    return RefusalError(HTTPStatus.BAD_REQUEST, message)
