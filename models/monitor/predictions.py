"""A batch's predictions, as columns."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from forecase.compiled import Bytes, Records, compiled, record_type
from forecase.events.messages import Prediction
from forecase.models.case.packing import head_at
from forecase.models.case.table import distinct_steps, pieces
from forecase.models.distribution import UNSEEN, Flags, Floats, Integers
from forecase.models.features.vocabulary import Vocabulary
from forecase.models.model import Model
from forecase.models.monitor.forecaster import Estimates
from forecase.models.monitor.prediction_json import (
    JoinedTexts,
    Names,
    most_bytes,
    prediction_ids,
    write_messages,
)
from forecase.models.monitor.snapshot import CLOSED, TRIGGERS, Snapshots
from forecase.models.sla.status import SOURCES, STATUSES, Readings
from forecase.models.sla.targets import Sla

LISTED_ACTIVITIES = 3

PREDICTION = record_type(
    ("id", "u1", (16,)),
    ("case", "i8"),  # a place among the case ids
    ("position", "i8"),
    ("activity", "i8"),  # a place among the activities
    ("as_of", "f8"),
    ("next_steps", "i8", (LISTED_ACTIVITIES,)),
    ("probabilities", "f8", (LISTED_ACTIVITIES,)),
    ("gap", "i8", (3,)),
    ("remaining", "i8", (3,)),
    ("expected_end", "f8"),
    ("trigger", "i1"),
    *((name, "?") for name in ("partial", "baseline", "inferred", "gone")),
)

decode_prediction = msgspec.json.Decoder(Prediction).decode


@dataclass(frozen=True)
class Predictions:
    """A row for each snapshot. `Prediction` has the same fields for one of them."""

    snapshots: Snapshots
    rows: Records
    clocks: Readings
    standings: Records  # [rows, targets]
    outcomes: Floats  # [rows, named outcomes]
    activities: list[str]
    names: Names

    @cached_property
    def messages(self) -> list[bytes]:
        return pieces(*self._write(np.arange(len(self.rows)), as_lines=False))

    def json_lines(self) -> bytes:
        return self._write(np.arange(len(self.rows)), as_lines=True)[0]

    def decode(self, chosen: Integers | None = None) -> list[Prediction]:
        messages = self.messages if chosen is None else self.messages_of(chosen)
        return list(map(decode_prediction, messages))

    def messages_of(self, chosen: Integers) -> list[bytes]:
        return pieces(*self._write(np.ascontiguousarray(chosen), as_lines=False))

    @cached_property
    def _texts(self) -> tuple[JoinedTexts, JoinedTexts]:
        return JoinedTexts.as_json(self.snapshots.case_ids), JoinedTexts.as_json(self.activities)

    def _write(self, chosen: Integers, as_lines: bool) -> tuple[bytes, Integers]:
        given = self.names, *self._texts, self.rows, self.clocks.rows, self.standings, self.outcomes
        size = most_bytes(self.names, *self._texts, self.rows, chosen)
        out, bounds = np.empty(size, np.uint8), np.zeros(len(chosen) + 1, np.int64)
        write_messages(*given, chosen, as_lines, out, bounds)
        return out[: bounds[-1]].tobytes(), bounds


class Predictor:
    """Gathers the columns of predictions, for one model and its rules."""

    def __init__(self, model: Model, sla: Sla) -> None:
        self._vocabulary = model.encoder.vocabulary
        named = self._vocabulary.names, sla.names, model.encoder.encoding.outcomes
        texts = TRIGGERS, SOURCES, STATUSES, [model.card.version], *named
        self._names = Names(*map(JoinedTexts.as_json, texts))

    def predict(
        self,
        snapshots: Snapshots,
        clocks: Readings,
        estimates: Estimates,
        standings: Records,
        began_midway: Flags,
    ) -> Predictions:
        rows, states = np.empty(len(snapshots), PREDICTION), snapshots.states
        activities, rows["activity"] = name_activities(self._vocabulary, snapshots)
        rows["gap"], rows["remaining"] = estimates.gap, estimates.remaining
        rows["partial"], rows["baseline"] = began_midway, estimates.is_baseline
        _fill(rows, snapshots.rows, states.packed, states.starts, estimates.next_steps)
        rows["id"] = prediction_ids(rows, JoinedTexts.of(map(str.encode, snapshots.case_ids)))
        outcomes = np.ascontiguousarray(estimates.outcomes)
        return Predictions(snapshots, rows, clocks, standings, outcomes, activities, self._names)


def name_activities(vocabulary: Vocabulary, snapshots: Snapshots) -> tuple[list[str], Integers]:
    """The distinct names, and each snapshot's place among them."""
    rows = snapshots.rows
    steps, places = distinct_steps(rows["activity"], rows["lifecycle"], snapshots.states.texts)
    return [vocabulary.name(*each) for each in steps], places


@compiled
def _fill(
    rows: Records, snapshots: Records, packed: Bytes, starts: Integers, next_steps: Floats
) -> None:
    for number, row in enumerate(rows):
        own, case = snapshots[number], head_at(packed, starts[number])
        row.case, row.as_of, row.trigger = own.case, own.as_of, own.trigger
        row.position, row.gone, row.inferred = case.position, case.is_gone, own.is_inferred_end
        row.expected_end = own.ended_at if own.trigger == CLOSED else own.as_of + row.remaining[1]
        steps, shares = row.next_steps, row.probabilities
        for place in range(LISTED_ACTIVITIES):
            steps[place], shares[place] = 0, -1.0
        for step, share in enumerate(next_steps[number]):
            at = LISTED_ACTIVITIES
            while at and share > shares[at - 1] and step != UNSEEN:
                at -= 1
                if at + 1 < LISTED_ACTIVITIES:
                    steps[at + 1], shares[at + 1] = steps[at], shares[at]
                steps[at], shares[at] = step, share
        for place in range(LISTED_ACTIVITIES):
            # Rounded down, so that those listed never add up to more than 1.
            shares[place] = np.floor(max(shares[place], 0) * 1e4 + 1e-6) / 1e4
