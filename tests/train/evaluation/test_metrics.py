import numpy as np
import pandas as pd
import pytest

from forecase.models.sla.status import BY_RISK, KEEP_WARNING, OVERDUE
from forecase.times import DAY
from forecase.train.evaluation.metrics import score
from forecase.train.evaluation.thresholds import ThresholdScore, score_thresholds


def rows(**columns):
    shared = {
        "over": True,
        "horizon": np.inf,
        "decided": True,
        "outcomes": None,
        "until_outcome": np.nan,
        "as_of": 0.0,
        "deadline": 10.0 * DAY,
    }
    return pd.DataFrame(shared | columns)


WORKED = {
    "position": [1, 2, 3, 1],
    "is_last": [False, False, True, False],
    "next": ["B", "B", "", "B"],
    "true_next": ["B", "C", "", "B"],
    "gap": np.array([1, 2, 0, 1]) * DAY,
    "true_gap": np.array([2, 2, 0, 4]) * DAY,
    "p10": np.array([1, 1, 0, 1]) * DAY,
    "p50": np.array([3, 4, 0, 3]) * DAY,
    "p90": np.array([5, 5, 0, 5]) * DAY,
    "true_remaining": np.array([4, 2, 0, 12]) * DAY,
    "risk": [0.2, 0.6, 0.0, 0.6],
    "late": [False, False, False, True],
}


def test_figures_on_a_worked_example():
    assert score(rows(**WORKED)) == pytest.approx(
        {
            "next_activity_accuracy": 3 / 4,
            "next_time_mae_days": (1 + 3) / 4,
            "remaining_mae_days": (1 + 2 + 9) / 4,
            "remaining_mae_inner_days": 2,
            "remaining_80_coverage": 2 / 3,
            "risk_auc": 2.5 / 3,
            "risk_brier": (0.04 + 0.36 + 0.16) / 4,
            "risk_calibration_error": (0.2 + 0.2) / 4,
        },
        abs=1e-4,
    )


def test_an_open_case_is_scored_up_to_the_end_of_the_log():
    scores = score(rows(**WORKED | {"horizon": 6.0 * DAY, "decided": False}))
    assert scores["remaining_mae_days"] == (1 + 2 + 3) / 4
    assert scores["risk_brier"] is None


def test_only_warnings_while_the_clock_runs_count():
    moments = rows(
        case_id=["early", "early", "too late", "paused", "in time", "cancelled"],
        as_of=np.array([2, 7, 10, 1, 9, 1]) * DAY,
        last_deadline=10.0 * DAY,
        verdict=[BY_RISK, BY_RISK, OVERDUE, KEEP_WARNING, BY_RISK, BY_RISK],
        risk=[0.5, 0.9, 1.0, 0.9, 0.6, 0.9],
        late=[True, True, True, True, False, False],
        on_time=[False, False, False, False, True, False],
    )
    assert score_thresholds(moments, [0.5, 0.8]) == [
        ThresholdScore(0.5, 3, 1, 8, 1, 1),
        ThresholdScore(0.8, 3, 1, 3, 1, 0),
    ]
