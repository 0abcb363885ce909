"""Finds attributes that give the answer away, because an export filled them in after the fact."""

import numpy as np
import pandas as pd

from forecase.events.event import to_datetime
from forecase.models.distribution import Flags
from forecase.train.dataset.examples import Examples

MIN_CASES = 30
MIN_DATES = 10
# No honest attribute tells this much at a case's first event.
TELLING_CORRELATION = 0.9
TELLING_SHARE = 0.1


def find_leaks(examples: Examples) -> dict[str, str]:
    """For each attribute whose value at a case's first event tells of its end, what it tells."""
    prefixes = examples.prefixes
    rows = np.flatnonzero(prefixes.is_first & examples.censoring.is_over)
    cases = pd.DataFrame(
        {
            "start": prefixes.time[rows],
            "duration": prefixes.run_ends[rows] - prefixes.time[rows],
            "events": prefixes.to_last[rows],
            "all_events": prefixes.to_final[rows],
            "last_step": prefixes.step[prefixes.last_rows[rows]],
        }
    )
    firsts = np.flatnonzero(prefixes.is_first)
    is_over, leaks = examples.censoring.is_over[firsts], {}
    for code in examples.encoder.encoding.attributes:
        values = pd.Series([each or None for each in prefixes.states[firsts].attribute(code.name)])
        known = cases.assign(value=values[is_over].to_numpy()).dropna()
        if len(known) < MIN_CASES:
            continue
        if told := _what_it_tells(known, prefixes.time.max()):
            leaks[code.name] = told
        elif _comes_with_the_end(values.notna().to_numpy(), is_over):
            leaks[code.name] = "whether the case has ended"
    return leaks


def leak_warning(attribute: str, told: str) -> str:
    return (
        f"--attribute {attribute!r} gives away {told}, already at a case's first event. If it is "
        "filled in after the fact, live predictions will be far worse than these scores: train "
        "without it."
    )


def _comes_with_the_end(is_filled: Flags, is_over: Flags) -> bool:
    """Finished cases have it from their first event on, and open ones lack it."""
    return (~is_over).sum() >= MIN_CASES and bool(
        is_filled[~is_over].mean() < TELLING_SHARE and is_filled[is_over].mean() > 1 - TELLING_SHARE
    )


def _what_it_tells(cases: pd.DataFrame, log_ends: float) -> str | None:
    numbers = pd.to_numeric(cases["value"], errors="coerce")
    texts = cases["value"].where(numbers.isna())
    # One date such as 29/2/2016 settles the order for all.
    first_parts = pd.to_numeric(texts.astype("string").str.extract(r"^(\d\d?)[-/.]")[0])
    dates = pd.to_datetime(
        texts, errors="coerce", format="mixed", utc=True, dayfirst=bool(first_parts.gt(12).any())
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
    if _goes_with(numbers, cases["events"]) or _goes_with(numbers, cases["all_events"]):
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
