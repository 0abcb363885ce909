"""Censoring: which cases of a log are finished, and which have only lasted at least this long."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from forecase.config.settings import Rules
from forecase.models.baseline import RARELY_ENDS
from forecase.models.distribution import Flags, Floats, Integers
from forecase.times import LEAP, WEEK
from forecase.train.dataset.prefixes import Prefixes, Runs
from forecase.train.dataset.survival import Survival

SILENCES_NEEDED = 5
MAX_STRAYS = 10


@dataclass(frozen=True)
class Censoring:
    """For each prefix, the chance that its run is over, when observed until `horizon`."""

    chance_over: Floats
    horizon: float
    ends_are_named: bool

    @property
    def is_over(self) -> Flags:
        """The likelier answer, for where a chance will not do."""
        return self.chance_over >= 0.5

    def of_rows(self, rows: Flags | slice) -> "Censoring":
        return replace(self, chance_over=self.chance_over[rows])


def end_of_log(times: Floats) -> float:
    """The last time in a log, not counting a few stray ones far in the future."""
    latest = np.sort(times)[-max(2, len(times) // 100) :]
    gaps = np.diff(latest)
    # A log may thin out towards its end, so a shorter leap must dwarf the gaps before it.
    before = np.maximum.accumulate(np.append(0, gaps))[:-1]
    is_among_the_last = np.arange(len(gaps)) >= max(len(gaps) - MAX_STRAYS, len(gaps) // 2, 1)
    is_stray = (gaps > LEAP) | (is_among_the_last & (gaps > np.maximum(4 * WEEK, 10 * before)))
    return float(latest[is_stray.argmax() if is_stray.any() else -1])


def infer_censoring(runs: Runs, steps: Integers, rules: Rules, horizon: float) -> Censoring:
    """An infinite horizon declares every case finished, but those whose end is unknown."""
    named = bool(rules.end_activity) or _are_flagged(runs, steps, horizon)
    if horizon == np.inf:
        is_over = runs.ended[runs.last_rows] | np.isinf(runs.gone_after)
        return Censoring(is_over.astype(float), horizon, named)
    over = runs.ended.astype(float)
    if not named:
        over = np.maximum(over, _infer_ends(runs, steps, horizon))
    return Censoring(over[runs.last_rows], horizon, named)


def _are_flagged(runs: Runs, steps: Integers, horizon: float) -> bool:
    """Whether `end: true` is how cases end here, and not the whim of a few events."""
    flagged = int(runs.ended.sum())
    return bool(flagged) and 4 * flagged >= int(unnamed_ends(runs, steps, horizon).sum())


def unnamed_ends(runs: Runs, steps: Integers, horizon: float) -> Flags:
    """The rows after which a case is over by its long silence, though nothing said so."""
    over = _infer_ends(runs, steps, horizon) >= 0.5 if horizon < np.inf else runs.is_last
    return over & runs.is_last & ~runs.ended


def _infer_ends(runs: Runs, steps: Integers, horizon: float) -> Floats:
    """The gaps after a step level off at the share of cases that it ends. Compare each silence."""
    gaps, over = runs.gaps(horizon), np.zeros(len(runs))
    for step in np.unique(steps[runs.is_last]):
        rows = np.flatnonzero(steps == step)
        survival = Survival(gaps[rows], ~runs.is_last[rows])
        if (ends := _share_that_ends(survival, gaps[rows], runs.is_last[rows])) >= RARELY_ENDS:
            over[rows] = ends / np.maximum(survival.beyond(gaps[rows]), ends)
    return over


def _share_that_ends(survival: Survival, gaps: Floats, is_silence: Flags) -> float:
    """Read off where a few silences are left: beyond that, one late return would undo them all."""
    reach = np.sort(gaps[is_silence])[-SILENCES_NEEDED:][:1]
    # A curve also stops above zero where the log is merely too short for the step's long waits.
    has_levelled_off = is_silence.mean() > 0.9 or (
        is_silence.sum() >= SILENCES_NEEDED and reach[0] >= 2 * np.quantile(gaps[~is_silence], 0.9)
    )
    return float(survival.beyond(reach)[0]) if has_levelled_off else 0.0


def count_ends(prefixes: Prefixes, censoring: Censoring) -> dict[str, int]:
    """How many of the finished cases ended with each step, the commonest first."""
    steps, places = prefixes.states.steps()
    has_lifecycles = len({lifecycle for _, lifecycle in steps}) > 1
    names = ["+".join(each) if has_lifecycles and each[1] else each[0] for each in steps]
    last = places[(prefixes.to_final == 0) & censoring.is_over].tolist()
    return dict(Counter(names[each] for each in last).most_common())


def count_cases(prefixes: Prefixes, censoring: Censoring) -> dict[str, int]:
    """How many cases were taken as finished and as open, by the reason."""
    is_over = censoring.is_over

    def reason(row: int) -> str:
        if prefixes.ended[row]:
            return "finished: reached a named end"
        if prefixes.gone_after[row] < np.inf and not is_over[row]:
            return "open until gone from an export of open cases"
        if censoring.horizon == np.inf:
            return "finished: declared with --all-finished"
        if censoring.ends_are_named:
            return "open: reached no named end"
        if is_over[row]:
            return "finished: quiet after a step that ends cases"
        if censoring.chance_over[row] > 0:
            return "open: not yet quiet for long enough"
        return "open: last step almost never ends a case"

    final_rows = np.flatnonzero(np.diff(prefixes.case, append=-1))
    return dict(sorted(Counter(map(reason, final_rows.tolist())).items()))
