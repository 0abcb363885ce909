"""The summary of an evaluation: all that `evaluate` prints and reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from forecase.config.settings import Rules
from forecase.config.targets import DEFAULT_TARGET
from forecase.events.event import Event, to_datetime
from forecase.models.card import Scores
from forecase.models.case.layout import FOR_CLOCKS
from forecase.models.monitor.monitor import Monitor
from forecase.train.dataset.censoring import count_cases
from forecase.train.dataset.prefixes import case_starts
from forecase.train.evaluation.backtest import Backtest
from forecase.train.evaluation.metrics import errors_by_event, risk_bins, score
from forecase.train.evaluation.targets import TargetScores, score_targets
from forecase.train.evaluation.thresholds import ThresholdScore

LAST_POSITION = 20  # later ones are counted with it


@dataclass(frozen=True)
class Retraining:
    """What each round of a walk-forward evaluation did, and the scores with no retraining."""

    rounds: dict[str, str]  # by day
    left_alone_scores: Scores
    left_alone_targets: dict[str, TargetScores]


@dataclass(frozen=True)
class Evaluation:
    """A model's scores on a log, beside the lookup table's."""

    model: str
    cases: int
    events: int
    trained_on_cases: int
    cases_taken_as: dict[str, int]
    scores: Scores
    lookup_scores: Scores
    threshold: float  # of the target `default`, as are the scores above and these warnings
    warnings: list[ThresholdScore]
    targets: dict[str, TargetScores]
    events_a_second: float | None  # and the latencies, only of a replay
    latency_seconds: dict[str, float]
    # `events`, then the mean errors `next_activity`, `next_time` and `remaining`, and the same
    # three with `lookup_` in front.
    by_position: pd.DataFrame
    by_activity: pd.DataFrame
    calibration: dict[str, pd.DataFrame]  # for each target, as `risk_bins` gives it
    rules: Rules
    first_event: datetime
    last_event: datetime
    retraining: Retraining | None = None

    def as_json(self) -> dict[str, Any]:
        tables = "by_position", "by_activity", "calibration", "rules"
        plain = {key: each for key, each in vars(self).items() if key not in tables}
        return plain.pop("scores") | plain


def evaluate_replies(
    events: Sequence[Event],
    monitor: Monitor,
    rules: Rules,
    all_finished: bool,
    predicted: pd.DataFrame,
    latencies: Sequence[float] = (),
    seconds: float = 0.0,
    rounds: dict[str, str] | None = None,
) -> Evaluation:
    """`rules` are the ones that the monitor was given. With `rounds`, it was retrained."""
    model = monitor.model
    backtest = Backtest.of_log(events, model, rules, all_finished, FOR_CLOCKS)
    labelled, lookup = backtest.match(monitor, predicted), backtest.run(model, baseline=True)
    rows, baseline, starts = labelled.at_events, lookup.at_events, case_starts(events)
    targets = score_targets(monitor.sla, labelled, lookup)

    retraining = None
    if rounds is not None:
        alone = backtest.run(model, silences=True)
        retraining = Retraining(
            rounds, score(alone.at_events), score_targets(monitor.sla, alone, lookup)
        )

    def by(column: str) -> pd.DataFrame:
        def means(each: pd.DataFrame) -> pd.DataFrame:
            groups = each.assign(position=each["position"].clip(upper=LAST_POSITION))[column]
            grouped = errors_by_event(each).groupby(groups)
            return grouped.mean().assign(events=grouped.size())

        return means(rows).join(means(baseline).drop(columns="events").add_prefix("lookup_"))

    return Evaluation(
        model=model.card.version,
        cases=len(starts),
        events=len(events),
        trained_on_cases=sum(model.knows(starts)),
        cases_taken_as=count_cases(backtest.prefixes, backtest.censoring),
        scores=score(rows),
        lookup_scores=score(baseline),
        threshold=monitor.sla.targets[0].rules.threshold,
        warnings=targets[DEFAULT_TARGET].warnings if DEFAULT_TARGET in targets else [],
        targets=targets,
        events_a_second=round(len(events) / seconds, 1) if seconds else None,
        latency_seconds={
            f"p{level}": round(float(np.percentile(latencies, level)), 4)
            for level in (50, 90, 99)
            if latencies
        },
        by_position=by("position"),
        by_activity=by("activity").sort_values("events", ascending=False),
        calibration={
            name: risk_bins(labelled.targets[name].query("trigger == 'event'")) for name in targets
        },
        rules=monitor.rules,
        first_event=to_datetime(events[0].time),
        last_event=to_datetime(events[-1].time),
        retraining=retraining,
    )
