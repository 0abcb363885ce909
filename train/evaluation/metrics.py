"""The metrics by which predictions are scored: accuracy, MAE, coverage, AUC and Brier.

Where a log has open cases, both the prediction and the truth are cut off at the log's end. Leaving
those cases out instead would score only the quick ones.
"""

import numpy as np
import pandas as pd

from forecase.models.card import Scores
from forecase.times import DAY

RISK_BINS = 10
# Coverage is reported only if the case was surely running at this share of the events.
MIN_RUNNING_SHARE = 0.25


def errors_by_event(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether each next activity was wrong, and each duration's absolute error in days."""

    def days_off(predicted: str, true: str) -> pd.Series:
        within = rows[[predicted, true]].clip(upper=rows["horizon"], axis=0)
        return (within[predicted] - within[true]).abs() / DAY

    is_known = rows["over"] | ~rows["is_last"]
    return pd.DataFrame(
        {
            "next_activity": (rows["next"] != rows["true_next"]).astype(float).where(is_known),
            "next_time": days_off("gap", "true_gap"),
            "remaining": days_off("p50", "true_remaining"),
        }
    )


def risk_bins(rows: pd.DataFrame) -> pd.DataFrame:
    """For each tenth of the risk: `count`, mean `risk` and the share that was `late`."""
    rows = _before_deadline(rows)
    tenths = (rows["risk"] * RISK_BINS).astype(int).clip(upper=RISK_BINS - 1)
    return rows.groupby(tenths.to_numpy()).agg(
        count=("risk", "size"), risk=("risk", "mean"), late=("late", "mean")
    )


def score(rows: pd.DataFrame) -> Scores:
    """A figure that these events cannot give is None."""
    errors = errors_by_event(rows)
    running = rows[(rows["p10"] >= 1) & (rows["p90"] <= rows["horizon"])]
    covered = running["true_remaining"].between(running["p10"], running["p90"])
    inner = (rows["position"] > 1) & ~rows["is_last"]
    figures = {
        "next_activity_accuracy": 1 - errors["next_activity"].mean(),
        "next_time_mae_days": errors["next_time"].mean(),
        "remaining_mae_days": errors["remaining"].mean(),
        "remaining_mae_inner_days": errors["remaining"][inner].mean(),
        "remaining_80_coverage": covered.mean()
        if len(running) > MIN_RUNNING_SHARE * len(rows)
        else np.nan,
    }
    return _rounded(figures) | score_risk(rows)


def score_risk(rows: pd.DataFrame) -> Scores:
    """Against the final result, at the moments when that was still open."""
    at_stake, bins = _before_deadline(rows), risk_bins(rows)
    figures = {
        "risk_auc": _chance_late_ranks_higher(at_stake),
        "risk_brier": (at_stake["risk"] - at_stake["late"]).pow(2).mean(),
        "risk_calibration_error": (
            np.average((bins["risk"] - bins["late"]).abs(), weights=bins["count"])
            if len(bins)
            else np.nan
        ),
    }
    return _rounded(figures)


def _rounded(figures: dict[str, float]) -> Scores:
    return {
        name: None if pd.isna(value) else round(float(value), 4) for name, value in figures.items()
    }


def _before_deadline(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["decided"] & (rows["as_of"] <= rows["deadline"])]


def _chance_late_ranks_higher(rows: pd.DataFrame) -> float:
    late, on_time = rows["risk"][rows["late"]], np.sort(rows["risk"][~rows["late"]])
    if not len(late) or not len(on_time):
        return np.nan
    below = np.searchsorted(on_time, late, "left") + np.searchsorted(on_time, late, "right")
    return below.mean() / (2 * len(on_time))
