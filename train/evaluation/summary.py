"""The summary of an evaluation: all that `evaluate` prints and reports."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from forecase.config.settings import Rules
from forecase.config.targets import DEFAULT_TARGET
from forecase.events.event import Event, to_datetime
from forecase.models.card import Scores
from forecase.models.monitor.monitor import Monitor
from forecase.train.dataset.censoring import count_cases
from forecase.train.dataset.prefixes import case_starts
from forecase.train.evaluation.backtest import Backtest, split_log
from forecase.train.evaluation.labelled_parts import LabelledParts
from forecase.train.evaluation.metrics import errors_by_event, risk_bins, score_measured
from forecase.train.evaluation.targets import TargetScores, score_targets
from forecase.train.evaluation.thresholds import ThresholdScore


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

    def with_pace(self, latencies: Sequence[float], seconds: float) -> "Evaluation":
        """Of a replay that took so long."""
        found = {f"p{e}": round(float(np.percentile(latencies, e)), 4) for e in (50, 90, 99)}
        return replace(self, events_a_second=round(self.events / seconds, 1), latency_seconds=found)

    def as_json(self) -> dict[str, Any]:
        tables = "by_position", "by_activity", "calibration", "rules"
        plain = {key: each for key, each in vars(self).items() if key not in tables}
        return plain.pop("scores") | plain


def evaluate_replies(
    events: Sequence[Event],
    monitor: Monitor,
    rules: Rules,
    all_finished: bool,
    predict: Callable[[Backtest], pd.DataFrame],
    rounds: dict[str, str] | None = None,
) -> Evaluation:
    """`predict` tabulates the replies for one part of the cases after another.

    `rules` are the ones that the monitor was given. With `rounds`, it was retrained.
    """
    model, taken_as, known = monitor.model, Counter[str](), list[bool]()
    replies, lookups, left_alone = LabelledParts(), LabelledParts(warnings=False), LabelledParts()
    for part in Backtest.in_parts(split_log(events), model, rules, all_finished):
        replies.add(part.match(monitor, predict(part)))
        lookups.add(part.run(model, baseline=True))
        if rounds is not None:
            left_alone.add(part.run(model, silences=True))
        taken_as.update(count_cases(part.prefixes, part.censoring))
        known += model.knows(case_starts(part.events))
    labelled, lookup = replies.join(), lookups.join()
    rows, baseline = labelled.at_events, lookup.at_events
    targets = score_targets(monitor.sla, labelled, lookup)

    retraining = None
    if rounds is not None:
        alone = left_alone.join()
        retraining = Retraining(
            rounds, score_measured(alone.at_events), score_targets(monitor.sla, alone, lookup)
        )

    def by(column: str) -> pd.DataFrame:
        def means(each: pd.DataFrame) -> pd.DataFrame:
            grouped = errors_by_event(each).groupby(each[column])
            return grouped.mean().assign(events=grouped.size())

        return means(rows).join(means(baseline).drop(columns="events").add_prefix("lookup_"))

    return Evaluation(
        model=model.card.version,
        cases=len(known),
        events=len(events),
        trained_on_cases=sum(known),
        cases_taken_as=dict(sorted(taken_as.items())),
        scores=score_measured(rows),
        lookup_scores=score_measured(baseline),
        threshold=monitor.sla.targets[0].rules.threshold,
        warnings=targets[DEFAULT_TARGET].warnings if DEFAULT_TARGET in targets else [],
        targets=targets,
        events_a_second=None,
        latency_seconds={},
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
