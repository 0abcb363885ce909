"""A batch's predictions: as columns, and as the JSON that is written from those."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np
from xxhash import xxh3_128_digest

from forecase.compiled import Bytes, Record, Records, compiled, inlined, record_type
from forecase.events.json_writer import (
    to_microseconds,
    write,
    write_integer,
    write_share,
    write_time,
)
from forecase.events.messages import Prediction
from forecase.models.case.packing import head_at
from forecase.models.case.table import distinct_steps, pieces
from forecase.models.distribution import UNSEEN, Flags, Floats, Integers
from forecase.models.features.vocabulary import Vocabulary
from forecase.models.model import Model
from forecase.models.monitor.forecaster import Estimates
from forecase.models.monitor.snapshot import CLOSED, TRIGGERS, Snapshots
from forecase.models.sla.status import ABSENT, SOURCES, STATUSES, Readings
from forecase.models.sla.targets import Phase, Sla

LISTED_ACTIVITIES = 3
# More than a message, or one of its targets or outcomes, takes without its texts.
_MESSAGE_BYTES, _ENTRY_BYTES = 800, 200
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)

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
_encode = msgspec.json.Encoder().encode


class _Texts(NamedTuple):
    """Some texts end to end."""

    joined: Bytes
    bounds: Integers

    @classmethod
    def of(cls, texts: Iterable[bytes]) -> Self:
        texts = [b"", *texts]
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        return cls(np.frombuffer(bytearray().join(texts), np.uint8), sizes.cumsum())

    @classmethod
    def as_json(cls, texts: Iterable[str | None]) -> Self:
        return cls.of(map(_encode, texts))


class _Names(NamedTuple):
    """In JSON, the texts that stay the same from batch to batch."""

    triggers: _Texts
    sources: _Texts
    statuses: _Texts
    version: _Texts
    steps: _Texts
    targets: _Texts
    outcomes: _Texts


_TRIGGER_WORDS = _Texts.of(each.encode() for each in TRIGGERS)


@dataclass(frozen=True)
class Predictions:
    """A row for each snapshot. `Prediction` has the same fields for one of them."""

    snapshots: Snapshots
    rows: Records
    clocks: Readings
    standings: Records  # [rows, targets]
    outcomes: Floats  # [rows, named outcomes]
    activities: list[str]
    names: _Names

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
    def _texts(self) -> tuple[_Texts, _Texts]:
        return _Texts.as_json(self.snapshots.case_ids), _Texts.as_json(self.activities)

    def _write(self, chosen: Integers, as_lines: bool) -> tuple[bytes, Integers]:
        given = self.names, *self._texts, self.rows, self.clocks.rows, self.standings, self.outcomes
        size = _most_bytes(self.names, *self._texts, self.rows, chosen)
        out, bounds = np.empty(size, np.uint8), np.zeros(len(chosen) + 1, np.int64)
        _write_all(*given, chosen, as_lines, out, bounds)
        return out[: bounds[-1]].tobytes(), bounds


class Predictor:
    """Gathers the columns of predictions, for one model and its rules."""

    def __init__(self, model: Model, sla: Sla) -> None:
        self._vocabulary = model.encoder.vocabulary
        named = self._vocabulary.names, sla.names, model.encoder.encoding.outcomes
        texts = TRIGGERS, SOURCES, STATUSES, [model.card.version], *named
        self._names = _Names(*map(_Texts.as_json, texts))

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
        rows["id"] = _ids(rows, _Texts.of(map(str.encode, snapshots.case_ids)))
        outcomes = np.ascontiguousarray(estimates.outcomes)
        return Predictions(snapshots, rows, clocks, standings, outcomes, activities, self._names)


def name_activities(vocabulary: Vocabulary, snapshots: Snapshots) -> tuple[list[str], Integers]:
    """The distinct names, and each snapshot's place among them."""
    rows = snapshots.rows
    steps, places = distinct_steps(rows["activity"], rows["lifecycle"], snapshots.states.texts)
    return [vocabulary.name(*each) for each in steps], places


def _ids(rows: Records, case_ids: _Texts) -> Bytes:
    """From the case's own past alone, so that every run and every worker gives the same id."""
    size = np.diff(case_ids.bounds)[rows["case"]].sum() + len(rows) * _ENTRY_BYTES
    out, bounds = np.empty(size, np.uint8), np.zeros(len(rows) + 1, np.int64)
    _write_id_sources(_TRIGGER_WORDS, case_ids, rows, out, bounds)
    digests = b"".join(map(xxh3_128_digest, pieces(out[: bounds[-1]].tobytes(), bounds)))
    return np.frombuffer(digests, np.uint8).reshape(-1, 16)


@compiled
def _write_id_sources(
    triggers: _Texts, case_ids: _Texts, rows: Records, out: Bytes, bounds: Integers
) -> None:
    for number, row in enumerate(rows):
        at = write(out, _write_text(out, bounds[number], triggers, row.trigger), b" ")
        at = write(out, write_integer(out, at, row.position), b" ")
        at = write(out, write_integer(out, at, to_microseconds(row.as_of)), b" ")
        bounds[number + 1] = _write_text(out, at, case_ids, row.case)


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


