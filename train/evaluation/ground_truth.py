"""Sets predictions beside what really happened."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from forecase.events.messages import Prediction
from forecase.train.dataset.censoring import Censoring
from forecase.train.dataset.prefixes import Prefixes

END_NAME = ""  # no activity has an empty name
COLUMNS = "case_id position trigger activity as_of next gap p10 p50 p90 deadline risk".split()  # noqa: SIM905
CHUNK_ROWS = 4_096


@dataclass(frozen=True)
class Labelled:
    """One row a prediction. Durations are seconds, and `horizon` is how far the log reaches."""

    at_events: pd.DataFrame
    at_all_moments: pd.DataFrame


def tabulate(predictions: Iterable[Prediction]) -> pd.DataFrame:
    """What is judged of each. A chunk at a time, as messages take ten times the room of rows."""
    rows = (
        (
            *(each.case_id, each.position, each.trigger, each.activity, each.as_of.timestamp()),
            *(each.next_activities[0].activity or END_NAME, each.next_event_seconds.p50),
            *(each.remaining_seconds.p10, each.remaining_seconds.p50, each.remaining_seconds.p90),
            *(each.deadline.timestamp(), each.deadline_risk),
        )
        for each in predictions
        if each.trigger != "closed"
    )
    chunks = iter(lambda: list(islice(rows, CHUNK_ROWS)), [])
    frames = [pd.DataFrame(chunk, columns=COLUMNS) for chunk in chunks]
    return pd.concat(frames or [pd.DataFrame(columns=COLUMNS)], ignore_index=True)


def join_ground_truth(
    prefixes: Prefixes, censoring: Censoring, predicted: pd.DataFrame, names: Sequence[str]
) -> Labelled:
    """`names` has the step's name for each row of the history."""
    over = censoring.is_over
    named = np.array(names, dtype=object)
    truth = pd.DataFrame(
        {
            "case_id": prefixes.case_ids,
            "position": [state.position for state in prefixes.states],
            "start": [state.start for state in prefixes.states],
            "is_last": prefixes.is_last,
            "over": over,
            "true_next": np.where(prefixes.is_last, END_NAME, np.roll(named, -1)),
            "next_time": np.where(prefixes.is_last & ~over, np.inf, prefixes.next_time),
            "ends_at": np.where(over, prefixes.run_ends, np.inf),
        }
    )[~prefixes.ended]
    rows = truth.merge(predicted, on=["case_id", "position"])
    rows["horizon"] = censoring.horizon - rows["as_of"]
    rows["true_gap"] = rows["next_time"] - rows["as_of"]
    rows["true_remaining"] = rows["ends_at"] - rows["as_of"]
    rows["late"] = rows["ends_at"] > rows["deadline"]
    rows["decided"] = rows["deadline"] <= censoring.horizon
    return Labelled(rows[rows["trigger"] == "event"], rows)
