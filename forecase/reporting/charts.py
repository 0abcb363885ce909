"""The geometry of the reports' charts. chart.html draws it as SVG."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeGuard

WIDTH, HEIGHT = 340, 220
LEFT, RIGHT, TOP, BOTTOM = 46, WIDTH - 18, 10, HEIGHT - 40

Point = tuple[float, float | None]
Labeller = Callable[[float], str]


@dataclass(frozen=True)
class Axis:
    """One axis of a chart."""

    title: str
    ticks: Mapping[float, str]  # the first and the last are its ends

    def place(self, value: float, start: float, end: float) -> float:
        low, high = min(self.ticks), max(self.ticks)
        share = (value - low) / (high - low) if high > low else 0.5
        return round(start + share * (end - start), 1)


@dataclass(frozen=True)
class Line:
    """One series of a chart."""

    name: str
    style: str
    points: list[tuple[float, float, str]]  # across, down, and what it says when pointed at


@dataclass(frozen=True)
class Chart:
    """A line chart, ready to draw."""

    title: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]


def is_known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def chart(
    x: Axis,
    title: str,
    label: Labeller,
    series: Mapping[tuple[str, str], Sequence[Point]],
    top: float | None = None,
) -> Chart | None:
    """Series go by name and style. Unknown values are left out, and so is an empty chart."""
    known = {key: [(at, y) for at, y in each if is_known(y)] for key, each in series.items()}
    if not (values := [y for each in known.values() for _, y in each]):
        return None
    y = Axis(title, {each: label(each) for each in round_steps(top or max(values))})

    def place(at: float, value: float) -> tuple[float, float, str]:
        return x.place(at, LEFT, RIGHT), y.place(value, BOTTOM, TOP), label(value)

    return Chart(
        title,
        x.title,
        [(x.place(at, LEFT, RIGHT), text) for at, text in x.ticks.items()],
        [(y.place(at, BOTTOM, TOP), text) for at, text in y.ticks.items()],
        [Line(*key, [place(*point) for point in each]) for key, each in known.items()],
    )


def round_steps(top: float) -> list[float]:
    """At most five round steps from 0 that reach `top`.

    >>> round_steps(7.3)
    [0, 2, 4, 6, 8]
    """
    top = top if top > 0 else 1
    unit = 10 ** math.floor(math.log10(top / 5))
    step = next(unit * each for each in (1, 2, 5, 10) if unit * each * 5 >= top * (1 - 1e-9))
    return [round(step * each, 12) for each in range(math.ceil(top / step - 1e-9) + 1)]


def largest(values: Iterable[float | None]) -> float:
    """What a set of bars is scaled to. It is never 0."""
    return max((each for each in values if is_known(each)), default=0) or 1
