"""Proposes the attributes that vary and do not leak, and says why each other column is left out."""

import re
from collections.abc import Iterator, Mapping

import pandas as pd

from forecase.logs import EventLog
from forecase.models.features.attributes import MAX_CATEGORIES
from forecase.train.proposal.settings_file import Proposal

# The least share of the events that have a value, and that differ from the commonest one.
FILLED_SHARE, VARYING_SHARE = 0.5, 0.02
# The least share of the events whose value is among those that a model tells apart.
LEARNED_SHARE = 0.8

_LOOKS_LIKE_A_DATE = r"\d[-/.]\d\d?[-/.]\d"
_AFTER_THE_FACT = re.compile(
    r"clos(ed?|ing|ure)|resol|solved|outcome|result|final|duration|made.?sla|breach|satisf"
    r"|(\b|_)end(ed|date|time|\b|_)",
    re.I,
)
_TEAM = re.compile(r"(team|group|queue|department)(.?name)?$", re.I)
_ASSIGNEE = re.compile(r"assignee(.?name)?|assigned.?to|owner", re.I)
MAX_TEAMS = 200


def propose_attributes(
    log: EventLog, leaks: Mapping[str, str], has_pseudonyms: bool
) -> Iterator[Proposal]:
    """`leaks` has what each attribute that was found out gives away."""
    chosen, left_out = {}, []
    for name, values in log.attributes.items():
        if has_pseudonyms and _ASSIGNEE.fullmatch(str(name)):
            left_out.append(f"Not {name!r}: it would keep people's names beside their pseudonyms.")
        elif reason := _objection(str(name), values, leaks):
            left_out.append(f"Not {name!r}: {reason}.")
        else:
            counts = values[values != ""].value_counts()
            share = counts.iloc[0] / len(values)
            chosen[str(name)] = f"{name!r} has {len(counts):,} values, one in {share:.0%} of rows."
    if left_out:
        yield Proposal(left_out)
    if chosen:
        advice = "No leak shows in these, but a weak one would not. Keep only those whose value on "
        advice += "a row was known at that row's time."
        yield Proposal([*chosen.values(), advice], "attribute", list(chosen))


def propose_desk(log: EventLog, has_pseudonyms: bool) -> Iterator[Proposal]:
    """The columns by which the list, the outlook and the record are split."""
    counts = {str(name): each[each != ""].nunique() for name, each in log.attributes.items()}
    usable = [name for name, n in counts.items() if n > 1 and not _AFTER_THE_FACT.search(name)]
    for name in [e for e in usable if _TEAM.search(e) and counts[e] <= MAX_TEAMS][:1]:
        evidence = f"{name!r} is named like a team. Lists, reports and alerts are split by it."
        yield Proposal([evidence], "label", [name])
    for name in [each for each in usable if _ASSIGNEE.fullmatch(each)][:1]:
        evidence = f"{name!r} is named like the person who has a case. Its values are stored as "
        evidence += "they are, also with no_resources or pseudonyms."
        yield Proposal([evidence], "assignee", name, is_active=not has_pseudonyms)


def _objection(name: str, values: pd.Series, leaks: Mapping[str, str]) -> str | None:
    filled = values[values != ""]
    counts = filled.value_counts()
    if name in leaks:
        return f"it gives away {leaks[name]}"
    if _AFTER_THE_FACT.search(name):
        return "it is named like something that is filled in at the end"
    if len(filled) < FILLED_SHARE * len(values):
        return f"only {len(filled) / len(values):.0%} of the events have it"
    if counts.iloc[0] > (1 - VARYING_SHARE) * len(filled):
        return f"it hardly varies, with one value in {counts.iloc[0] / len(filled):.0%}"
    if filled.head(100).str.contains(_LOOKS_LIKE_A_DATE).all():
        return "it holds dates. If they are the deadlines, name it as deadline_column"
    is_numeric = pd.to_numeric(counts.index, errors="coerce").notna().all()
    is_amount = is_numeric and not re.search(r"(?i:(\b|_)(id|no|nr|number)\b)|I[dD]$", name)
    # A row's number is new in every row, and tells only when the row was written.
    is_amount = is_amount and len(counts) < 0.95 * len(filled)
    is_too_varied = len(counts) > len(values) / 20 or len(counts) > 2 * MAX_CATEGORIES
    is_too_varied |= counts.iloc[:MAX_CATEGORIES].sum() < LEARNED_SHARE * len(filled)
    if is_too_varied and not is_amount:
        return f"its {len(counts):,} values are too many to learn from"
    return None
