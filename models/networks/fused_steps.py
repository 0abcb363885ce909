"""What lies between two matrix products of the default networks, as one compiled loop each.

Most arrays have the cases along their last axis, so that the innermost loops are long.
"""

import numpy as np

from forecase.compiled import vectorised
from forecase.models.distribution import Integers
from forecase.models.features.layout import Features

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_LIMIT, _LOG2_E = np.float32(87), np.float32(np.log2(np.e))
_LN_2_HIGH, _LN_2_LOW = np.float32(0.693359375), np.float32(np.log(2) - 0.693359375)
_ROUNDER = np.float32(1.5 * 2**23)  # a sum with it has the nearest whole number in its last bits
_TAYLOR = tuple(np.float32(1 / each) for each in (720, 120, 24, 6, 2, 1, 1))


@vectorised
def _exp(x: np.float32) -> np.float32:
    """Within 3e-7 of the C library's, which cannot run side by side. NaN stays NaN."""
    x = -_LIMIT if x < -_LIMIT else _LIMIT if x > _LIMIT else x
    rounded = np.float32(x * _LOG2_E + _ROUNDER)
    rest, series = x - (rounded - _ROUNDER) * _LN_2_HIGH - (rounded - _ROUNDER) * _LN_2_LOW, _ZERO
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * np.int32(rounded.view(np.int32) + 127 << 23).view(np.float32)


@vectorised
def _sigmoid(x: np.float32) -> np.float32:
    return _ONE / (_ONE + _exp(-x))


@vectorised
def _tanh(x: np.float32) -> np.float32:
    return _TWO * _sigmoid(_TWO * x) - _ONE


@vectorised
def embed(
    features: Features, columns: Integers, starts: Integers, table: Features, out: Features
) -> None:
    """[cases, features] to [events, cases, width], from [events, inputs] columns."""
    for event in range(len(columns)):
        for case in range(len(features)):
            own = out[event, case]
            for unit in range(len(own)):
                own[unit] = 0
            for at in range(len(starts)):
                row = table[starts[at] + int(features[case, columns[event, at]])]
                for unit in range(len(own)):
                    own[unit] += row[unit]


@vectorised
def lstm_step(
    gates: Features, event: int, bias: Features, cells: Features, states: Features
) -> None:
    """`gates` is [4, units, events, cases], in torch's order."""
    for unit in range(len(cells)):
        cell, state = cells[unit], states[unit]
        enters, forgets = gates[0, unit, event], gates[1, unit, event]
        offers, shows = gates[2, unit, event], gates[3, unit, event]
        one, two, three, four = bias[0, unit], bias[1, unit], bias[2, unit], bias[3, unit]
        for case in range(len(cell)):
            added = _sigmoid(enters[case] + one) * _tanh(offers[case] + three)
            cell[case] = _sigmoid(forgets[case] + two) * cell[case] + added
        for case in range(len(cell)):
            state[case] = _sigmoid(shows[case] + four) * _tanh(cell[case])


@vectorised
def convolve(taps: Features, bias: Features, pairs: Features) -> None:
    """From [3, units, events, cases] products, with the ReLU and the max pooling.

    `pairs` is [2, units, events / 2 + 1, cases] zeros, and gets each result beside the next.
    """
    events = taps.shape[2]
    for unit in range(len(bias)):
        for event in range(events):
            before, own = taps[0, unit, max(event - 1, 0)], taps[1, unit, event]
            after, shift = taps[2, unit, min(event + 1, events - 1)], bias[unit]
            has_before, has_after = _ONE if event else _ZERO, _ONE if event + 1 < events else _ZERO
            pooled, again = pairs[1, unit, event // 2], pairs[0, unit, event // 2 + 1]
            for case in range(len(own)):
                value = has_before * before[case] + own[case] + has_after * after[case] + shift
                pooled[case] = again[case] = pooled[case] if value < pooled[case] else value


@vectorised
def qrnn_pool(
    gates: Features, bias: Features, is_backward: bool, cell: Features, states: Features
) -> None:
    """[3, units, events, cases] candidates, forget and output gates to [units, events, cases]."""
    events = gates.shape[2]
    for unit in range(len(states)):
        one, two, three = bias[0, unit], bias[1, unit], bias[2, unit]
        for case in range(len(cell)):
            cell[case] = 0
        for turn in range(events):
            event = events - 1 - turn if is_backward else turn
            offers, forgets = gates[0, unit, event], gates[1, unit, event]
            shows, state = gates[2, unit, event], states[unit, event]
            for case in range(len(cell)):
                candidate = _tanh(offers[case] + one)
                cell[case] = candidate + _sigmoid(forgets[case] + two) * (cell[case] - candidate)
                state[case] = cell[case] * _sigmoid(shows[case] + three)


@vectorised
def score_keys(keys: Features, bias: Features, query: Features, scores: Features) -> None:
    """[units, n] to [n], which starts as zeros."""
    for unit in range(len(keys)):
        own, shift, weight = keys[unit], bias[unit], query[unit]
        for at in range(len(scores)):
            scores[at] += _tanh(own[at] + shift) * weight


@vectorised
def weigh_events(states: Features, weights: Features, summary: Features) -> None:
    """[units, events, cases] by [events, cases], into [units, cases] zeros."""
    for unit in range(len(states)):
        for event in range(len(weights)):
            own, weight, total = states[unit, event], weights[event], summary[unit]
            for case in range(len(total)):
                total[case] += own[case] * weight[case]


@vectorised
def silu(values: Features) -> None:
    for at in range(len(values)):
        values[at] *= _sigmoid(values[at])


@vectorised
def add_silu(values: Features, added: Features) -> None:
    for at in range(len(values)):
        values[at] += added[at] * _sigmoid(added[at])


@vectorised
def add_softmax(
    logits: Features, bias: Features, weight: float, room: Features, out: Features
) -> None:
    """Over the first axis of [classes, cases]. The logits are overwritten."""
    most, total = room[0], room[1]
    for case in range(len(most)):
        most[case], total[case] = -np.inf, 0
    for row in range(len(logits)):
        own, shift = logits[row], bias[row]
        for case in range(len(most)):
            own[case] += shift
            most[case] = own[case] if own[case] > most[case] else most[case]
    for row in range(len(logits)):
        own = logits[row]
        for case in range(len(most)):
            own[case] = _exp(own[case] - most[case])
            total[case] += own[case]
    for case in range(len(most)):
        total[case] = np.float32(weight) / total[case]
    for row in range(len(logits)):
        own, shares = logits[row], out[row]
        for case in range(len(most)):
            shares[case] += own[case] * total[case]
