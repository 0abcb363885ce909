"""The filters and order that a view is asked for, by the names that a query string gives them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self, get_args
from urllib.parse import urlencode

from forecase.config.settings import Rules
from forecase.errors import ForecaseError, did_you_mean
from forecase.events.messages import OpenStatus
from forecase.reporting.columns import Labels, joined
from forecase.times import parse_duration

OPEN_STATUSES: tuple[OpenStatus, ...] = get_args(OpenStatus)
SORTS = (
    "urgency",
    "case",
    "status",
    "risk",
    "deadline",
    "target",
    "activity",
    "last_event",
    "started",
    "assignee",
)
PAGE_SIZE = 50
MAX_PAGE_SIZE = 1_000
MAX_PAGE = 10_000_000
NONE = "(none)"  # as a filter's value, picks the cases that have none

# What each view takes. `label` stands for each `label.NAME` too.
OUTLOOK = ("target", "label", "assignee")
FILTERS = (*OUTLOOK, "status", "activity", "due_within", "q")
LIST = (*FILTERS, "sort", "reverse", "page", "size")
RECORD = ("target", "label", "from", "to", "by")


@dataclass(frozen=True)
class Query:
    """Checked parameters. One that was not given is "", and lets every case through."""

    given: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(
        cls, parameters: Iterable[tuple[str, str]], rules: Rules, taken: Collection[str]
    ) -> Self:
        labels = [f"label.{name}" for name in rules.label] if "label" in taken else []
        known, given = [*taken, *labels], dict[str, str]()
        for name, text in parameters:
            # Bytes that are not UTF-8 arrive as surrogates, which can be neither found nor shown.
            if re.search("[\ud800-\udfff]", name + text):
                raise ForecaseError("Parameters must be text in UTF-8.")
            if name not in known:
                advice = did_you_mean(name, [*known]) or f"There are {', '.join(known)}."
                if name in rules.label and labels:
                    advice = f"Did you mean 'label.{name}'?"
                raise ForecaseError(f"There is no parameter {name!r}. {advice}")
            if name in given:
                raise ForecaseError(f"{name} is given twice. Give it one value.")
            given[name] = text.strip() if name == "q" else text
        query = cls({name: text for name, text in given.items() if text})
        query._check(rules, labels)
        return query

    def __getitem__(self, name: str) -> str:
        return self.given.get(name, "")

    @property
    def page(self) -> int:
        return int(self["page"] or 1)

    @property
    def size(self) -> int:
        return int(self["size"] or PAGE_SIZE)

    @property
    def skip(self) -> int:
        return (self.page - 1) * self.size

    @property
    def sort(self) -> str:
        return self["sort"] or SORTS[0]

    @property
    def is_reversed(self) -> bool:
        return self["reverse"] == "true"

    @property
    def filters(self) -> dict[str, str]:
        return dict(self.only(FILTERS).given)

    def ordered(self, sort: str | None, reverse: bool, rules: Rules) -> "Query":
        order = {"sort": sort, "reverse": "true" * reverse}
        return self.read(self.changed(order).given.items(), rules, LIST)

    def fits(self, name: str, value: str) -> bool:
        return self[name] in ("", value or NONE)

    def fits_labels(self, labels: Labels) -> bool:
        own = dict(labels)
        asked = (name for name in self.given if name.startswith("label."))
        return self.fits("label", joined(labels)) and all(
            self.fits(name, own.get(name.removeprefix("label."), "")) for name in asked
        )

    def only(self, names: Collection[str]) -> "Query":
        return Query({k: each for k, each in self.given.items() if k.partition(".")[0] in names})

    def changed(self, changes: Mapping[str, object]) -> "Query":
        return Query({k: str(each) for k, each in {**self.given, **changes}.items() if each})

    def link(self, path: str = "./", changes: Mapping[str, object] = {}) -> str:
        """A relative address with these changes, at the first page unless one is named."""
        given = self.changed({"page": "", **changes}).given
        return f"{path}?{urlencode(given)}" if given else path

    def _check(self, rules: Rules, labels: list[str]) -> None:
        choices: dict[str, Collection[str]] = {
            "status": OPEN_STATUSES,
            "sort": [*SORTS, *labels],
            "reverse": ["true", "false"],
            "by": ["month", "week"],
            "target": [each.name for each in rules.targets] if self["target"] else [],
        }
        for name, allowed in choices.items():
            if self[name] and self[name] not in allowed:
                raise ForecaseError(f"{name} must be one of {', '.join(allowed)}, or empty.")
        for name, most in (("page", MAX_PAGE), ("size", MAX_PAGE_SIZE)):
            text = self[name] or "1"
            if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= most:
                raise ForecaseError(f"{name} must be a whole number from 1 to {most}.")
        for name in ("from", "to"):
            if self[name] and not re.fullmatch("[0-9]{4}-(0[1-9]|1[0-2])", self[name]):
                raise ForecaseError(f"{name} must be a month, written like 2026-03.")
        try:
            parse_duration(self["due_within"] or "1s")
        except ValueError:
            raise ForecaseError("due_within must be a duration, such as 90m, 4h or 2d.") from None
