"""Finds activities that differ only in letter case or Unicode form, and so count as several."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

LISTED_GROUPS = 3


def describe_lookalikes(activities: Iterable[str]) -> str:
    """A warning, or "" if each activity has one spelling.

    >>> describe_lookalikes(["Close", "Open", "CLOSE"]).partition(" differ")[0]
    "'CLOSE' and 'Close'"
    """
    groups = defaultdict(set)
    for name in activities:
        folded = unicodedata.normalize("NFKC", name).casefold()
        groups["".join(filter(str.isprintable, folded))].add(name)
    alike = [sorted(names) for names in groups.values() if len(names) > 1]
    if not alike:
        return ""
    listed = "; ".join(" and ".join(map(ascii, names[:4])) for names in alike[:LISTED_GROUPS])
    more = f" (and {len(alike) - LISTED_GROUPS} more)" * (len(alike) > LISTED_GROUPS)
    return (
        f"{listed}{more} differ only in letter case, Unicode form or invisible characters, and "
        "count as different activities. If they are one, spell them alike at the source."
    )
