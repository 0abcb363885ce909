"""What an alert threshold would have caught, how early, and with how many false alarms."""

from collections.abc import Iterable

import msgspec
import numpy as np
import pandas as pd

from forecase.models.distribution import Integers
from forecase.models.monitor.predictions import Predictions
from forecase.models.monitor.snapshot import SILENCE
from forecase.models.sla.status import AT_RISK, BY_RISK, alert_levels
from forecase.models.sla.targets import Sla
from forecase.times import DAY

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
TIME_USED_SHARES = (0.5, 0.75, 0.9)


class ThresholdScore(msgspec.Struct, frozen=True):
    """A case that was cancelled, or is neither over nor overdue, is counted on neither side."""

    threshold: float
    late_cases: int
    caught: int  # late cases that had an `at_risk` alert
    median_warning_days: float | None  # from the first such alert to the deadline
    cases_on_time: int
    false_alarms: int


def telling_silences(sla: Sla, predictions: Predictions) -> Integers:
    """The rows of those checks that can be a case's first warning at some threshold.

    No score depends on the other checks, which are most of all predictions.
    """
    rows, clocks, found = predictions.rows, predictions.clocks, []
    shares = clocks.used / np.maximum(clocks.allowed, 1e-9)
    for index, target in enumerate(sla.targets):
        own = np.flatnonzero((rows["trigger"] == SILENCE) & (clocks.verdict[:, index] == BY_RISK))
        risks = predictions.standings["risk"], sorted({*THRESHOLDS, target.rules.threshold})
        for signal, levels in (risks, (shares, TIME_USED_SHARES)):
            passed = np.searchsorted(levels, signal[own, index].round(6), "right")
            _, first = np.unique(rows["case"][own] * (len(levels) + 1) + passed, return_index=True)
            found.append(own[first[passed[first] > 0]])
    return np.unique(np.concatenate(found))


def score_thresholds(
    snapshots: pd.DataFrame, thresholds: Iterable[float] = THRESHOLDS, by: str = "risk"
) -> list[ThresholdScore]:
    """By the alerts that a worker would raise for one target of `Labelled`, going `by` a column."""
    is_first = (snapshots["case_id"] != snapshots["case_id"].shift()).to_numpy(bool)
    cases, case = snapshots[is_first], is_first.cumsum() - 1
    late, on_time = cases["late"].to_numpy(bool), cases["on_time"].to_numpy(bool)
    # Checks fall on round shares of the time allowed, which rounding must not put just short.
    verdict, signal = snapshots["verdict"].to_numpy(), snapshots[by].to_numpy(float).round(6)

    def score(threshold: float) -> ThresholdScore:
        is_warned = alert_levels(verdict, signal, threshold, is_first) == AT_RISK
        warned_at = np.full(len(cases), np.inf)
        np.minimum.at(warned_at, case[is_warned], snapshots["as_of"].to_numpy(float)[is_warned])
        notice = (cases["last_deadline"].to_numpy() - warned_at)[late & np.isfinite(warned_at)]
        return ThresholdScore(
            threshold,
            late_cases=int(late.sum()),
            caught=len(notice),
            median_warning_days=round(float(np.median(notice)) / DAY, 4) if len(notice) else None,
            cases_on_time=int(on_time.sum()),
            false_alarms=int(np.isfinite(warned_at[on_time]).sum()),
        )

    return list(map(score, thresholds))
