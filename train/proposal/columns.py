"""Proposes the columns of a log that does not call them by their usual names."""

import re
from collections.abc import Iterator

import pandas as pd

from forecase.config.settings import LogOptions
from forecase.events.mapping import REQUIRED_FIELDS
from forecase.logs.cells import table_texts
from forecase.logs.columns import OPTION_OF_FIELD, match_columns
from forecase.logs.source_table import SourceTable
from forecase.train.proposal.settings_file import Proposal

MAX_ACTIVITIES = 200
MIN_CASES = 5
# Words in ticket systems' column names. They decide among the columns whose values fit.
_HINTS = {
    "case_id": r"case|ticket|issue|incident|request|order|number|key|(\b|_)(id|no|nr)\b",
    "activity": r"activity|status|state|step|stage|action|event|transition|value",
    "timestamp": r"updat|chang|modif|start",
    "resource": r"agent|author|actor|user|(updated|changed|modified).?by",
}
_LOOKS_LIKE_A_TIME = r"\d\d?[-/.:]\d\d?[-/.:]\d|\d\d?:\d\d|^1\d{9}(?:\d{3})*$"


def propose_columns(source: SourceTable, options: LogOptions) -> dict[str, Proposal]:
    """By option, for the fields that have no column yet. One that no column fits is left out."""
    taken, found = match_columns(source.names, options), {}
    if all(field in taken for field in REQUIRED_FIELDS):
        return {}
    table = pd.DataFrame({k: v.to_pandas() for k, v in table_texts(source, source.names).items()})
    names = list(table.columns)
    filled = [name for name in names if table[name].ne("").all()]
    times = [n for n in filled if table[n].head(100).str.contains(_LOOKS_LIKE_A_TIME).all()]
    for field in ("case_id", "timestamp", "activity", "resource"):
        option = OPTION_OF_FIELD[field]
        if field in taken or getattr(options, option) is not None:
            continue
        if field != "case_id" and taken.get("case_id") not in names:
            break
        pool = times if field == "timestamp" else names if field == "resource" else filled
        free = [n for n in pool if n not in taken.values() and (pool is times or n not in times)]
        cases = table[taken["case_id"]] if field != "case_id" else None
        if fitting := sorted(_fitting(field, table[free], cases), reverse=True):
            (*_, evidence, taken[field]), *others = fitting
            rivals = ", ".join(repr(each[-1]) for each in others[:3])
            lines = [f"A guess: {evidence}." + f" Others that fit: {rivals}." * bool(rivals)]
            found[option] = Proposal(lines, option, taken[field])
    return found


def _fitting(
    field: str, table: pd.DataFrame, cases: pd.Series | None
) -> Iterator[tuple[bool, float, str, str]]:
    """For each column that could be the field: two ranks, the evidence and its name."""
    for name, values in table.items():
        distinct, has_hint = values.nunique(), bool(re.search(_HINTS[field], str(name), re.I))
        if cases is None:
            if MIN_CASES <= distinct <= 0.8 * len(values):
                rows = f"{distinct:,} values, with {len(values) / distinct:.1f} rows each"
                yield has_hint, distinct, rows, str(name)
            continue
        before = values.groupby(cases).shift()
        changes = float((values != before)[before.notna()].mean())
        fits = {
            "timestamp": changes > 0.2,
            "activity": changes > 0.2 and distinct <= min(MAX_ACTIVITIES, len(values) / 3),
            "resource": has_hint and distinct > 1,
        }
        if fits[field]:
            evidence = f"{distinct:,} values, and {changes:.0%} of a case's rows bring a new one"
            yield has_hint, changes, evidence, str(name)
