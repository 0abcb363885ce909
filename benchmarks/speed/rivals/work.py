"""The work that every rival does, so that they differ only in how they stream."""

import argparse
import gc
from collections.abc import Sequence
from pathlib import Path

import msgspec

from forecase.events.event import Event
from forecase.memory import tune_for_batches
from forecase.models.case.state import Case
from forecase.models.case.update import CaseUpdater
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.registry import Registry

pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Case).decode
_encode = msgspec.json.Encoder().encode


def unpack(state: bytes | None) -> Case:
    return _unpack(state) if state else Case()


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
        self._updater = CaseUpdater(self._monitor.rules)
        gc.freeze()
        tune_for_batches()

    def take(self, case: Case, event: Event) -> CaseSnapshot:
        self._updater.apply(case, event)
        case.scored_at = case.time
        return self._monitor.last_snapshot(event.case_id, case)

    def answer(self, moments: Sequence[CaseSnapshot]) -> list[bytes]:
        return list(map(_encode, self._monitor.assess(moments).predictions))
