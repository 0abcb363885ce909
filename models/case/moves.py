"""The moves (directly-follows pairs) that an event adds to its case, for the process map."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from forecase.compiled import Record, Records, inlined, record_type
from forecase.models.case.hashing import text_key
from forecase.models.case.prefix import find_attribute
from forecase.models.case.table import Texts
from forecase.models.distribution import Integers

START = np.uint64(0)  # in place of the step before a case's first

MOVE = record_type(
    ("source", "u8"),
    ("left", "f8"),
    ("target", "u8"),
    ("reached", "f8"),
    ("sign", "i8"),  # -1 takes back a move that a delayed event has split
)


class Moves(NamedTuple):
    """A row for each move."""

    records: Records
    labels: Integers  # [moves, labels]: the keys of the case's values while it waited
    texts: Texts


class MoveBuffer(NamedTuple):
    """Room for the moves of some events."""

    used: Integers  # one number
    records: Records
    labels: Integers
    label_names: Integers

    @classmethod
    def of(cls, events: int, labels: Sequence[str]) -> Self:
        names = np.array(list(map(text_key, labels)), np.int64)
        room = np.empty(3 * events, MOVE), np.empty((3 * events, len(labels)), np.int64)
        return cls(np.zeros(1, np.int64), *room, names)

    def moves(self, texts: Texts) -> Moves:
        return Moves(self.records[: self.used[0]], self.labels[: self.used[0]], texts)


@inlined
def add_move(
    moves: MoveBuffer, case: Record, source: np.uint64, left: float, reached: Record, sign: int
) -> None:
    """With the labels that the case has now. `reached` has a step and a time."""
    row = moves.used[0]
    move, moves.used[0] = moves.records[row], row + 1
    move.source, move.left, move.sign = source, left, sign
    move.target, move.reached = reached.step, reached.time
    for column, name in enumerate(moves.label_names):
        at = find_attribute(case, name)
        moves.labels[row, column] = case.attributes[at].value if at >= 0 else 0


@inlined
def add_delayed_moves(moves: MoveBuffer, case: Record, event: Record) -> None:
    """For an event that belongs before the case's last one, and has not been added yet."""
    at = 0
    while case.recent[at].time <= event.time:
        at += 1
    if event.time >= case.ended_at or (not at and case.recent_count < case.position):
        return  # it follows the end, or its neighbours are no longer kept
    later = case.recent[at]
    earlier, left = (
        (case.recent[at - 1].step, case.recent[at - 1].time) if at else (START, later.time)
    )
    add_move(moves, case, earlier, left, later, -1)
    add_move(moves, case, earlier, min(left, event.time), event, 1)
    add_move(moves, case, event.step, event.time, later, 1)
