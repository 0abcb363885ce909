"""Runs the contenders, and writes each result down at once, so that a run can be resumed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from time import process_time

import msgspec
import numpy as np
import pandas as pd

from benchmarks.accuracy.contenders import CONTENDERS, answered
from benchmarks.accuracy.cuts import Cut, Source
from forecase.models.card import Scores
from forecase.times import DAY
from forecase.train.evaluation.metrics import score


class Result(msgspec.Struct):
    log: str
    split: str
    contender: str
    scores: Scores
    training_seconds: float | None  # of CPU time, as is the next
    microseconds_an_event: float


def read_results(path: Path) -> list[Result]:
    return msgspec.json.Decoder(Result).decode_lines(path.read_bytes()) if path.exists() else []


def run_missing(
    sources: dict[str, Source], splits: Sequence[str], contenders: Sequence[str], path: Path
) -> Iterator[Result]:
    done = {(each.log, each.split, each.contender) for each in read_results(path)}
    for log, source in sources.items():
        events = None
        for split in splits:
            missing = [name for name in contenders if (log, split, name) not in done]
            if missing and source.suits(split):
                events = events or source.read()
                for result in _run(log, split, Cut(events, split, source.attributes), missing):
                    with path.open("ab") as file:
                        file.write(msgspec.json.encode(result) + b"\n")
                    yield result


def _other_scores(rows: pd.DataFrame) -> Scores:
    """Every test case has ended, so these need not allow for open ones."""
    true = rows["true_remaining"]
    misses = {level: true - rows[f"p{100 * level:.0f}"] for level in (0.1, 0.5, 0.9)}
    losses = [np.maximum(level * miss, (level - 1) * miss).mean() for level, miss in misses.items()]
    figures = {
        "always_zero_mae_days": rows["true_gap"].mean() / DAY,
        "remaining_pinball_days": np.mean(losses) / DAY,
        # Predictions are whole seconds, and the logs' times are not.
        "coverage_of_all": true.between(rows["p10"] - 1, rows["p90"] + 1).mean(),
    }
    return {name: round(float(value), 4) for name, value in figures.items()}


def _run(log: str, split: str, cut: Cut, names: Iterable[str]) -> Iterator[Result]:
    for train, sharing in groupby(names, lambda name: CONTENDERS[name].train):
        began = process_time()
        model = train(cut)
        training = round(process_time() - began, 1)
        for name in sharing:
            began = process_time()
            predictions = CONTENDERS[name].predict(model, cut)
            cost = round((process_time() - began) / len(cut.test) * 1e6, 1)
            rows = answered(predictions, cut)
            # The lookup table is counted in passing, while the default trains.
            seconds = None if name == "lookup" else training
            yield Result(log, split, name, score(rows) | _other_scores(rows), seconds, cost)
