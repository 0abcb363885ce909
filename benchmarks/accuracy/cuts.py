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
SPLITS = ("latest", *(f"fold{number}" for number in range(FOLDS)))
HISTORY_SHARE = 0.8
KEPT_DEADLINES = (0.5, 0.6, 0.7, 0.8, 0.9)
GROUP = "org:group"  # stands in where a log names no resources


@dataclass(frozen=True)
class Source:
    """A file, or the part of it with certain activities and one lifecycle."""

    path: Path
    prefix: str = ""
    lifecycle: str = ""

    def read(self) -> list[Event]:
        """Events with only the inputs that the protocol allows, the lifecycle in their names."""
        events = [
            replace(event, resource=event.resource or (event.attributes or {}).get(GROUP, ""))
            for event in read_log(self.path, attributes=[GROUP]).events()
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
            )
            for e in events
        ]


def find_sources(folder: Path) -> Iterator[tuple[str, Source]]:
    """Every file in the folder, and the five parts of BPIC 2012 that papers treat as logs."""
    for path in sorted(each for each in folder.iterdir() if each.is_file()):
        name = path.name.partition(".")[0]
        yield name, Source(path)
        if name == "bpic2012":
            yield "bpic2012_complete", Source(path, lifecycle="complete")
            yield "bpic2012_w_complete", Source(path, "W_", "complete")
            yield from ((f"bpic2012_{part.lower()}", Source(path, f"{part}_")) for part in "AOW")


class Cut:
    def __init__(self, events: list[Event], split: str) -> None:
        self.split, cases = split, list(case_starts(events))
        if split == "latest":
            tested = set(cases[int(HISTORY_SHARE * len(cases)) :])
        else:
            tested = {case for case in cases if f"fold{_lot(case, FOLDS)}" == split}
        self.history = [event for event in events if event.case_id not in tested]
        durations = [own[-1].time - own[0].time for own in by_case(self.history).values()]
        self._allowances = np.quantile(durations, KEPT_DEADLINES).tolist()
        self.test = self.with_deadlines([event for event in events if event.case_id in tested])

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
