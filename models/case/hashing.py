"""Fixed-width hashes of names, so that a case's state is small and suits every model."""

from collections.abc import Collection, Iterable
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from forecase.compiled import inlined

LIFECYCLE_BITS = 0xFFFF
_ACTIVITY_BITS = np.uint64(2**64 - 1 - LIFECYCLE_BITS)

Steps = NDArray[np.uint64]


@lru_cache(maxsize=8_192)
def step_key(activity: str, lifecycle: str = "") -> int:
    """48 bits of the activity above 16 of the lifecycle, which a model may mask out."""
    key = xxh3_64_intdigest(activity.encode()) & ~LIFECYCLE_BITS
    return key | (xxh32_intdigest(lifecycle.encode()) & LIFECYCLE_BITS) if lifecycle else key


@lru_cache(maxsize=8_192)
def resource_key(resource: str) -> int:
    return xxh32_intdigest(resource.encode())


def text_key(text: str) -> int:
    """A signed number, which is 0 for no text."""
    return xxh3_64_intdigest(text.encode()) - 2**63 if text else 0


def case_key(case_id: str, start: float) -> int:
    """With the start, since unrelated logs number their cases alike."""
    return xxh3_64_intdigest(f"{start // 1} {case_id}".encode()) >> 1


def fingerprint(value: object) -> int:
    """32 bits of a name or of some rules, the same in every process and release."""
    return xxh32_intdigest(msgspec.json.encode(value))


class StepNames:
    """Activities that the user named: "A" for any lifecycle, or "A+complete" for one."""

    def __init__(self, names: Collection[str]) -> None:
        self.keys = {step_key(name) for name in names}
        self.keys |= {step_key(*name.rsplit("+", 1)) for name in names}

    def __bool__(self) -> bool:
        return bool(self.keys)

    def __contains__(self, step: int) -> bool:
        return step in self.keys or step & ~LIFECYCLE_BITS in self.keys


def named_steps(names: Iterable[StepNames]) -> Steps:
    """One key for each kind of step that these tell apart, and last a 0 for all the others."""
    keys = {key for each in names for key in each.keys}
    return np.array([*sorted(keys, key=lambda key: not key & LIFECYCLE_BITS), 0], np.uint64)


@inlined
def kind_of(named: Steps, step: np.uint64) -> int:
    """A step's place among `named_steps`."""
    for at in range(len(named) - 1):
        if named[at] == step or named[at] == step & _ACTIVITY_BITS:
            return at
    return len(named) - 1
