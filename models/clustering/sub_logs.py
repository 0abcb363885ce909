"""Extracts the traces of an event log, and writes each cluster's events as a sub-log."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecase.atomic_files import replacing
from forecase.logs import EventLog
from forecase.models.clustering.variants import Reals, Trace
from forecase.models.distribution import Integers
from forecase.models.features.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class CaseTraces:
    """Each case's trace and duration so far, and the case of each of the log's events."""

    traces: list[Trace]
    seconds: Reals
    of_event: Integers

    @classmethod
    def of(cls, log: EventLog) -> Self:
        events = log.table
        of_event, _ = pd.factorize(events["case_id"])
        by_case = np.argsort(of_event, kind="stable")
        bounds = np.append(0, np.bincount(of_event).cumsum())
        steps = _step_names(events)[by_case].tolist()
        times = events["timestamp"].to_numpy("datetime64[us]")[by_case]
        return cls(
            [tuple(steps[start:end]) for start, end in pairwise(bounds.tolist())],
            (times[bounds[1:] - 1] - times[bounds[:-1]]) / np.timedelta64(1, "s"),
            of_event,
        )


def _step_names(events: pd.DataFrame) -> NDArray[np.object_]:
    """As a model trained on this log would name them."""
    vocabulary = Vocabulary([], uses_lifecycle=events["lifecycle"].nunique() > 1)
    kinds, steps = pd.MultiIndex.from_frame(events[["activity", "lifecycle"]]).factorize()
    return np.array([vocabulary.name(*step) for step in steps], object)[kinds]


def write_sub_logs(log: EventLog, label_of_event: Integers, folder: Path) -> list[Path]:
    """One file for each cluster: Parquet, in which no text can be taken for a formula."""
    events = log.to_frame()
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for label, sub_log in events.groupby(label_of_event):
        paths.append(folder / f"cluster-{label}.parquet")
        with replacing(paths[-1]) as draft:
            sub_log.to_parquet(draft, index=False)
    return paths
