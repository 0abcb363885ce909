"""The steps that a model knows, and their places in its inputs and outputs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from forecase.compiled import compiled, inlined
from forecase.models.case.hashing import LIFECYCLE_BITS, step_key
from forecase.models.distribution import PADDING, UNSEEN, Integers

FIRST_KNOWN = 2
_SLOT_SHIFT = np.uint64(16)  # past the bits that may be masked out


class KeyIndex(NamedTuple):
    """A hash table of the places of hashed names, with open addressing."""

    keys: NDArray[np.uint64]
    places: Integers
    mask: np.uint64  # the bits of a key that count

    @classmethod
    def of(cls, keys: Sequence[int], ignored_bits: int = 0) -> Self:
        size = 2 ** (4 * len(keys)).bit_length()
        index = cls(np.zeros(size, np.uint64), np.full(size, UNSEEN), ~np.uint64(ignored_bits))
        for place, key in enumerate(map(np.uint64, keys), FIRST_KNOWN):
            slot = _slot(index, key)
            index.keys[slot], index.places[slot] = key, place
        return index


@inlined
def place_of(index: KeyIndex, key: np.uint64) -> int:
    return index.places[_slot(index, key & index.mask)] if key else PADDING


@inlined
def _slot(index: KeyIndex, key: np.uint64) -> int:
    slot = np.int64(key >> _SLOT_SHIFT) & len(index.keys) - 1
    while index.keys[slot] != key and index.keys[slot]:
        slot = slot + 1 & len(index.keys) - 1
    return int(slot)


@compiled
def _place_all(index: KeyIndex, keys: NDArray[np.uint64], places: Integers) -> None:
    for at, key in enumerate(keys):
        places[at] = place_of(index, key)


class Vocabulary:
    """Steps are activities, joined with their lifecycle where the training log had several."""

    def __init__(self, steps: Sequence[tuple[str, str]], uses_lifecycle: bool) -> None:
        self._uses_lifecycle = uses_lifecycle
        self.keys = [0, 0, *(step_key(*step) for step in steps)]
        self.names = [None, None, *(self.name(*step) for step in steps)]
        self.index = KeyIndex.of(self.keys[FIRST_KNOWN:], 0 if uses_lifecycle else LIFECYCLE_BITS)
        self.size = len(self.keys)

    def name(self, activity: str, lifecycle: str) -> str:
        return f"{activity}+{lifecycle}" if lifecycle and self._uses_lifecycle else activity

    def keys_as_named(self, names: Iterable[str]) -> list[int]:
        """Each step's key, with the lifecycle that the user gave it where the model reads none."""
        named = {self.place(key): key for key in (step_key(*each.rsplit("+", 1)) for each in names)}
        return [
            named.get(at, key) if at >= FIRST_KNOWN else key for at, key in enumerate(self.keys)
        ]

    def place(self, key: int) -> int:
        return int(place_of(self.index, np.uint64(key))) if key else UNSEEN

    def places(self, keys: NDArray[np.uint64]) -> Integers:
        places = np.empty(keys.shape, np.int64)
        _place_all(self.index, keys.flatten(), places.reshape(-1))
        return places
