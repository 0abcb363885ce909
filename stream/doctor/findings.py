"""The result of one of the doctor's checks."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from forecase.errors import ForecaseError


class Note(str):
    """A check's answer where a worker would run, but perhaps not as the user expects."""


class Finding(NamedTuple):
    """One line of the doctor's output."""

    subject: str
    verdict: Literal["ok", "note", "FAILED"]
    text: str

    @property
    def passed(self) -> bool:
        return self.verdict != "FAILED"


def finding(subject: str, check: Callable[[], str]) -> Finding:
    """A check returns what it found, or raises `ForecaseError` saying what to do."""
    try:
        text = check()
    except ForecaseError as error:
        return Finding(subject, "FAILED", str(error))
    return Finding(subject, "note" if isinstance(text, Note) else "ok", text)
