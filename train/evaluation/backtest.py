"""Backtests a model on the cases of a log, and joins its predictions with what happened."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.models.case.layout import FOR_CLOCKS, FOR_MODEL
from forecase.models.case.update import CaseUpdater
from forecase.models.model import Model
from forecase.models.monitor.monitor import Monitor
from forecase.train.dataset.censoring import Censoring, end_of_log, infer_censoring
from forecase.train.dataset.prefixes import Prefixes, Runs, extract_prefixes
from forecase.train.evaluation.ground_truth import Labelled, join_ground_truth
from forecase.train.evaluation.tabulation import tabulate_batches

PART_EVENTS = 100_000


@dataclass(frozen=True)
class Backtest:
    """Some cases and their outcomes, on which any model can be judged alike."""

    events: Sequence[Event]
    prefixes: Prefixes
    censoring: Censoring
    rules: Rules  # as they were given, over those that a model remembers
    until: float | None = None  # the end of the silences, if later than the last event

    @classmethod
    def of_log(
        cls, events: Sequence[Event], model: Model, rules: Rules, all_finished: bool
    ) -> "Backtest":
        return next(cls.in_parts([events], model, rules, all_finished, FOR_MODEL))

    @classmethod
    def in_parts(
        cls,
        parts: Sequence[Sequence[Event]],
        model: Model,
        rules: Rules,
        all_finished: bool,
        lists: int = FOR_CLOCKS,
    ) -> Iterator["Backtest"]:
        """One for each part of a log's cases. The whole log decides which are finished."""
        in_force = rules.over(model.rules)
        updater = CaseUpdater(in_force, (), model.card.recipe.outcomes)
        times = np.fromiter((each.time for part in parts for each in part), float)
        log_ends, until = end_of_log(times), float(times.max())

        @lru_cache(1)  # so that one part's states are held at a time
        def prefixes(part: int) -> Prefixes:
            found = extract_prefixes(parts[part], updater, lists)
            return found.of_cases(found.cases_within(log_ends))

        def censor(runs: Runs) -> Censoring:
            steps = model.encoder.vocabulary.places(runs.step)
            return infer_censoring(runs, steps, in_force, np.inf if all_finished else log_ends)

        censoring, end = censor(Runs.join(map(prefixes, range(len(parts))))), 0
        for part, events in enumerate(parts):
            start, end = end, end + len(own := prefixes(part))
            yield cls(events, own, censoring.of_rows(slice(start, end)), rules, until)

    def of_cases(self, case_ids: Set[str]) -> "Backtest":
        rows = np.array([each in case_ids for each in self.prefixes.case_ids])
        return Backtest(
            [event for event in self.events if event.case_id in case_ids],
            self.prefixes.of_cases(np.bincount(self.prefixes.case, rows) > 0),
            self.censoring.of_rows(rows),
            self.rules,
        )

    def run(self, model: Model, baseline: bool = False, silences: bool = False) -> Labelled:
        monitor = Monitor(model, self.rules, "events" if silences else "wall", baseline)
        return self.match(monitor, self.predict(monitor))

    def predict(self, monitor: Monitor, at_events: bool = True) -> pd.DataFrame:
        return tabulate_batches(monitor, monitor.backtest(self.events, at_events, self.until))

    def match(self, monitor: Monitor, predicted: pd.DataFrame) -> Labelled:
        steps, places = self.prefixes.states.steps()
        names = np.array([monitor.model.encoder.vocabulary.name(*e) for e in steps], object)[places]
        return join_ground_truth(
            *(self.prefixes, self.censoring, predicted, names, monitor.read_clocks),
            *(monitor.sla.names, monitor.model.encoder.encoding.outcomes),
        )


def split_log(events: Sequence[Event]) -> list[list[Event]]:
    """Into parts of whole cases, each in time order and of about `PART_EVENTS`."""
    lengths = Counter(each.case_id for each in events)
    starts = np.cumsum([0, *lengths.values()])[:-1]
    part_of = dict(zip(lengths, (starts // PART_EVENTS).tolist(), strict=True))
    parts: defaultdict[int, list[Event]] = defaultdict(list)
    for event in events:
        parts[part_of[event.case_id]].append(event)
    return list(parts.values())
