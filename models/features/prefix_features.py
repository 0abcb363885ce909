"""The features of a case's events, row by row. `name_columns` lists them in the same order."""

import math
from typing import NamedTuple

import numpy as np

from forecase.compiled import Bytes, Record, Records, compiled, count_below, inlined
from forecase.models.case.packing import unpack
from forecase.models.distribution import PADDING, Floats, Integers
from forecase.models.features.layout import CODES, FIRST_STEP, GAP_BINS, WINDOW, Features
from forecase.models.features.vocabulary import KeyIndex, place_of
from forecase.times import DAY

RESOURCE_INPUTS = "resources"
_GAP_RAMPS, _SILENCE_RAMPS, _AGE_RAMPS = 8, 12, 16
_HARMONICS, _HANDOVERS = 3, 3
_LOG_COUNTS = np.log1p(np.arange(1_001))


class Scales(NamedTuple):
    """What the features need of an `Encoding`, for compiled code."""

    steps: KeyIndex
    resources: KeyIndex
    gaps: Floats  # [2, edges]: seconds, and their ranks
    remaining: Floats  # likewise
    long: float  # seconds
    eras: Floats
    counted_steps: int


def name_columns(scales: Scales) -> list[str]:
    """The group of inputs that each belongs to, as a person would name it."""
    path, waits, age = "earlier activities", "earlier waits", "time since the start"
    widths = [
        (path, WINDOW),
        (RESOURCE_INPUTS, WINDOW),
        (waits, WINDOW),
        (path, 1),
        (waits, WINDOW + _GAP_RAMPS),
        ("silence", _SILENCE_RAMPS),
        (age, _AGE_RAMPS + 1),
        ("silence", 2),
        (path, 1),
        ("time of day and weekday", 2 * _HARMONICS + 7),
        ("start date", len(scales.eras[1:])),
        (RESOURCE_INPUTS, _HANDOVERS),
        (path, scales.counted_steps),
        (waits, 2 * scales.counted_steps),
    ]
    return [name for name, width in widths for _ in range(width)]


@compiled
def encode_prefixes(
    scales: Scales, packed: Bytes, starts: Integers, silence: Floats, room: Records, out: Features
) -> None:
    """Into rows of zeros, as each case stands `silence` seconds after its last event."""
    for row in range(len(starts)):
        unpack(packed, starts[row], room, 0)
        case, own, quiet = room[0], out[row], silence[row]
        now = case.time + quiet
        at = _window(scales, case, own)
        at = _ramps(own, at, _rank(quiet, scales.gaps), _SILENCE_RAMPS)
        at = _ramps(own, at, _rank(now - case.start, scales.remaining), _AGE_RAMPS)
        own[at], own[at + 1] = _plain(now - case.start, scales), _plain(quiet, scales)
        own[at + 2], own[at + 3] = quiet > 0, _LOG_COUNTS[min(case.position, 1_000)] / 2
        at = _calendar(own, at + 4, now)
        for era in range(1, len(scales.eras)):
            begins, ends = scales.eras[era - 1], scales.eras[era]
            own[at], at = min(max((case.start - begins) / (ends - begins), 0.0), 1.0) - 0.5, at + 1
        last = case.recent_count - 1
        for back in range(1, min(_HANDOVERS, last) + 1):
            is_same = case.recent[last - back].resource == case.recent[last].resource
            own[at + _HANDOVERS - back] = is_same
        _totals(scales, case, own[at + _HANDOVERS :], now)


@inlined
def _window(scales: Scales, case: Record, own: Features) -> int:
    """The last events, padded in front. Returns the next column."""
    gap = 0.0
    for place in range(max(WINDOW - case.recent_count, 0), WINDOW):
        at = case.recent_count - WINDOW + place
        event = case.recent[at]
        gap = _rank(event.time - case.recent[at - 1].time, scales.gaps) if at else 0.0
        own[place] = place_of(scales.steps, event.step)
        own[WINDOW + place] = place_of(scales.resources, np.uint64(event.resource))
        own[2 * WINDOW + place], own[CODES + place] = math.ceil(gap * (GAP_BINS - 1)), gap
    own[FIRST_STEP] = place_of(scales.steps, case.first_step)
    return _ramps(own, CODES + WINDOW, gap, _GAP_RAMPS)


@inlined
def _totals(scales: Scales, case: Record, own: Features, now: float) -> None:
    """For each step: how often it happened, and how long ago. Rare steps share a column."""
    width = scales.counted_steps
    counts, ranks, ages = own[:width], own[width : 2 * width], own[2 * width :]
    for total in case.totals[: case.totals_count]:
        at = place_of(scales.steps, total.step)
        at = at if at < width else PADDING
        age = _plain(now - total.time, scales)
        rank = _rank(now - total.time, scales.remaining)
        if counts[at]:
            rank, age = min(rank, ranks[at]), min(age, ages[at])
        counts[at], ranks[at], ages[at] = counts[at] + total.count, rank, age
    for at in range(width):
        counts[at] = _LOG_COUNTS[min(int(counts[at]), 200)]


@inlined
def _calendar(own: Features, at: int, now: float) -> int:
    days, seconds = divmod(now, DAY)
    for harmonic in range(_HARMONICS):
        angle = np.float32(seconds * (2 * math.pi / DAY) * (harmonic + 1))
        own[at + harmonic], own[at + _HARMONICS + harmonic] = math.sin(angle), math.cos(angle)
    own[at + 2 * _HARMONICS + int(days) % 7] = 1
    return at + 2 * _HARMONICS + 7


@inlined
def _rank(seconds: float, scale: Floats) -> float:
    """`encoder.rank`, of one duration."""
    at = count_below(scale[0], seconds, True)
    if not 0 < at < scale.shape[1]:
        return 1.0 if at else 0.0
    slope = (scale[1, at] - scale[1, at - 1]) / (scale[0, at] - scale[0, at - 1])
    return slope * (seconds - scale[0, at - 1]) + scale[1, at - 1]


@inlined
def _plain(seconds: float, scales: Scales) -> float:
    """Unranked time, from which fixed terms such as "30 days after the offer" can be read."""
    return 2 * min(seconds / scales.long, 2.0)


@inlined
def _ramps(own: Features, at: int, rank: float, count: int) -> int:
    """Split 0..1 into ramps, which let a network bend sharply where one number cannot."""
    ramps = own[at : at + count]
    for ramp in range(count):
        ramps[ramp] = min(max(rank * count - ramp - 0.5, -0.5), 0.5)
    return at + count
