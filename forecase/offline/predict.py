"""Predicts for a whole log with no servers, for `forecase predict` and for notebooks."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from forecase.config.settings import LogOptions, Rules
from forecase.models.model import Model
from forecase.models.monitor.monitor import BatchResult, Monitor
from forecase.offline.inputs import read_for_predicting

logger = logging.getLogger(__name__)


def predict_log(
    model: Model,
    log: Path | pd.DataFrame,
    reading: LogOptions,
    rules: Rules,
    clock: str,
    progress: Callable[[float], None] = lambda share: None,
    alerts: bool = False,
) -> Iterator[BatchResult]:
    """A batch at a time, in the order of the events, and with `alerts` if they are asked for."""
    monitor = Monitor(model, rules, clock)
    read = read_for_predicting(log, reading, monitor)
    answered = unseen = 0
    for outcome in monitor.follow(read.events(), alerting=alerts):
        yield outcome
        answered += outcome.answered
        unseen += outcome.unseen_activities
        progress(answered / len(read.table))
    if unseen:
        logger.warning(
            "%d of %d events have an activity that is new to the model. If that is a surprise, "
            "check --activity and --registry.",
            *(unseen, answered),
        )
