"""python -m benchmarks.speed.commands LOG [--times N]: each command's CPU time and peak memory."""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pyarrow.parquet as pq

import forecase
from deploy.servers import Kafka, Redis

COMMANDS = {
    "inspect": "inspect log.csv",
    "init": "init log.csv --print",
    "cluster": "cluster log.csv",
    "train": "train log.csv",
    "predict": "predict log.csv",
    "cases": "cases log.csv --deadline 90d",
    "report": "report log.csv --deadline 90d",
    "sync": "sync log.csv --process synced --kafka {kafka}",
    "seed": "seed log.csv --process seeded --kafka {kafka} --redis {redis}",
    "replay": "replay log.csv --kafka {kafka}",
    "archive": "archive --to archive --kafka {kafka}",
    "evaluate": "evaluate log.csv",
    "erase": "erase 1-0 --process seeded --kafka {kafka} --redis {redis}",
}


@click.command()
@click.argument("log", type=click.Path(exists=True, path_type=Path))
@click.option("--times", default=1, help="Repeat the log's cases so many times.")
@click.option("--without", multiple=True, type=click.Choice(list(COMMANDS)))
def main(log: Path, times: int, without: tuple[str, ...]) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        # In another process, since a command's peak memory starts from this one's.
        with ProcessPoolExecutor(1) as other:
            events = other.submit(_write_copies, log, times, folder / "log.csv").result()
        print(f"{events:,} events")
        with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:
            for command in (each for each in COMMANDS if each not in without):
                line = COMMANDS[command].format(kafka=kafka.address, redis=redis.url)
                seconds, megabytes = _cost(line.split(), folder, events)
                print(f"{command:9}{seconds:8.1f} s{megabytes:7.0f} MB", flush=True)


def _write_copies(log: Path, times: int, path: Path) -> int:
    table = forecase.read_log(log)[["case_id", "activity", "timestamp", "resource", "lifecycle"]]
    for turn in range(times):
        copy = table.assign(case_id=table["case_id"] + f"-{turn}")
        copy.to_csv(path, mode="a", header=not turn, index=False)
    return len(table) * times


def _cost(arguments: list[str], folder: Path, events: int) -> tuple[float, float]:
    program = [sys.executable, "-m", "forecase", *arguments]
    running = subprocess.Popen(
        program, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    if arguments[0] == "archive":
        while (
            sum(pq.read_metadata(each).num_rows for each in folder.glob("archive/*/*.parquet"))
            < events
        ):
            time.sleep(0.5)
        running.terminate()
    _, status, usage = os.wait4(running.pid, 0)
    if status:
        raise RuntimeError(f"forecase {' '.join(arguments)} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1_024


if __name__ == "__main__":
    main()
