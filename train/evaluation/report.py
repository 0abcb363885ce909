"""The evaluation report: one self-contained HTML page."""

from collections.abc import Iterator

import pandas as pd

from forecase.models.card import SCORE_TITLES, Scores, show_score, shown_scores
from forecase.reporting.charts import Axis, Chart, Labeller, chart, is_known
from forecase.reporting.rendering import UNKNOWN, share, templates
from forecase.times import DAY, describe_duration
from forecase.train.evaluation.labelled_parts import LAST_POSITION
from forecase.train.evaluation.summary import Evaluation
from forecase.train.evaluation.thresholds import ThresholdScore

# What an 80% interval should cover: more is no better than less.
COVERAGE = 0.8


def render_report(evaluation: Evaluation, log_name: str) -> str:
    environment = templates("forecase.train.evaluation")
    environment.tests["known"] = is_known
    environment.filters |= {"days": _days, "span": _span, "count": _count}
    return environment.get_template("evaluation.html").render(
        evaluation=evaluation,
        log_name=log_name,
        errors=ERRORS,
        last_position=LAST_POSITION,
        compare=_compare,
        by_position=_by_position(evaluation.by_position),
        threshold_charts=_by_threshold,
    )


def _days(value: float | None) -> str:
    if not is_known(value):
        return UNKNOWN
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def _span(days: float | None) -> str:
    return describe_duration(days * DAY) if is_known(days) else UNKNOWN


def _count(value: float | None) -> str:
    return f"{value:,.0f}" if is_known(value) else UNKNOWN


ERRORS: dict[str, tuple[str, Labeller]] = {
    "next_activity": ("Next activity wrong", share),
    "next_time": ("Next event, days off", _days),
    "remaining": ("Remaining time, days off", _days),
}


def _compare(model: Scores, lookup: Scores, risk: bool) -> Iterator[tuple[str, str, str, str]]:
    """Each score of the `risk`, or each other: its title, both figures, and which is better."""
    for name in shown_scores(model, risk):
        own, rival = model.get(name), lookup.get(name)
        shown = [show_score(name, each) if is_known(each) else UNKNOWN for each in (own, rival)]
        better = ""
        if is_known(own) and is_known(rival) and shown[0] != shown[1]:
            better = "model" if _badness(name, own) < _badness(name, rival) else "lookup"
        yield SCORE_TITLES[name], shown[0], shown[1], better


def _badness(name: str, value: float) -> float:
    if name.endswith("coverage"):
        return abs(value - COVERAGE)
    return -value if name.endswith(("accuracy", "auc")) else value


def _by_position(table: pd.DataFrame) -> list[Chart | None]:
    if table.empty:
        return []
    last = int(table.index.max())
    marked = range(1, last + 1) if last <= 10 else [1, *range(5, last - 1, 5), last]
    x = Axis(
        "events into the case",
        {each: f"{each}+" if each == LAST_POSITION else str(each) for each in marked},
    )
    return [
        chart(
            x,
            title,
            label,
            {
                ("lookup", "lookup"): list(table[f"lookup_{name}"].items()),
                ("model", "model"): list(table[name].items()),
            },
        )
        for name, (title, label) in ERRORS.items()
    ]


def _by_threshold(warnings: list[ThresholdScore]) -> list[Chart | None]:
    if not warnings:
        return []
    x = Axis("threshold", {each.threshold: f"{each.threshold:g}" for each in warnings})
    caught = [(w.threshold, w.caught / w.late_cases) for w in warnings if w.late_cases]
    false = [(w.threshold, w.false_alarms / w.cases_on_time) for w in warnings if w.cases_on_time]
    notice = [(w.threshold, w.median_warning_days) for w in warnings]
    shares = {("late, and caught", "model"): caught, ("on time, but alarmed", "alarm"): false}
    return [
        chart(x, "Cases that were warned of", share, shares, top=1),
        chart(x, "Median warning, in days", _days, {("of those caught", "model"): notice}),
    ]
