"""Backtests a model on the cases of a log, and joins its predictions with what happened."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.models.case.layout import FOR_MODEL
from forecase.models.case.update import CaseUpdater
from forecase.models.model import Model
from forecase.models.monitor.monitor import Monitor
from forecase.train.dataset.censoring import Censoring, end_of_log, infer_censoring
from forecase.train.dataset.prefixes import Prefixes, extract_prefixes
from forecase.train.evaluation.ground_truth import Labelled, join_ground_truth
from forecase.train.evaluation.tabulation import tabulate_batches


@dataclass(frozen=True)
class Backtest:
    """Some cases and their outcomes, on which any model can be judged alike."""

    events: Sequence[Event]
    prefixes: Prefixes
    censoring: Censoring
    rules: Rules  # as they were given, over those that a model remembers

    @classmethod
    def of_log(
        cls,
        events: Sequence[Event],
        model: Model,
        rules: Rules,
        all_finished: bool,
        lists: int = FOR_MODEL,
    ) -> "Backtest":
        in_force = rules.over(model.rules)
        prefixes = extract_prefixes(
            events, CaseUpdater(in_force, (), model.card.recipe.outcomes), lists
        )
        log_ends = end_of_log(np.array([each.time for each in events]))
        prefixes = prefixes.of_cases(prefixes.cases_within(log_ends))
        horizon = np.inf if all_finished else log_ends
        steps = model.encoder.vocabulary.places(prefixes.step)
        return cls(events, prefixes, infer_censoring(prefixes, steps, in_force, horizon), rules)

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
        return self.match(monitor, tabulate_batches(monitor, monitor.backtest(self.events)))

    def match(self, monitor: Monitor, predicted: pd.DataFrame) -> Labelled:
        steps, places = self.prefixes.states.steps()
        names = np.array([monitor.model.encoder.vocabulary.name(*e) for e in steps], object)[places]
        return join_ground_truth(
            *(self.prefixes, self.censoring, predicted, names, monitor.read_clocks),
            *(monitor.sla.names, monitor.model.encoder.encoding.outcomes),
        )
