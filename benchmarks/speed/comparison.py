"""The worker, its rivals and the floor on one backlog, several times in turn."""

import os
import subprocess
import sys
import sysconfig
import venv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import msgspec

from benchmarks.speed.stage import DEADLINE, Run, Stage, worker
from benchmarks.speed.throughput import Pace, measure_pace, spread
from forecase.config.settings import Rules
from forecase.events.messages import Prediction
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry
from forecase.stream.kafka.reader import read_to_end

BACKLOG = 600_000
SECONDS = 6
RIVALS_HOME = Path("build/rivals")
QUIX = "quixstreams==3.28.1"

# For each: its deadline. With none, the worker publishes just what the rivals do.
OURS = {"forecase": None, "forecase, with alerts": DEADLINE}
# For each: its program in `rivals`, and whether it publishes real predictions.
RIVALS = {
    "textbook Faust": ("faust_agents textbook", True),
    "textbook Faust, no model": ("faust_agents no-model", False),
    "Faust's take(), batched": ("faust_agents take", True),
    "Quix Streams, batched": ("quix", True),
    "the floor": ("floor", False),
}


def compare(stage: Stage, rounds: int) -> Iterator[list[str]]:
    python, topic = _rivals_python(), stage.topic_of(stage.events(BACKLOG))
    paces: defaultdict[str, list[Pace]] = defaultdict(list)
    for _ in range(rounds):
        for name in [*OURS, *RIVALS]:
            rival, predicts = RIVALS.get(name, ("", True))
            program = [python, "-m", *f"benchmarks.speed.rivals.{rival}".split()]
            program = program if rival else worker(deadline=OURS[name])
            with stage.run(topic) as run:
                run.start(*program, core=max(os.sched_getaffinity(0)))
                paces[name].append(measure_pace(run, BACKLOG, SECONDS))
                if predicts:
                    _check_output(run, name)
            print(f"{name}: {paces[name][-1].a_second:,.0f} events a second", file=sys.stderr)

    cpu = {name: median(each.cpu_microseconds for each in own) for name, own in paces.items()}
    against = [f"CPU against {name}" for name in OURS]
    yield ["on one core", "events a second", "CPU µs an event", "Redis µs", *against]
    for name, own in paces.items():
        ratios = [f"{cpu[name] / cpu[ours]:.2f}" for ours in OURS]
        yield [name, *map(spread, zip(*own, strict=True)), *ratios]


def _check_output(run: Run, name: str) -> None:
    """The first predictions must be those that `predict` gives."""
    records = next(read_to_end(run.topics, "predictions", batch=200))
    sample = [msgspec.json.decode(each.value or b"", type=Prediction) for each in records]
    case_ids = {each.case_id for each in sample}
    events = [event for event in run.stage.events(BACKLOG) if event.case_id in case_ids]
    monitor = Monitor(Registry(run.stage.registry).load(), Rules(deadline=OURS.get(name)))
    expected = {each.id: each for each in monitor.advance(events, {}).predictions}
    if any(expected[each.id] != each for each in sample if each.trigger == "event"):
        raise RuntimeError(f"The predictions of {name} differ from those of `predict`.")


def _rivals_python() -> str:
    """An environment of their own, which also sees this one's torch and forecase."""
    python = RIVALS_HOME / "bin" / "python"
    link = Path(sysconfig.get_path("purelib", vars={"base": RIVALS_HOME})) / "forecase.pth"
    if not link.exists():
        venv.create(RIVALS_HOME, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", QUIX], check=True)
        link.write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    return str(python)