@compiled
def _most_bytes(
    names: _Names, case_ids: _Texts, activities: _Texts, rows: Records, chosen: Integers
) -> int:
    size = _MESSAGE_BYTES + len(names.version.joined)
    for texts in (names.targets, names.outcomes):
        size += len(texts.joined) + len(texts.bounds) * _ENTRY_BYTES
    size *= len(chosen)
    for number in chosen:
        size += _length(case_ids, rows[number].case) + _length(activities, rows[number].activity)
        for step in rows[number].next_steps:
            size += _length(names.steps, step)
    return size


@inlined
def _length(texts: _Texts, place: int) -> int:
    return texts.bounds[place + 1] - texts.bounds[place]


@compiled
def _write_all(
    names: _Names,
    case_ids: _Texts,
    activities: _Texts,
    rows: Records,
    readings: Records,
    standings: Records,
    outcomes: Floats,
    chosen: Integers,
    as_lines: bool,
    out: Bytes,
    bounds: Integers,
) -> None:
    for done, number in enumerate(chosen):
        row, clock = rows[number], readings[number, 0]
        at = write(out, bounds[done], b'{"id":"')
        for byte in row.id:
            out[at], out[at + 1], at = _HEX_DIGITS[byte >> 4], _HEX_DIGITS[byte & 15], at + 2
        at = _write_text(out, write(out, at, b'","trigger":'), names.triggers, row.trigger)
        at = _write_text(out, write(out, at, b',"case_id":'), case_ids, row.case)
        at = write_integer(out, write(out, at, b',"position":'), row.position)
        at = _write_text(out, write(out, at, b',"activity":'), activities, row.activity)
        at = write_time(out, write(out, at, b',"as_of":'), row.as_of)
        at = _write_next_activities(out, at, names.steps, row)
        at = _write_quantiles(out, write(out, at, b',"next_event_seconds":'), row.gap)
        at = _write_quantiles(out, write(out, at, b',"remaining_seconds":'), row.remaining)
        at = write_time(out, write(out, at, b',"expected_end":'), row.expected_end)
        at = write_time(out, write(out, at, b',"deadline":'), clock.deadline)
        at = _write_text(out, write(out, at, b',"deadline_source":'), names.sources, clock.source)
        at = write_share(out, write(out, at, b',"deadline_risk":'), standings[number, 0].risk)
        at = _write_text(out, write(out, at, b',"model":'), names.version, 0)
        at = write(out, at, b',"partial":true') if row.partial else at
        at = write(out, at, b',"baseline":true') if row.baseline else at
        at = write(out, at, b',"inferred":true') if row.inferred else at
        at = write(out, at, b',"paused":true') if clock.phase == Phase.PAUSED else at
        at = write(out, at, b',"gone":true') if row.gone else at
        at = _write_targets(out, at, names, readings[number], standings[number])
        at = _write_outcomes(out, at, names.outcomes, outcomes[number], row.gone)
        bounds[done + 1] = write(out, at, b"}\n" if as_lines else b"}")


@inlined
def _write_next_activities(out: Bytes, at: int, steps: _Texts, row: Record) -> int:
    """The likeliest is listed even if no known step has a chance that shows."""
    for place in range(LISTED_ACTIVITIES):
        if not place or row.probabilities[place]:
            at = write(out, at, b',{"activity":' if place else b',"next_activities":[{"activity":')
            at = write(out, _write_text(out, at, steps, row.next_steps[place]), b',"probability":')
            at = write(out, write_share(out, at, row.probabilities[place]), b"}")
    return write(out, at, b"]")


@inlined
def _write_quantiles(out: Bytes, at: int, seconds: Integers) -> int:
    at = write_integer(out, write(out, at, b'{"p10":'), seconds[0])
    at = write_integer(out, write(out, at, b',"p50":'), seconds[1])
    return write(out, write_integer(out, write(out, at, b',"p90":'), seconds[2]), b"}")


@inlined
def _write_targets(
    out: Bytes, start: int, names: _Names, clocks: Records, standings: Records
) -> int:
    at = start
    for index in range(1, len(clocks)):
        own, clock = standings[index], clocks[index]
        if own.status != ABSENT:
            at = write(out, at, b',"targets":{' if at == start else b",")
            at = write(out, _write_text(out, at, names.targets, index), b':{"status":')
            at = write(out, _write_text(out, at, names.statuses, own.status), b',"deadline":')
            at = write_share(
                out, write(out, write_time(out, at, clock.deadline), b',"risk":'), own.risk
            )
            at = write_integer(out, write(out, at, b',"allowed_seconds":'), round(clock.allowed))
            at = write_integer(out, write(out, at, b',"used_seconds":'), round(clock.used))
            at = write(out, at, b"}")
    return at if at == start else write(out, at, b"}")


@inlined
def _write_outcomes(out: Bytes, at: int, names: _Texts, chances: Floats, is_gone: bool) -> int:
    total = 0.0
    for chance in chances:
        total += chance
    if not len(chances) or (is_gone and not total):  # gone undecided, so nothing can be said
        return at
    for place, chance in enumerate(chances):
        at = _write_text(out, write(out, at, b"," if place else b',"outcomes":{'), names, place)
        at = write_share(out, write(out, at, b":"), chance)
    return write(out, at, b"}")


@inlined
def _write_text(out: Bytes, at: int, texts: _Texts, place: int) -> int:
    return write(out, at, texts.joined[texts.bounds[place] : texts.bounds[place + 1]])
