"""A semi-Markov estimate of a target's remaining time, for rules that no network was trained on.

The next step and its time come from a forecast. From there, random walks through the lookup table
add up the time for which the clock would run. It is also the baseline beside a trained target.
"""

from functools import cached_property

import numpy as np

from forecase.models.baseline import LOOKUP_LEVELS, Lookup
from forecase.models.distribution import END, Durations, Flags, Floats, Forecast, Integers, TimeLeft
from forecase.models.sla.targets import Phase

DRAWS = 128
MAX_STEPS_AHEAD = 500

_EVENLY = (np.arange(DRAWS) + 0.5) / DRAWS
_GAP_LEVELS = (np.arange(16) + 0.5) / 16
_GAP_OF_DRAW = np.arange(DRAWS) * 7 % len(_GAP_LEVELS)  # so that each step meets gaps of every size
# Shares are compared as whole numbers, so that a row's draws do not depend on its place in a batch.
_SCALE = 2**30


class MarkovEstimate:
    """A target's remaining time by step, from the lookup table's transitions and gaps."""

    def __init__(self, lookup: Lookup, transitions: Integers) -> None:
        """`transitions` is [phases, steps]: the phase that each step leads to, END included."""
        self._lookup, self._transitions = lookup, transitions

    def time_left(self, forecast: Forecast, is_paused: Flags) -> TimeLeft:
        """In plain seconds, given that each case goes on."""
        shares = forecast.next_steps.copy()
        shares[:, END] = 0
        rows = np.arange(len(shares))[:, None]
        draws = is_paused[:, None] * 1, _draw(shares, rows, _EVENLY), np.arange(DRAWS)
        gaps = forecast.gap.quantiles(np.tile(_GAP_LEVELS, (len(shares), 1)))[:, _GAP_OF_DRAW]
        later, stops = (each[draws] for each in self._walks)
        seconds = later + gaps * ~is_paused[:, None]
        order = seconds.argsort(axis=1, kind="stable")
        stopped = np.pad(stops[rows, order], ((0, 0), (1, 0))).cumsum(axis=1) / DRAWS
        knots = np.pad(seconds[rows, order], ((0, 0), (1, 0)))
        return TimeLeft(Durations(knots, np.linspace(0, 1, DRAWS + 1)), stopped)

    @cached_property
    def _walks(self) -> tuple[Floats, Flags]:
        """[running or paused, next step, DRAWS]: the seconds after that step, and if it stops."""
        lookup, table, random = self._lookup, self._transitions, np.random.default_rng(0)
        shape = 2, len(lookup.gaps), DRAWS
        was_paused, step, _ = np.indices(shape).reshape(3, -1)
        phase, seconds = table[Phase.RUNNING + was_paused, step], np.zeros(len(step))
        can_reopen = (table[Phase.STOPPED :] < Phase.STOPPED).any()
        going = np.arange(len(step))
        for _ in range(MAX_STEPS_AHEAD):
            going = going[(step[going] != END) & ((phase[going] < Phase.STOPPED) | can_reopen)]
            if not len(going):
                break
            gaps = Durations(lookup.gaps[step[going]], LOOKUP_LEVELS)
            waited = gaps.quantiles(random.random((len(going), 1)))[:, 0]
            step[going] = _draw(lookup.next_steps, step[going], random.random(len(going)))
            seconds[going] += waited * ((phase[going] == Phase.RUNNING) & (step[going] != END))
            phase[going] = table[phase[going], step[going]]
        return seconds.reshape(shape), (phase != Phase.CANCELLED).reshape(shape)


def _draw(shares: Floats, rows: Integers, levels: Floats) -> Integers:
    """The column in which each level falls, along its row of the shares."""
    totals = (shares + 1e-12).cumsum(axis=1)
    bounds = np.rint(totals / totals[:, -1:] * _SCALE).astype(np.int64)
    bounds += np.arange(len(shares))[:, None] * _SCALE
    found = bounds.ravel().searchsorted(rows * _SCALE + (levels * _SCALE).astype(np.int64), "right")
    return found - rows * shares.shape[1]
