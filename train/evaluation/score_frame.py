"""A backtest's scores as one DataFrame, for the Python API."""

import logging
from collections.abc import Iterable

import pandas as pd

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.models.case.update import without_repeats
from forecase.models.monitor.monitor import Monitor
from forecase.train.dataset.prefixes import case_starts
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import score
from forecase.train.evaluation.targets import score_targets

logger = logging.getLogger(__name__)

_WARNINGS = ("late_cases", "caught", "median_warning_days", "cases_on_time", "false_alarms")


def score_frame(
    log: Iterable[Event], monitor: Monitor, rules: Rules, all_finished: bool
) -> pd.DataFrame:
    """`rules` are the ones that the monitor was given. A score of no one target has "" there."""
    model, events = monitor.model, list(without_repeats(log))
    if trained_on := sum(model.knows(case_starts(events))):
        logger.warning("The model was trained on %d of these cases, which flatters it.", trained_on)
    backtest = Backtest.of_log(events, model, rules, all_finished)
    own, lookup = backtest.run(model, silences=True), backtest.run(model, baseline=True)
    rival = score(lookup.at_events)
    rows: list[tuple[object, ...]] = [
        ("", name, value, rival[name], None)
        for name, value in score(own.at_events).items()
        if not name.startswith("risk")
    ]
    for target, each in score_targets(monitor.sla, own, lookup).items():
        columns = each.scores, each.lookup_scores, each.time_used_scores
        rows += [(target, name, *(e.get(name) for e in columns)) for name in each.scores]
        for used in (e for e in each.warnings if e.threshold == each.threshold):
            rows += [(target, name, getattr(used, name), None, None) for name in _WARNINGS]
    frame = pd.DataFrame(rows, columns=["target", "score", "model", "lookup", "time_used"])
    return frame.astype(dict.fromkeys(frame.columns[2:], float))
