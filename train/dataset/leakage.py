"""Finds attributes that give the answer away, because an export filled them in after the fact."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecase.events.event import to_datetime
from forecase.train.dataset.examples import Examples

MIN_CASES = 30
MIN_DATES = 10
# No honest attribute tells this much at a case's first event.
TELLING_CORRELATION = 0.9
TELLING_SHARE = 0.1


def find_leaks(examples: Examples) -> Iterator[str]:
    """A warning for each attribute whose value at a case's first event tells how the case ends."""
    prefixes = examples.prefixes
    rows = np.flatnonzero(prefixes.is_first & examples.censoring.is_over)
    cases = pd.DataFrame(
        {
            "start": prefixes.time[rows],
            "duration": prefixes.run_ends[rows] - prefixes.time[rows],
            "events": prefixes.to_last[rows],
            "last_step": prefixes.step[prefixes.last_rows[rows]],
        }
    )
    for code in examples.encoder.encoding.attributes:
        values = [(state.attributes or {}).get(code.name) for state in prefixes.states[rows]]
        known = cases.assign(value=values).dropna()
        if len(known) >= MIN_CASES and (told := _what_it_tells(known, prefixes.time.max())):
            yield (
                f"--attribute {code.name!r} gives away {told}, already at a case's first event. "
                "If it is filled in after the fact, live predictions will be far worse than these "
                "scores: train without it."
            )


def _what_it_tells(cases: pd.DataFrame, log_ends: float) -> str | None:
    numbers = pd.to_numeric(cases["value"], errors="coerce")
    dates = pd.to_datetime(
        cases["value"].where(numbers.isna()), errors="coerce", format="mixed", utc=True
    )
    seconds = (dates - to_datetime(0)).dt.total_seconds().fillna(numbers)
    ranks, everyone = cases["duration"].rank(pct=True), pd.Series(0, cases.index)
    ahead = seconds - cases["start"]
    if _goes_with(ahead, ranks):
        return "when the case ends"
    if _stops_with_the_log(ahead.dropna(), log_ends - cases["start"][ahead.notna()]):
        return "a date from the case's future"
    if any(_goes_with(each, ranks) for each in (numbers, -numbers, _others(ranks, cases["value"]))):
        return "how long the case takes"
    if _goes_with(numbers, cases["events"]):
        return "how many events the case has"
    endings = pd.get_dummies(cases["last_step"], dtype=float)
    misses, blind_misses = (
        endings.apply(_others, groups=groups).idxmax(axis=1).ne(cases["last_step"]).sum()
        for groups in (cases["value"], everyone)
    )
    if blind_misses >= MIN_CASES and misses < TELLING_SHARE * blind_misses:
        return "the step that ends the case"
    return None


def _goes_with(values: pd.Series, outcomes: pd.Series) -> bool:
    ranks = pd.concat([values, outcomes], axis=1).dropna().rank()
    return bool(ranks.corr(min_periods=MIN_CASES).iloc[0, 1] > TELLING_CORRELATION)


def _stops_with_the_log(ahead: pd.Series, room: pd.Series) -> bool:
    """Planned dates run on past the log's end for its last cases. Recorded ones cannot."""
    expected = (1 - np.searchsorted(np.sort(ahead), room, side="right") / max(len(ahead), 1)).sum()
    return bool(expected >= MIN_DATES and (ahead > room).sum() < TELLING_SHARE * expected)


def _others(outcomes: pd.Series, groups: pd.Series) -> pd.Series:
    """The mean of the other cases in each case's group, so that a unique value tells nothing."""
    grouped = outcomes.groupby(groups)
    others = grouped.transform("size") - 1
    return ((grouped.transform("sum") - outcomes) / others).where(others > 0, outcomes.mean())
