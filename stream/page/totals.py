"""Counts of open cases. They come from the store's tally, so no case is read for them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from forecase.stream.page.query import Query
from forecase.stream.state.transaction import read_cell


class Group(NamedTuple):
    """A cell of the tally, with its labels joined as the gauges join them."""

    status: str
    activity: str
    label: str

    def fits(self, query: Query) -> bool:
        wanted = query.status, query.activity, query.label
        return all(each in ("", own) for each, own in zip(wanted, self, strict=True))


class Totals:
    """The counts at the top of the page."""

    def __init__(self, tally: Mapping[str, int], label_names: Sequence[str]) -> None:
        self._tally = tally
        self._groups = {text: _group(text, label_names) for text in tally}
        self.open = sum(tally.values())
        self.needing_seeding = sum(n for text, n in tally.items() if read_cell(text).needs_seeding)

    def cells(self, query: Query) -> dict[str, int]:
        """The part of the tally that passes the filters. The search plays no part in it."""
        return {
            text: self._tally[text] for text, group in self._groups.items() if group.fits(query)
        }

    def by_status(self, query: Query) -> Counter[str]:
        counts = Counter[str]()
        for text, count in self.cells(replace(query, status="")).items():
            counts[self._groups[text].status] += count
        return counts

    def by(self, field: Literal["activity", "label"], query: Query) -> dict[str, Counter[str]]:
        """Each value's statuses under the other field's filter, those in most trouble first."""
        other = Query(label=query.label) if field == "activity" else Query(activity=query.activity)
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text, count in self.cells(other).items():
            group = self._groups[text]
            counts[getattr(group, field)][group.status] += count

        def trouble(value: str) -> tuple[int, int, str]:
            total = counts[value].total()
            return -counts[value]["at_risk"] - counts[value]["overdue"], -total, value

        return {value: counts[value] for value in sorted(counts, key=trouble)}


def _group(text: str, label_names: Sequence[str]) -> Group:
    cell = read_cell(text)
    label = " / ".join(cell.labels.get(name, "") for name in label_names)
    return Group(cell.status, cell.activity, label)
