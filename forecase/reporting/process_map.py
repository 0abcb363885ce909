"""Lays out a process map (a directly-follows graph) with its waiting times, for an SVG."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from forecase.reporting.record import Wait

MAX_ACTIVITIES = 12
MAX_MOVES = 20
# A move that is rarer than this, and takes as little of the time, is left to the table.
MIN_SHARE = 0.01
BOX_WIDTH, BOX_HEIGHT, ROW = 230, 44, 78
_BEND, _MARGIN = 34, 44


@dataclass(frozen=True)
class Box:
    """An activity, and the waits that follow it."""

    name: str
    y: int
    count: int
    seconds: int
    share: float  # of all the waiting


@dataclass(frozen=True)
class Arrow:
    """A move. Those that go on bend to the right, and those that go back to the left."""

    move: Wait
    path: str
    width: float
    label: tuple[float, float, str]  # where its text goes, and the text's anchor


@dataclass(frozen=True)
class ProcessMap:
    """The boxes stand in one column from x = 0, in the order in which cases pass through them."""

    view_box: tuple[float, float, float, float]
    boxes: list[Box]
    arrows: list[Arrow]


def lay_out(moves: Sequence[Wait]) -> ProcessMap:
    left, waited, reached = Counter[str](), Counter[str](), Counter[str]()
    for move in moves:
        left[move.source] += move.count
        waited[move.source] += move.seconds
        reached[move.target] += move.count
    total, count = waited.total() or 1, reached.total()
    weight = Counter({name: reached[name] / count + waited[name] / total for name in reached})
    kept = [name for name, own in weight.most_common(MAX_ACTIVITIES) if own >= MIN_SHARE]
    rows = {name: row for row, name in enumerate(_in_order_of_flow(kept, moves))}

    def importance(move: Wait) -> float:
        return move.count / count + move.seconds / total

    between = [e for e in moves if e.source != e.target and e.source in rows and e.target in rows]
    between.sort(key=importance, reverse=True)
    # Each activity keeps its main way in and out, so that none stands alone.
    main = {e.source: e for e in reversed(between)}, {e.target: e for e in reversed(between)}
    shown = [
        each
        for rank, each in enumerate(between)
        if each in (main[0][each.source], main[1][each.target])
        or (rank < MAX_MOVES and importance(each) >= MIN_SHARE)
    ]
    most = max((each.count for each in shown), default=1)
    arrows = [_arrow(each, rows[each.source], rows[each.target], most) for each in shown]
    across = [0, BOX_WIDTH, *(each.label[0] for each in arrows)]
    start, end = min(across) - _MARGIN, max(across) + _MARGIN
    return ProcessMap(
        (start, -4, end - start, (len(rows) - 1) * ROW + BOX_HEIGHT + 8),
        [Box(e, row * ROW, left[e], waited[e], waited[e] / total) for e, row in rows.items()],
        arrows,
    )


def _in_order_of_flow(names: list[str], moves: Sequence[Wait]) -> list[str]:
    """Next comes the activity that is least reached from those still to be placed.

    Those at which most cases end come last.
    """
    flow = Counter({(e.source, e.target): e.count for e in moves if e.source != e.target})
    onward = Counter[str]()
    for (source, target), count in flow.items():
        onward.update({source: 2 * count, target: -count})
    ends, placed = {name for name in names if onward[name] < 0}, list[str]()
    while waiting := [each for each in names if each not in placed]:

        def lateness(name: str) -> tuple[bool, float]:
            into = sum(flow[each, name] for each in waiting)
            out = sum(flow[name, each] for each in waiting)
            return name in ends, (into + 1) / (out + 1)

        placed.append(min(waiting, key=lateness))
    return placed


def _arrow(move: Wait, source: int, target: int, most: int) -> Arrow:
    width, span = round(1 + 4 * (move.count / most) ** 0.5, 1), target - source
    top, bottom = source * ROW, target * ROW
    if span == 1:
        x, top = BOX_WIDTH / 2, top + BOX_HEIGHT
        return Arrow(move, f"M{x},{top}V{bottom - 8}", width, (x + 10, (top + bottom) / 2, "start"))
    side, x = (1, BOX_WIDTH) if span > 0 else (-1, 0)
    # It leaves a box on the half that faces its goal, and arrives on the half that faces it.
    top, bottom = top + BOX_HEIGHT // 2 + 10 * side, bottom + BOX_HEIGHT // 2 - 10 * side
    bend = side * _BEND * (abs(span) + (span < 0) / 2)
    handle = round(x + bend * 4 / 3)
    path = f"M{x},{top}C{handle},{top} {handle},{bottom} {x + 8 * side},{bottom}"
    return Arrow(move, path, width, (x + bend, (top + bottom) / 2, "middle"))
