"""The steps that a model knows, and their places in its inputs and outputs."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from forecase.models.case.hashing import LIFECYCLE_BITS, step_key
from forecase.models.distribution import PADDING, UNSEEN, Integers

FIRST_KNOWN = 2


class KeyIndex:
    """Finds the places of hashed names, an array at a time."""

    def __init__(self, keys: Sequence[int]) -> None:
        listed = np.array([0, *keys], dtype=np.uint64)
        places = np.array([PADDING, *range(FIRST_KNOWN, FIRST_KNOWN + len(keys))])
        order = listed.argsort(kind="stable")
        self._keys, self._places = listed[order], places[order]
        self.size = FIRST_KNOWN + len(keys)

    def __call__(self, keys: NDArray[np.uint64]) -> Integers:
        found = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[found] == keys, self._places[found], UNSEEN)


class Vocabulary:
    """Steps are activities, joined with their lifecycle where the training log had several."""

    def __init__(self, steps: Sequence[tuple[str, str]], uses_lifecycle: bool) -> None:
        self._uses_lifecycle = uses_lifecycle
        self._mask = (2**64 - 1) & ~(0 if uses_lifecycle else LIFECYCLE_BITS)
        self.keys = [0, 0, *(step_key(*step) for step in steps)]
        self.names = [None, None, *(self.name(*step) for step in steps)]
        self._index = KeyIndex(self.keys[FIRST_KNOWN:])
        self._places = {key: place for place, key in enumerate(self.keys) if place >= FIRST_KNOWN}
        self.size = self._index.size

    def name(self, activity: str, lifecycle: str) -> str:
        return f"{activity}+{lifecycle}" if lifecycle and self._uses_lifecycle else activity

    def keys_as_named(self, names: Iterable[str]) -> list[int]:
        """Each step's key, with the lifecycle that the user gave it where the model reads none."""
        named = {self.place(key): key for key in (step_key(*each.rsplit("+", 1)) for each in names)}
        return [
            named.get(at, key) if at >= FIRST_KNOWN else key for at, key in enumerate(self.keys)
        ]

    def place(self, key: int) -> int:
        return self._places.get(key & self._mask, UNSEEN)

    def places(self, keys: NDArray[np.uint64]) -> Integers:
        return self._index(keys & np.uint64(self._mask))
