"""What an alert threshold would have caught, how early, and with how many false alarms."""

from collections.abc import Iterable

import msgspec
import pandas as pd

from forecase.times import DAY

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class ThresholdScore(msgspec.Struct, frozen=True):
    threshold: float
    late_cases: int
    caught: int  # late cases that were warned of before their deadline
    median_warning_days: float | None  # of those caught
    cases_on_time: int
    false_alarms: int


def score_thresholds(
    moments: pd.DataFrame, thresholds: Iterable[float] = THRESHOLDS
) -> list[ThresholdScore]:
    """Judge each case by its last deadline, and only if the log reaches that far."""
    standings = moments[["case_id", "position", "as_of", "deadline", "late", "decided"]]
    cases = standings.sort_values(["position", "as_of"]).groupby("case_id").last()
    cases = cases[cases["decided"]]
    in_time = moments.loc[moments["as_of"] < moments["deadline"], ["case_id", "as_of", "risk"]]

    def weigh(threshold: float) -> ThresholdScore:
        first_alert = in_time[in_time["risk"] >= threshold].groupby("case_id")["as_of"].min()
        notice = (cases["deadline"] - first_alert.reindex(cases.index)) / DAY
        caught = notice[cases["late"] & (notice > 0)]
        return ThresholdScore(
            threshold,
            late_cases=int(cases["late"].sum()),
            caught=len(caught),
            median_warning_days=round(float(caught.median()), 4) if len(caught) else None,
            cases_on_time=int((~cases["late"]).sum()),
            false_alarms=int(notice[~cases["late"]].count()),
        )

    return [weigh(threshold) for threshold in thresholds]
