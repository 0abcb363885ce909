"""Proposed settings, and their text as a commented `forecase.toml`."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

WIDTH = 100


class Proposal(NamedTuple):
    """A key with its value, under the evidence for it. With no key, it is only a remark."""

    evidence: Sequence[str]
    key: str = ""
    value: Any = None
    is_active: bool = True  # or else it is written as a comment, for the user to complete


def to_toml(sections: Iterable[Iterable[Proposal]]) -> str:
    return "\n\n".join(filter(None, ("\n".join(map(_lines, each)) for each in sections))) + "\n"


def _lines(proposal: Proposal) -> str:
    lines = [
        f"# {line}"
        for text in proposal.evidence
        for line in textwrap.wrap(_escaped(text), WIDTH - 2, subsequent_indent="  ")
    ]
    if proposal.key:
        lines.append("# " * (not proposal.is_active) + f"{proposal.key} = {_value(proposal.value)}")
    return "\n".join(lines)


def _value(value: object) -> str:
    """
    >>> print(_value({"1 - High": ["a\\n", True]}))
    { "1 - High" = ["a\\n", true] }
    """
    if isinstance(value, Mapping):
        pairs = (f"{_value(key)} = {_value(each)}" for key, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return _escaped(json.dumps(value, ensure_ascii=False))


def _escaped(text: str) -> str:
    """TOML allows no control character, even in a comment."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text)
