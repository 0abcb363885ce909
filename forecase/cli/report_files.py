"""Writes the reports of `report` and `evaluate`, and replaces nothing but an earlier page."""

from pathlib import Path

from forecase.atomic_files import naming_errors
from forecase.errors import ForecaseError


def check_report_path(path: Path) -> None:
    """Fail before the work. Only a page is replaced, so never a log, a model or the settings."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(256).strip().lower()
        if start and not start.startswith((b"<!doctype html", b"<html")):
            raise ForecaseError(
                f"{path} exists and is not an HTML page, so the report would destroy it. "
                "Give the report another name."
            )
    is_new = not path.exists()
    path.open("a").close()
    if is_new:
        path.resolve().unlink()


def write_report(path: Path, page: str) -> None:
    with naming_errors(path):
        path.write_text(page, encoding="utf-8")
