"""The evaluation report: one self-contained HTML page."""

from collections.abc import Iterator
from importlib.resources import files

import jinja2
import pandas as pd

from forecase.models.card import SCORE_TITLES, Scores, show_score
from forecase.times import DAY, describe_duration
from forecase.train.evaluation import charts
from forecase.train.evaluation.charts import Axis, Chart, Labeller, chart, is_known
from forecase.train.evaluation.summary import LAST_POSITION, Evaluation
from forecase.train.evaluation.thresholds import ThresholdScore

UNKNOWN = "-"
# What an 80% interval should cover: more is no better than less.
COVERAGE = 0.8


def render_report(evaluation: Evaluation, log_name: str) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_file),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["known"] = is_known
    templates.filters |= {"share": _share, "days": _days, "span": _span, "count": _count}
    return templates.get_template("report.html").render(
        evaluation=evaluation,
        log_name=log_name,
        charts=charts,
        errors=ERRORS,
        last_position=LAST_POSITION,
        compare=_compare,
        by_position=_by_position(evaluation.by_position),
        calibration_chart=_calibration,
        threshold_charts=_by_threshold,
    )


def _read_file(name: str) -> str:
    return (files("forecase.train.evaluation") / name).read_text(encoding="utf-8")


def _share(value: float | None) -> str:
    return f"{value:.1%}".replace(".0%", "%") if is_known(value) else UNKNOWN


def _days(value: float | None) -> str:
    if not is_known(value):
        return UNKNOWN
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def _span(days: float | None) -> str:
    return describe_duration(days * DAY) if is_known(days) else UNKNOWN


def _count(value: float | None) -> str:
    return f"{value:,.0f}" if is_known(value) else UNKNOWN


ERRORS: dict[str, tuple[str, Labeller]] = {
    "next_activity": ("Next activity wrong", _share),
    "next_time": ("Next event, days off", _days),
    "remaining": ("Remaining time, days off", _days),
}


def _compare(model: Scores, lookup: Scores, risk: bool) -> Iterator[tuple[str, str, str, str]]:
    """Each score of the `risk`, or each other: its title, both figures, and which is better."""
    for name in (each for each in SCORE_TITLES if each.startswith("risk") == risk):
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


def _calibration(bins: pd.DataFrame) -> Chart | None:
    x = Axis("predicted risk", {each: _share(each) for each in charts.round_steps(1)})
    series = {
        ("perfect", "ideal"): [(0.0, 0.0), (1.0, 1.0)],
        ("model", "model"): list(zip(bins["risk"], bins["late"], strict=True)),
    }
    return chart(x, "Share that was late", _share, series, top=1)


def _by_threshold(warnings: list[ThresholdScore]) -> list[Chart | None]:
    if not warnings:
        return []
    x = Axis("threshold", {each.threshold: f"{each.threshold:g}" for each in warnings})
    caught = [(w.threshold, w.caught / w.late_cases) for w in warnings if w.late_cases]
    false = [(w.threshold, w.false_alarms / w.cases_on_time) for w in warnings if w.cases_on_time]
    notice = [(w.threshold, w.median_warning_days) for w in warnings]
    shares = {("late, and caught", "model"): caught, ("on time, but alarmed", "alarm"): false}
    return [
        chart(x, "Cases that were warned of", _share, shares, top=1),
        chart(x, "Median warning, in days", _days, {("of those caught", "model"): notice}),
    ]
