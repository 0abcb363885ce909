"""The list of erased cases, which holds a SHA-256 digest in place of each id."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

from forecase.atomic_files import replacing
from forecase.errors import ForecaseError
from forecase.events.event import Event

# In an archive or a registry. Readers of Parquet folders pass over a name that begins so.
LIST_NAME = "_erased.txt"

is_digest = re.compile(r"[0-9a-f]{64}").fullmatch


def case_digest(case_id: str) -> str:
    """Without the spaces around the id, which release 0.1.0 stored as they were sent."""
    return sha256(case_id.strip().encode()).hexdigest()


@dataclass(frozen=True)
class ErasedCases:
    """A set of cases that answers `case_id in erased`, and is false while it is empty."""

    digests: frozenset[str] = frozenset()

    @classmethod
    def of(cls, case_ids: Iterable[str]) -> Self:
        return cls(frozenset(map(case_digest, case_ids)))

    @classmethod
    def load(cls, *folders: Path) -> Self:
        """From the copies that these folders have, if any."""
        digests: list[str] = []
        for path in (each / LIST_NAME for each in folders if (each / LIST_NAME).is_file()):
            digests += path.read_text("utf-8-sig", "replace").split()
            if not all(map(is_digest, digests)):
                raise ForecaseError(
                    f"{path} is damaged. Delete it. The archive job writes an archive's again as "
                    "it starts, and `forecase erase` a registry's."
                )
        return cls(frozenset(digests))

    def save(self, folder: Path) -> None:
        with replacing(folder / LIST_NAME) as draft:
            draft.write_text(self._text(), "ascii")

    def __contains__(self, case_id: str) -> bool:
        return case_digest(case_id) in self.digests

    def __bool__(self) -> bool:
        return bool(self.digests)

    def __or__(self, other: "ErasedCases") -> "ErasedCases":
        return ErasedCases(self.digests | other.digests)

    @property
    def version(self) -> str:
        """The same for the same cases, and empty for none."""
        return sha256(self._text().encode()).hexdigest()[:16] if self else ""

    def among(self, case_ids: Iterable[str]) -> set[str]:
        return set(filter(self.__contains__, set(case_ids))) if self else set()

    def drop_from(self, events: list[Event]) -> list[Event]:
        erased = self.among(each.case_id for each in events)
        return [each for each in events if each.case_id not in erased] if erased else events

    def _text(self) -> str:
        return "".join(f"{each}\n" for each in sorted(self.digests))
