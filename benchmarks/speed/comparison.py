"""The worker, its rivals and the floor on one backlog, several times in turn."""

import subprocess
import sys
import sysconfig
import venv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import msgspec

from benchmarks.speed.stage import LAST_CORE, Run, Stage, worker
from benchmarks.speed.throughput import Pace, measure_pace, spread
from forecase.events.messages import Prediction
from forecase.models.monitor.monitor import Monitor
from forecase.models.registry import Registry
from forecase.stream.kafka.reader import read_to_end

BACKLOG = 500_000
SECONDS = 5
RIVALS_HOME = Path("build/rival-packages")
PACKAGES = "quixstreams==3.28.1", "bytewax==0.21.1"

# The first has no deadline, so it publishes just what the rivals do.
PLAIN, DESK = "forecase", "forecase, with a desk's SLA"
# For each: its program in `rivals`, and whether it publishes real predictions.
RIVALS = {
    "textbook Faust": ("faust_agents textbook", True),
    "Faust's take(), batched": ("faust_agents take", True),
    "Quix Streams, batched": ("quix", True),
    "Bytewax, batched": ("bytewax_flow", True),
    "the floor": ("floor", False),
}


def compare(stage: Stage, rounds: int) -> Iterator[list[str]]:
    python, topic = _rivals_python(), stage.topic_of(stage.events(BACKLOG))
    paces: defaultdict[str, list[Pace]] = defaultdict(list)
    for turn in range(rounds):
        for name in [PLAIN, DESK, *RIVALS]:
            rival, predicts = RIVALS.get(name, ("", True))
            if turn and rival.startswith("faust"):
                continue  # these are far behind, and slow to measure
            program = [python, "-m", *f"benchmarks.speed.rivals.{rival}".split()]
            with (stage.with_desk() if name == DESK else stage).run(topic) as run:
                run.start(*program if rival else worker(deadline=None), core=LAST_CORE)
                paces[name].append(measure_pace(run, BACKLOG, SECONDS))
                if predicts and not turn:
                    _check_output(run, name)
                alerts = run.topics.offsets("alerts").messages / run.answered()
            pace = paces[name][-1].a_second
            print(f"{name}: {pace:,.0f} events a second, {alerts:.2f} alerts each", file=sys.stderr)

    cpu = {name: median(each.cpu_microseconds for each in own) for name, own in paces.items()}
    yield ["on one core", "events a second", "CPU µs an event", "Redis µs", "CPU against forecase"]
    for name, own in paces.items():
        yield [name, *map(spread, zip(*own, strict=True)), f"{cpu[name] / cpu[PLAIN]:.2f}"]


def _check_output(run: Run, name: str) -> None:
    """The first predictions must be those that `predict` gives."""
    records = next(read_to_end(run.topics, "predictions", batch=200))
    sample = [msgspec.json.decode(each.value or b"", type=Prediction) for each in records]
    case_ids = {each.case_id for each in sample}
    events = [event for event in run.stage.events(BACKLOG) if event.case_id in case_ids]
    monitor = Monitor(Registry(run.stage.registry).load())
    expected = {each.id: each for each in monitor.advance(events, {}).predictions}
    if any(expected[each.id] != each for each in sample if each.trigger == "event"):
        raise RuntimeError(f"The predictions of {name} differ from those of `predict`.")


def _rivals_python() -> str:
    """An environment of their own, which also sees this one's torch and forecase."""
    python = RIVALS_HOME / "bin" / "python"
    link = Path(sysconfig.get_path("purelib", vars={"base": RIVALS_HOME})) / "forecase.pth"
    if not link.exists():
        venv.create(RIVALS_HOME, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
        link.write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    return str(python)
