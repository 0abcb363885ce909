"""The templates that the page and the reports share, and how they write numbers and times."""

from collections.abc import Mapping
from datetime import date, datetime

import jinja2

from forecase.events.event import to_datetime
from forecase.reporting import charts, process_map
from forecase.reporting.charts import Axis, Chart, chart, is_known
from forecase.reporting.query import NONE
from forecase.reporting.record import Results
from forecase.reporting.rules import describe_rules
from forecase.times import HOUR, MINUTE, describe_duration

UNKNOWN = "-"
_MAX_TICKS = 5


def templates(*packages: str) -> jinja2.Environment:
    """With the templates of these packages too. Everything is escaped as it goes in."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(e) for e in (*packages, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "datetime": to_datetime,
        "duration": describe_duration,
        "expected": _expected,
        "hours": _hours,
        "number": "{:,}".format,
        "or_none": lambda value: value or NONE,
        "percent": percent,
        "period": _period,
        "relative": _relative,
        "share": share,
        "spaced": lambda name: name.replace("_", " "),
    }
    environment.globals |= {
        "calibration_chart": calibration_chart,
        "charts": charts,
        "describe_rules": describe_rules,
        "process_map": process_map,
        "trend_chart": _trend_chart,
    }
    return environment


def percent(probability: float) -> str:
    """Never rounded to a certainty.

    >>> percent(0.998), percent(1.0), percent(0.34)
    ('>99%', '100%', '34%')
    """
    if 0 < probability < 0.01:
        return "<1%"
    return ">99%" if 0.99 < probability < 1 else f"{probability:.0%}"


def share(value: float | None) -> str:
    if not is_known(value):
        return UNKNOWN
    return f"{min(value, 0.999) if value < 1 else value:.1%}".replace(".0%", "%")


def calibration_chart(risks: list[float], missed: list[float]) -> Chart | None:
    x = Axis("predicted risk", {each: share(each) for each in charts.round_steps(1)})
    series = {
        ("perfect", "ideal"): [(0.0, 0.0), (1.0, 1.0)],
        ("model", "model"): list(zip(risks, missed, strict=True)),
    }
    return chart(x, "Share that was late", share, series, top=1)


def _trend_chart(periods: Mapping[str, Results], unit: str) -> Chart | None:
    if len(periods) < 2:
        return None
    keys, last = list(periods), len(periods) - 1
    marked = sorted({round(last * each / (_MAX_TICKS - 1)) for each in range(_MAX_TICKS)})
    x = Axis(unit, {at: _period(keys[at], short=True) for at in marked})
    points = [(float(at), each.share_met) for at, each in enumerate(periods.values())]
    return chart(x, "Share met", share, {("met", "model"): points}, top=1)


def _period(key: str, short: bool = False) -> str:
    """A month, or a week by its Monday.

    >>> _period("2026-03"), _period("2026-03-02")
    ('March 2026', '2 Mar 2026')
    """
    day = date.fromisoformat(f"{key}-01"[:10])
    if len(key) < len("2026-03-02"):
        return f"{day:%b %Y}" if short else f"{day:%B %Y}"
    return f"{day.day} {day:%b}" if short else f"{day.day} {day:%b %Y}"


def _expected(count: float) -> str:
    return f"{count:,.0f}" if count >= 9.95 or count < 0.05 else f"{count:.1f}"


def _hours(seconds: float) -> str:
    """Never in days, as a working day is not 24 hours."""
    if seconds < HOUR:
        return f"{seconds / MINUTE:.0f} min"
    return f"{seconds / HOUR:.1f} h" if seconds < 10 * HOUR else f"{seconds / HOUR:,.0f} h"


def _relative(moment: datetime, present: datetime) -> str:
    ahead = (moment - present).total_seconds()
    if abs(ahead) < 1:
        return "just now"
    return f"in {describe_duration(ahead)}" if ahead > 0 else f"{describe_duration(-ahead)} ago"
