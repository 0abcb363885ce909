"""Fixed-width hashes of names, so that a case's state is small and suits every model."""

from collections.abc import Collection
from functools import lru_cache

import msgspec
from xxhash import xxh3_64_intdigest, xxh32_intdigest

LIFECYCLE_BITS = 0xFFFF


@lru_cache(maxsize=8_192)
def step_key(activity: str, lifecycle: str = "") -> int:
    """48 bits of the activity above 16 of the lifecycle, which a model may mask out."""
    key = xxh3_64_intdigest(activity.encode()) & ~LIFECYCLE_BITS
    return key | (xxh32_intdigest(lifecycle.encode()) & LIFECYCLE_BITS) if lifecycle else key


@lru_cache(maxsize=8_192)
def resource_key(resource: str) -> int:
    return xxh32_intdigest(resource.encode())


def case_key(case_id: str, start: float) -> int:
    """With the start, since unrelated logs number their cases alike."""
    return xxh3_64_intdigest(f"{start // 1} {case_id}".encode()) >> 1


def fingerprint(value: object) -> int:
    """32 bits of a name or of some rules, the same in every process and release."""
    return xxh32_intdigest(msgspec.json.encode(value))


class StepNames:
    """Activities that the user named: "A" for any lifecycle, or "A+complete" for one."""

    def __init__(self, names: Collection[str]) -> None:
        self._keys = {step_key(name) for name in names}
        self._keys |= {step_key(*name.rsplit("+", 1)) for name in names}

    def __bool__(self) -> bool:
        return bool(self._keys)

    def __contains__(self, step: int) -> bool:
        return step in self._keys or step & ~LIFECYCLE_BITS in self._keys
