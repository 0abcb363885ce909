"""Predictions and scores, laid out for a person."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from forecase.cli.console import printable, table
from forecase.events.messages import Alert, Prediction
from forecase.models.card import SCORE_TITLES, Card, Scores, show_score
from forecase.times import DAY, describe_duration

if TYPE_CHECKING:
    from forecase.train.evaluation.thresholds import ThresholdScore


def cases_table(card: Card) -> str:
    return table([("cases taken as", ""), *card.cases.items()])


def score_table(heading: str, columns: Mapping[str, Scores]) -> str:
    rows = [
        [title, *(show_score(name, scores.get(name)) for scores in columns.values())]
        for name, title in SCORE_TITLES.items()
    ]
    return table([[heading, *columns], *rows])


def warnings_table(warnings: Sequence["ThresholdScore"]) -> str:
    rows = [
        [
            f"{each.threshold:g}",
            f"{each.caught} of {each.late_cases}",
            describe_duration(each.median_warning_days * DAY) if each.median_warning_days else "-",
            f"{each.false_alarms} of {each.cases_on_time}",
        ]
        for each in warnings
    ]
    return table([["--threshold", "late cases caught", "median warning", "false alarms"], *rows])


def prediction_line(prediction: Prediction) -> str:
    head = f"{prediction.as_of:%Y-%m-%d %H:%M}  {prediction.case_id:<8}"
    if isinstance(prediction, Alert):
        return printable(f"{head} {prediction.kind:<9} {'. '.join(prediction.reasons)}")
    if prediction.trigger == "closed":
        return printable(f"{head} closed{' (inferred)' * prediction.inferred}")
    likeliest = prediction.next_activities[0]
    what = prediction.activity if prediction.trigger == "event" else "(silence)"
    then = f"{likeliest.activity or '(end)'} {likeliest.probability:.0%}"
    left = describe_duration(prediction.remaining_seconds.p50)
    return printable(
        f"{head} {what:<18} next {then:<22} ends in {left:<11} risk {prediction.deadline_risk:4.0%}"
    )
