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

RISK_COLUMNS = ["risk", "late", "decided"]
_OUTCOME_COLUMNS = "outcomes", "outcome", "until_outcome", "horizon"


def measure(rows: pd.DataFrame) -> pd.DataFrame:
    """Of each labelled event, only what its scores need.

    That is whether its next activity was wrong, each duration's error in days, whether the interval
    held where the case was surely running, and the columns of its risk and its outcomes.
    """

    def days_off(predicted: str, true: str) -> pd.Series:
        within = rows[[predicted, true]].clip(upper=rows["horizon"], axis=0)
        return (within[predicted] - within[true]).abs() / DAY

    is_known = rows["over"] | ~rows["is_last"]
    is_running = (rows["p10"] >= 1) & (rows["p90"] <= rows["horizon"])
    is_covered = rows["true_remaining"].between(rows["p10"], rows["p90"])
    kept = [*RISK_COLUMNS, *(_OUTCOME_COLUMNS if rows["outcomes"].notna().any() else ())]
    return rows[kept].assign(
        next_activity=(rows["next"] != rows["true_next"]).astype(float).where(is_known),
        next_time=days_off("gap", "true_gap"),
        remaining=days_off("p50", "true_remaining"),
        is_running=is_running,
        is_covered=is_covered,
        is_inner=(rows["position"] > 1) & ~rows["is_last"],
    )


def errors_by_event(measured: pd.DataFrame) -> pd.DataFrame:
    """With that of the outcomes, if there are any."""
    errors = measured[["next_activity", "next_time", "remaining"]]
    chances, happened, weights = _outcome_table(measured)
    if chances.empty:
        return errors
    return errors.assign(outcome=(chances - happened).pow(2).mean(axis=1) * weights)


def _outcome_table(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """For undecided events: each outcome's chance, whether it came, and a weight of mean 1.

    The outcomes that are known are the quick ones. So each is weighted by the inverse of the share
    of the events from which the log reaches that far (inverse probability of censoring).
    """
    if "outcomes" not in rows:
        return pd.DataFrame(), pd.DataFrame(), pd.Series()
    rows = rows[rows["until_outcome"].notna() & rows["outcomes"].notna()]
    chances = pd.DataFrame(rows["outcomes"].tolist(), rows.index)
    happened = pd.DataFrame({name: rows["outcome"] == name for name in chances}).astype(float)
    reaching = len(rows) - np.searchsorted(np.sort(rows["horizon"]), rows["until_outcome"])
    weights = np.isfinite(rows["until_outcome"].astype(float)) / np.maximum(reaching, 1)
    return chances, happened, weights / weights.mean()


def _score_outcomes(rows: pd.DataFrame) -> dict[str, float]:
    """Means over the named outcomes."""
    chances, happened, weights = _outcome_table(rows)
    if chances.empty:
        return {}
    misses = chances - happened
    by_tenth = [
        (misses[name] * weights).groupby((chances[name] * RISK_BINS).astype(int)).sum().abs().sum()
        for name in chances
    ]
    return {
        "outcome_brier": (misses.pow(2).mean(axis=1) * weights).mean(),
        "outcome_calibration_error": np.mean(by_tenth) / len(chances),
    }


def risk_bins(rows: pd.DataFrame) -> pd.DataFrame:
    """For each tenth of the risk: `count`, mean `risk` and the share that was `late`."""
    rows = _decided(rows)
    tenths = (rows["risk"] * RISK_BINS).astype(int).clip(upper=RISK_BINS - 1)
    return rows.groupby(tenths.to_numpy()).agg(
        count=("risk", "size"), risk=("risk", "mean"), late=("late", "mean")
    )


def score(rows: pd.DataFrame) -> Scores:
    """A figure that these events cannot give is None."""
    return score_measured(measure(rows))


def score_measured(rows: pd.DataFrame) -> Scores:
    covered = rows["is_covered"][rows["is_running"]]
    figures = {
        "next_activity_accuracy": 1 - rows["next_activity"].mean(),
        "next_time_mae_days": rows["next_time"].mean(),
        "remaining_mae_days": rows["remaining"].mean(),
        "remaining_mae_inner_days": rows["remaining"][rows["is_inner"]].mean(),
        "remaining_80_coverage": covered.mean()
        if len(covered) > MIN_RUNNING_SHARE * len(rows)
        else np.nan,
    }
    return _rounded(figures | _score_outcomes(rows)) | score_risk(rows)


def score_risk(rows: pd.DataFrame) -> Scores:
    """Against the final result, at the moments when that was still open."""
    at_stake, bins = _decided(rows), risk_bins(rows)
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


def _decided(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.loc[rows["decided"], RISK_COLUMNS]


def _chance_late_ranks_higher(rows: pd.DataFrame) -> float:
    late, on_time = rows["risk"][rows["late"]], np.sort(rows["risk"][~rows["late"]])
    if not len(late) or not len(on_time):
        return np.nan
    below = np.searchsorted(on_time, late, "left") + np.searchsorted(on_time, late, "right")
    return below.mean() / (2 * len(on_time))
