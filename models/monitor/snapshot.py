"""Snapshots of cases, at the moments when they get predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, get_args

import numpy as np

from forecase.compiled import Records, record_type
from forecase.events.messages import Trigger
from forecase.models.case.table import CaseTable
from forecase.models.distribution import Flags, Integers
from forecase.models.features.vocabulary import Vocabulary

TRIGGERS: tuple[Trigger, ...] = get_args(Trigger)
EVENT, SILENCE, CLOSED = range(3)

SNAPSHOT = record_type(
    ("case", "i8"),  # a place among the case ids
    ("start", "i8"),  # of its packed state
    ("as_of", "f8"),
    ("step", "i8"),  # the last step's place in the model's vocabulary
    ("ended_at", "f8"),  # by the user's word or, once the case is closed, by inference
    # Of the event that it answers, or else of the case's last one.
    ("activity", "i8"),
    ("lifecycle", "i8"),
    ("trigger", "i1"),
    ("is_inferred_end", "?"),
    ("is_late", "?"),
    ("is_superseded", "?"),  # by a later event of the same export
)


@dataclass(frozen=True)
class Snapshots:
    """A row for each event, silence check or close, with its case's state at that time."""

    rows: Records
    states: CaseTable  # copies, since later events of the batch change the cases themselves
    case_ids: Sequence[str]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | Flags | Integers) -> Self:
        places = np.arange(len(self))[rows]  # `take` copies records many times as fast
        return type(self)(self.rows.take(places), self.states[places], self.case_ids)

    def case_id_of_each(self) -> list[str]:
        return np.array(self.case_ids, object)[self.rows["case"]].tolist()


def last_snapshots(case_ids: Sequence[str], states: CaseTable, vocabulary: Vocabulary) -> Snapshots:
    """One for each state, as of its last check."""
    rows, head = np.zeros(len(states), SNAPSHOT), states.head
    rows["case"], rows["as_of"] = np.arange(len(rows)), head["scored_at"]
    rows["step"] = vocabulary.places(head["step"])
    rows["activity"], rows["lifecycle"] = head["activity"], head["lifecycle"]
    is_inferred = head["live"] & np.isnan(head["due"]) & np.isnan(head["ended_at"])
    rows["is_inferred_end"] = is_inferred
    rows["ended_at"] = np.where(is_inferred, head["time"], head["ended_at"])
    otherwise = np.where(head["scored_at"] > head["time"], SILENCE, EVENT)
    rows["trigger"] = np.where(is_inferred, CLOSED, otherwise)
    return Snapshots(rows, states, case_ids)
