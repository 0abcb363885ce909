"""Writes predictions' ids and JSON messages from their columns."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import msgspec
import numpy as np
from xxhash import xxh3_128_digest

from forecase.compiled import Bytes, Record, Records, compiled, inlined
from forecase.events.json_writer import (
    to_microseconds,
    write,
    write_integer,
    write_share,
    write_time,
)
from forecase.models.case.table import pieces
from forecase.models.distribution import Floats, Integers
from forecase.models.monitor.snapshot import TRIGGERS
from forecase.models.sla.status import ABSENT
from forecase.models.sla.targets import Phase

# More than a message, or one of its targets or outcomes, takes without its texts.
_MESSAGE_BYTES, _ENTRY_BYTES = 800, 200
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)

_encode = msgspec.json.Encoder().encode


class JoinedTexts(NamedTuple):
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


class Names(NamedTuple):
    """In JSON, the texts that stay the same from batch to batch."""

    triggers: JoinedTexts
    sources: JoinedTexts
    statuses: JoinedTexts
    version: JoinedTexts
    steps: JoinedTexts
    targets: JoinedTexts
    outcomes: JoinedTexts


_TRIGGER_WORDS = JoinedTexts.of(each.encode() for each in TRIGGERS)


def prediction_ids(rows: Records, case_ids: JoinedTexts) -> Bytes:
    """From the case's own past alone, so that every run and every worker gives the same id."""
    size = np.diff(case_ids.bounds)[rows["case"]].sum() + len(rows) * _ENTRY_BYTES
    out, bounds = np.empty(size, np.uint8), np.zeros(len(rows) + 1, np.int64)
    _write_id_sources(_TRIGGER_WORDS, case_ids, rows, out, bounds)
    digests = b"".join(map(xxh3_128_digest, pieces(out[: bounds[-1]].tobytes(), bounds)))
    return np.frombuffer(digests, np.uint8).reshape(-1, 16)


@compiled
def _write_id_sources(
    triggers: JoinedTexts, case_ids: JoinedTexts, rows: Records, out: Bytes, bounds: Integers
) -> None:
    for number, row in enumerate(rows):
        at = write(out, _write_text(out, bounds[number], triggers, row.trigger), b" ")
        at = write(out, write_integer(out, at, row.position), b" ")
        at = write(out, write_integer(out, at, to_microseconds(row.as_of)), b" ")
        bounds[number + 1] = _write_text(out, at, case_ids, row.case)


@compiled
def most_bytes(
    names: Names, case_ids: JoinedTexts, activities: JoinedTexts, rows: Records, chosen: Integers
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
def _length(texts: JoinedTexts, place: int) -> int:
    return texts.bounds[place + 1] - texts.bounds[place]


@compiled
def write_messages(
    names: Names,
    case_ids: JoinedTexts,
    activities: JoinedTexts,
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
def _write_next_activities(out: Bytes, at: int, steps: JoinedTexts, row: Record) -> int:
    """The likeliest is listed even if no known step has a chance that shows."""
    for place in range(len(row.next_steps)):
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
    out: Bytes, start: int, names: Names, clocks: Records, standings: Records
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
def _write_outcomes(out: Bytes, at: int, names: JoinedTexts, chances: Floats, is_gone: bool) -> int:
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
def _write_text(out: Bytes, at: int, texts: JoinedTexts, place: int) -> int:
    return write(out, at, texts.joined[texts.bounds[place] : texts.bounds[place + 1]])
