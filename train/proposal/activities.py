"""Proposes the activities that end, reopen and pause a case, from what follows each in the log."""

import re
from collections.abc import Iterator, Mapping

import pandas as pd

from forecase.events.synced import NOTICES
from forecase.logs import EventLog
from forecase.times import DAY, WEEK, describe_duration
from forecase.train.proposal.settings_file import Proposal

MIN_CASES = 3
# Of the cases that have a step, the share that must end with it.
FINAL_SHARE = 0.5
# Of the finished cases, the share that the ends must cover. The others would stay open for ever.
COVERED_SHARE = 0.9
# Of the stays in a step, the share after which only an end comes.
RESOLVING_SHARE = 0.7

_RESOLVES = re.compile(r"(?<!un)(?<!not )(resolv|solved|fixed|\bdone|fulfil|gelöst|résolu)", re.I)
_PAUSES = re.compile(r"wait|pending|^hold|on.?hold|suspend|pause|snooze|wartet|attente", re.I)
_WAITS_FOR_THE_DESK = re.compile(r"support|agent|assign|triage", re.I)


def stays_of(log: EventLog) -> pd.DataFrame:
    """One row for each time that a case enters a step, with the next step and the time until it."""
    table = log.table[~log.table["activity"].isin(NOTICES)]
    step = table["activity"]
    if table["lifecycle"].nunique() > 1:
        step = step.where(table["lifecycle"] == "", step + "+" + table["lifecycle"])
    seconds = (table["timestamp"] - table["timestamp"].min()).dt.total_seconds()
    rows = pd.DataFrame({"case": table["case_id"], "step": step, "time": seconds})
    rows = rows[rows["step"] != rows.groupby("case")["step"].shift()]
    cases = rows.groupby("case")
    return rows.assign(
        next=cases["step"].shift(-1),
        seconds=cases["time"].shift(-1) - rows["time"],
        age=rows["time"] - cases["time"].transform("first"),
    )


def propose_ends(stays: pd.DataFrame, finished: Mapping[str, int], sampled: set[str]) -> Proposal:
    """`finished` counts, by their last step, the `sampled` cases that training takes as over."""
    # In a short log, a long wait looks like an end.
    finished = {step: count for step, count in finished.items() if not _PAUSES.search(step)}
    having = stays[stays["case"].isin(sampled)].groupby("step")["case"].nunique()
    final = {
        step: count
        for step, count in finished.items()
        if count >= max(MIN_CASES, FINAL_SHARE * having.get(step, count))
    }
    evidence = {
        step: f"{step!r} is the last step of {count / having.get(step, count):.0%} of the cases "
        "that have it."
        for step, count in final.items()
    }
    evidence = dict(_resolutions(stays, set(final))) | evidence
    covered = _covered(stays, set(evidence))
    if covered < COVERED_SHARE:
        doubt = f"No clear ends: those found cover {covered:.0%} of the finished cases. Name all "
        doubt += "of them, or none: the model then learns when a case is over."
        return Proposal([*evidence.values(), doubt], "end_activity", list(evidence), False)
    return Proposal(list(evidence.values()), "end_activity", list(evidence))


def _covered(stays: pd.DataFrame, ends: set[str]) -> float:
    """The share of the finished cases that reach an end. The others have long gone quiet."""
    last = stays.drop_duplicates("case", keep="last")
    has_ended = last["case"].isin(stays.loc[stays["step"].isin(ends), "case"])
    silence = stays["time"].max() - last["time"]
    is_quiet = silence > max(2 * last.loc[has_ended, "age"].quantile(0.9), WEEK)
    return float(has_ended.sum() / max((has_ended | is_quiet).sum(), 1))


def _resolutions(stays: pd.DataFrame, final: set[str]) -> Iterator[tuple[str, str]]:
    """Steps after which the closure is a formality: by their name, or as it comes on a timer."""
    for step, own in stays[~stays["step"].isin(final)].dropna().groupby("step"):
        closed = own[own["next"].isin(final)]
        if len(closed) < max(MIN_CASES, RESOLVING_SHARE * len(own)) or not own["age"].any():
            continue
        early, usual, late = closed["seconds"].quantile([0.25, 0.5, 0.75])
        is_timed = usual >= max(DAY, closed["age"].median()) and late <= 1.25 * early
        if is_timed or _RESOLVES.search(str(step)):
            yield (
                str(step),
                f"{step!r} leads straight to {closed['next'].mode()[0]!r} or another end in "
                f"{len(closed) / len(own):.0%} of cases, typically {describe_duration(usual)} "
                "later. That wait is taken as no part of the work. If it is, remove this one.",
            )


def propose_reopenings(stays: pd.DataFrame, ends: list[str]) -> Iterator[Proposal]:
    """Steps that follow an end, after which the case mostly has to end that way again."""
    is_end = stays["step"].isin(ends)
    comes_again = stays.duplicated(["case", "step"], keep="last")
    after = comes_again[is_end & stays["next"].notna() & ~stays["next"].isin(ends)]
    counts = after.groupby(stays["next"]).agg(["size", "sum"]).sort_values("size", ascending=False)
    evidence = {
        str(step): f"{step!r} follows an end {size:,} times, and {again:,} times it ends again."
        for step, size, again in counts.itertuples()
        if 2 * again >= size
    }
    if evidence:
        yield Proposal(list(evidence.values()), "reopen_activity", list(evidence))


def propose_pauses(stays: pd.DataFrame, ends: list[str]) -> Iterator[Proposal]:
    """By their names, since no log shows whether a wait counts."""
    evidence = {
        str(step): f"{step!r} is named like a wait: {own['case'].nunique():,} cases, typically "
        f"for {describe_duration(own['seconds'].median())}."
        for step, own in stays.dropna().groupby("step")
        if _PAUSES.search(str(step)) and not _WAITS_FOR_THE_DESK.search(str(step))
        if step not in ends
    }
    if evidence:
        advice = "Keep those that stop the clock under your agreement."
        yield Proposal([*evidence.values(), advice], "pause_activity", list(evidence))
