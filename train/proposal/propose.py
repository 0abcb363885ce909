"""From a log to the text of its `forecase.toml`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forecase.config.settings import LogOptions, Rules, settings_of
from forecase.events.synced import without_notices
from forecase.logs import EventLog, read_log
from forecase.logs.columns import OPTION_OF_FIELD
from forecase.logs.reading import read_columns
from forecase.models.card import Recipe
from forecase.times import describe_duration
from forecase.train.dataset.censoring import count_ends
from forecase.train.dataset.leakage import find_leaks
from forecase.train.dataset.prepare import prepare
from forecase.train.proposal.activities import (
    propose_ends,
    propose_pauses,
    propose_reopenings,
    stays_of,
)
from forecase.train.proposal.attributes import propose_attributes, propose_desk
from forecase.train.proposal.columns import propose_columns
from forecase.train.proposal.settings_file import Proposal, to_toml

# Ends and leaks are found as training finds them, on so many cases from all over the log.
SAMPLED_CASES = 3_000
MAX_PRIORITIES = 8


def propose_settings(path: Path, reading: LogOptions) -> str:
    guessed = {} if path.is_dir() else propose_columns(*read_columns(path, reading))
    columns: dict[str, Any] = {option: each.value for option, each in guessed.items()}
    log = read_log(path, replace(reading, **columns), attributes=None, only_readable=True)
    stays, cases = stays_of(log), log.table["case_id"].unique()
    sampled = set(cases[:: -(-len(cases) // SAMPLED_CASES)])
    rows = log.table["case_id"].isin(sampled)
    sample = replace(log, table=log.table[rows], attributes=log.attributes[rows])
    events, random = without_notices(list(sample.events())), np.random.default_rng(0)

    unruled = prepare(events, Recipe(), random).examples
    ending = propose_ends(stays, count_ends(unruled.prefixes, unruled.censoring), sampled)
    ends: list[str] = ending.value if ending.is_active else []
    reopening = list(propose_reopenings(stays, ends))
    reopens = tuple(step for each in reopening for step in each.value)
    rules = Rules(end_activity=tuple(ends), reopen_activity=reopens)
    recipe = Recipe(rules, tuple(log.attributes.columns))
    leaks = find_leaks(prepare(events, recipe, random).examples)

    summary, has_pseudonyms = log.summary(), reading.pseudonym_key is not None
    heading = (
        f"Proposed by `forecase init` from {path.name}: {summary['cases']:,} cases and "
        f"{summary['events']:,} events, from {summary['first'][:10]} to {summary['last'][:10]}. "
        "Check each setting against its evidence."
    )
    return to_toml(
        [
            [Proposal([heading])],
            [] if path.is_dir() else _reading(log, reading, guessed),
            [ending],
            reopening,
            propose_pauses(stays, ends),
            propose_attributes(log, leaks, has_pseudonyms),
            propose_desk(log, has_pseudonyms),
            _times_allowed(log, stays, ends),
        ]
    )


def _reading(log: EventLog, given: LogOptions, guessed: dict[str, Proposal]) -> Iterator[Proposal]:
    """The columns that were taken, and the other options that the log was read with."""
    yield Proposal(["The columns."])
    columns = {OPTION_OF_FIELD[field]: name for field, name in log.columns.items()}
    for each in settings_of(LogOptions):
        value = getattr(given, each.name)
        if each.metadata.get("secret"):
            continue
        if value != each.default:
            yield Proposal([], each.name, value)
        elif each.name in columns and not given.field:
            yield guessed.get(each.name) or Proposal([], each.name, columns[each.name])
    if given.timezone == LogOptions.timezone:
        evidence = ["Times that name no zone are read as UTC, unless you set this."]
        yield Proposal(evidence, "timezone", "Europe/Berlin", is_active=False)


def _times_allowed(log: EventLog, stays: pd.DataFrame, ends: list[str]) -> Iterator[Proposal]:
    """Only as comments: what was promised is in no log."""
    cases = (stays[stays["step"].isin(ends)] if ends else stays).groupby("case")["age"]
    took = cases.first() if ends else cases.last()

    def usual(seconds: pd.Series) -> str:
        half, most = map(describe_duration, seconds.quantile([0.5, 0.9]))
        return f"half took up to {half}, and 9 in 10 up to {most}"

    lines = ["The times allowed are yours to fill in. No alert is raised without a deadline."]
    yield Proposal([*lines, f"Of the finished cases, {usual(took)}."], "deadline", "5d", False)
    for name in log.attributes.columns:
        values = log.attributes[name].groupby(log.table["case_id"]).last()
        if re.search("priorit|severity", name, re.I) and 1 < values.nunique() <= MAX_PRIORITIES:
            groups = {value: own for value, own in took.groupby(values) if value}
            lines = [f"Of {value!r}, {usual(own)}." for value, own in groups.items()]
            yield Proposal(lines, "sla_by", name, False)
            yield Proposal([], "sla", dict.fromkeys(groups, "5d"), False)
            break
    yield Proposal([], "working_hours", ["Mon-Fri 09:00-17:00"], False)
