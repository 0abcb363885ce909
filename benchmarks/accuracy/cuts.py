"""Cuts a log into a history to train on and cases to test. docs/accuracy.md has the protocol."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import md5
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.logs import read_log
from forecase.models.case.update import CaseUpdater
from forecase.train.dataset.censoring import Censoring
from forecase.train.dataset.prefixes import case_starts, extract_prefixes
from forecase.train.evaluation.backtest import Backtest

FOLDS = 5
FOLD_SPLITS = tuple(f"fold{number}" for number in range(FOLDS))
SPLITS = ("live", "latest", *FOLD_SPLITS)
HISTORY_SHARE = 0.8
LIVE_SHARE = 0.7
KEPT_DEADLINES = (0.5, 0.6, 0.7, 0.8, 0.9)
GROUP = "org:group"  # stands in where a log names no resources
# These hold the cases that closed within a window, so no day in them shows what was open.
CHOSEN_BY_THEIR_END = ("bpic2013_closed", "bpic2013_incidents")
# Columns that look to have been known when their event happened.
ATTRIBUTES = {
    "bpic2020_prepaid": "org:role case:RequestedAmount case:OrganizationalEntity case:Project "
    "case:Task",
    "env_permit": "org:group case:channel case:department case:responsible",
    "helpdesk": "seriousness_2 service_level service_type product customer workgroup",
    "hospital_billing": "casetype speciality diagnosis state closecode",
    "sepsis": "Age InfectionSuspected DisfuncOrg Hypotensie Leucocytes CRP LacticAcid",
    "servicenow": "priority category subcategory u_symptom location assignment_group assigned_to "
    "reassignment_count",
}


@dataclass(frozen=True)
class Source:
    """A file, or the part of it with certain activities and one lifecycle."""

    path: Path
    prefix: str = ""
    lifecycle: str = ""
    attributes: tuple[str, ...] = ()

    def suits(self, split: str) -> bool:
        if split == "live":
            return self.path.name.partition(".")[0] not in CHOSEN_BY_THEIR_END
        return not self.attributes  # the published figures are without them

    def read(self) -> list[Event]:
        """Events with only the inputs that the protocol allows, the lifecycle in their names."""
        events = [
            replace(event, resource=event.resource or (event.attributes or {}).get(GROUP, ""))
            for event in read_log(self.path, attributes=[GROUP, *self.attributes]).events()
            if event.activity.startswith(self.prefix)
            and self.lifecycle in ("", event.lifecycle.lower())
        ]
        varies = len({event.lifecycle for event in events}) > 1
        return [
            Event(
                e.case_id,
                f"{e.activity}+{e.lifecycle}" if varies else e.activity,
                e.time,
                e.resource,
                attributes={k: v for k, v in (e.attributes or {}).items() if k in self.attributes},
            )
            for e in events
        ]


def find_sources(folder: Path) -> Iterator[tuple[str, Source]]:
    """Every file in the folder, some also with attributes, and the parts of BPIC 2012."""
    for path in sorted(each for each in folder.iterdir() if each.is_file()):
        name = path.name.partition(".")[0]
        yield name, Source(path)
        if name in ATTRIBUTES:
            yield f"{name}+attributes", Source(path, attributes=tuple(ATTRIBUTES[name].split()))
        if name == "bpic2012":
            yield "bpic2012_complete", Source(path, lifecycle="complete")
            yield "bpic2012_w_complete", Source(path, "W_", "complete")
            yield from ((f"bpic2012_{part.lower()}", Source(path, f"{part}_")) for part in "AOW")


class Cut:
    def __init__(self, events: list[Event], split: str, attributes: tuple[str, ...] = ()) -> None:
        self.split, self.attributes, self.goes_live = split, attributes, -np.inf
        if split == "live":
            self._go_live(events)
            return
        cases = list(case_starts(events))
        if split == "latest":
            tested = set(cases[int(HISTORY_SHARE * len(cases)) :])
        else:
            tested = {case for case in cases if f"fold{_lot(case, FOLDS)}" == split}
        self.history = [event for event in events if event.case_id not in tested]
        durations = [own[-1].time - own[0].time for own in by_case(self.history).values()]
        self._allowances = np.quantile(durations, KEPT_DEADLINES).tolist()
        self.test = self.with_deadlines([event for event in events if event.case_id in tested])

    def _go_live(self, events: list[Event]) -> None:
        """A case that starts near the log's end is in it only if it was quick, or is cut short."""
        cases = list(by_case(events).values())
        durations = [own[-1].time - own[0].time for own in cases]
        last_start = events[-1].time - np.quantile(durations[: len(cases) // 2], 0.9)
        fair = [own for own in cases if own[0].time <= last_start]
        self.goes_live = fair[int(LIVE_SHARE * len(fair))][0].time
        self._allowances = np.quantile(durations[: len(fair)], KEPT_DEADLINES).tolist()
        last_events = {id(own[-1]) for own in cases}
        events = [replace(event, end=id(event) in last_events) for event in events]
        tested = {own[0].case_id for own in fair if own[-1].time >= self.goes_live}
        self.history = [event for event in events if event.time < self.goes_live]
        self.test = self.with_deadlines([event for event in events if event.case_id in tested])

    @property
    def finished_history(self) -> list[Event]:
        ended = {each.case_id for each in self.history if each.end or self.split != "live"}
        return [each for each in self.history if each.case_id in ended]

    def with_deadlines(self, events: list[Event]) -> list[Event]:
        deadlines = {
            case: start + self._allowances[_lot(f"deadline{case}", len(KEPT_DEADLINES))]
            for case, start in case_starts(events).items()
        }
        return [replace(event, deadline=deadlines[event.case_id]) for event in events]

    @cached_property
    def backtest(self) -> Backtest:
        """The test cases, every one finished."""
        prefixes = extract_prefixes(self.test, CaseUpdater(Rules()))
        return Backtest(
            self.test, prefixes, Censoring(np.ones(len(prefixes)), np.inf, False), Rules()
        )


def _lot(text: str, lots: int) -> int:
    """The same on every machine, and whatever else is in the log."""
    return int.from_bytes(md5(text.encode(), usedforsecurity=False).digest()) % lots
