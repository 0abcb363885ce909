"""The templates, and how they write numbers and times. Everything is escaped as it goes in."""

from datetime import datetime
from importlib.resources import files
from urllib.parse import urlencode

import jinja2

from forecase.events.event import to_datetime
from forecase.times import describe_duration


def read_file(name: str) -> str:
    return (files("forecase.stream.page") / "templates" / name).read_text(encoding="utf-8")


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def percent(probability: float) -> str:
    """Never rounded to a certainty.

    >>> percent(0.998), percent(1.0), percent(0.34)
    ('>99%', '100%', '34%')
    """
    if 0 < probability < 0.01:
        return "<1%"
    return ">99%" if 0.99 < probability < 1 else f"{probability:.0%}"


def _relative(moment: datetime, present: datetime) -> str:
    ahead = (moment - present).total_seconds()
    if abs(ahead) < 1:
        return "just now"
    return f"in {describe_duration(ahead)}" if ahead > 0 else f"{describe_duration(-ahead)} ago"


_templates = jinja2.Environment(
    loader=jinja2.FunctionLoader(read_file),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "case_link": lambda case_id: f"case?{urlencode({'id': case_id})}",
    "datetime": to_datetime,
    "duration": describe_duration,
    "number": "{:,}".format,
    "percent": percent,
    "relative": _relative,
}
