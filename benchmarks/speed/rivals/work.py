"""The work that every rival does, so that they differ only in how they stream.

Their state comes one event at a time, for which forecase's own update would be slow. So they have
a lean one: the prefix alone, for events in order, with no SLA clock, timer or check for repeats.
"""

import argparse
import gc
import math
import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from forecase.events.event import Event
from forecase.memory import tune_for_batches
from forecase.models.case.hashing import resource_key, step_key
from forecase.models.case.layout import HEAD, MAX_TOTALS, RECENT_EVENTS, STANDING
from forecase.models.case.table import CaseTable, Texts
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.snapshot import last_snapshots
from forecase.models.registry import Registry
from forecase.models.sla.clock import NEW_CLOCK
from forecase.models.sla.targets import Phase

# A case's id, and its state after one event in the layout that the models read.
Moment = tuple[str, bytes]

_RECENT, _TOTAL = struct.Struct("<dQI?"), struct.Struct("<QHd")
_HEAD = struct.Struct("<4b8xidQdQqq8x16xd16x2x4x4x2x8xd12x")
assert _HEAD.size == HEAD.itemsize
_RUNNING = NEW_CLOCK.copy()
_RUNNING["phase"] = Phase.RUNNING
_CLOCK = _RUNNING.tobytes() + bytes(STANDING.itemsize)
_texts = Texts()


class Prefix(msgspec.Struct, array_like=True, gc=False):
    position: int
    start: float
    first_step: int
    recent: bytes
    totals: bytes


_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Prefix).decode


@cache
def _keys(activity: str, lifecycle: str) -> tuple[int, int, int, bytes]:
    step = step_key(activity, lifecycle)
    return step, _texts.add(activity), _texts.add(lifecycle), step.to_bytes(8, "little")


def take(state: bytes | None, event: Event) -> tuple[bytes, Moment]:
    """The new state, and what to predict from."""
    time, (step, activity, lifecycle, key) = event.time, _keys(event.activity, event.lifecycle)
    case = _unpack(state) if state else Prefix(0, time, step, b"", b"")
    case.position += 1
    recent = case.recent + _RECENT.pack(time, step, resource_key(event.resource), False)
    case.recent = recent = recent[-RECENT_EVENTS * _RECENT.size :]
    if (at := (totals := case.totals).find(key)) >= 0:
        total = _TOTAL.pack(step, _TOTAL.unpack_from(totals, at)[1] + 1, time)
        case.totals = totals = totals[:at] + total + totals[at + _TOTAL.size :]
    elif len(totals) < MAX_TOTALS * _TOTAL.size:
        case.totals = totals = totals + _TOTAL.pack(step, 1, time)
    head = _HEAD.pack(
        *(1, 1, len(recent) // _RECENT.size, len(totals) // _TOTAL.size),
        *(case.position, case.start, case.first_step, time, step, activity, lifecycle),
        *(math.nan, time),
    )
    return _pack(case), (event.case_id, head + _CLOCK + recent + totals)


class Work:
    def __init__(self) -> None:
        parser = argparse.ArgumentParser()
        for flag in ("kafka", "redis", "topic", "process", "registry"):
            parser.add_argument(f"--{flag}", required=True)
        parser.add_argument("variant", nargs="?")
        self.flags = flags = parser.parse_args()
        self.output = f"{flags.process}.predictions"
        self.model = Registry(Path(flags.registry)).load()
        self._monitor = Monitor(self.model)
        self.answer([take(None, Event("warm-up", "warm-up", 0.0))[1]])
        gc.freeze()
        tune_for_batches()

    def table(self, moments: Sequence[Moment]) -> CaseTable:
        records = [record for _, record in moments]
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        packed = np.frombuffer(bytearray().join(records), np.uint8)
        return CaseTable(packed, sizes.cumsum() - sizes, _texts)

    def answer(self, moments: Sequence[Moment]) -> list[bytes]:
        case_ids, vocabulary = [each for each, _ in moments], self.model.encoder.vocabulary
        snapshots = last_snapshots(case_ids, self.table(moments), vocabulary)
        return self._monitor.assess(snapshots).messages
