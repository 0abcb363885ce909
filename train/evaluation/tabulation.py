"""What is judged of each prediction, as one table: from messages, or from a monitor's columns."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from forecase.config.targets import DEFAULT_TARGET
from forecase.events.messages import Prediction
from forecase.models.monitor.monitor import Monitor
from forecase.models.monitor.predictions import Predictions
from forecase.models.monitor.snapshot import EVENT, TRIGGERS
from forecase.models.sla.status import ABSENT
from forecase.train.evaluation.thresholds import telling_silences

END_NAME = ""  # no activity has an empty name
CHUNK_ROWS = 16_384

_TEXTS = "case_id", "trigger", "activity", "next"
_NUMBERS = "position", "as_of", "gap", "p10", "p50", "p90"


def risk_column(target: str) -> str:
    return f"risk of {target}"


def tabulate(predictions: Iterable[Prediction], targets: Sequence[str] = ()) -> pd.DataFrame:
    """A chunk at a time, as messages take ten times the room of rows."""
    named = [name for name in targets if name != DEFAULT_TARGET]
    rows = (
        (
            *(
                each.case_id,
                each.trigger,
                each.activity,
                each.next_activities[0].activity or END_NAME,
            ),
            *(each.position, each.as_of.timestamp(), each.next_event_seconds.p50),
            *(each.remaining_seconds.p10, each.remaining_seconds.p50, each.remaining_seconds.p90),
            each.outcomes or None,
            each.deadline_risk,
            *[each.targets[name].risk if name in each.targets else np.nan for name in named],
        )
        for each in predictions
        if each.trigger != "closed"
    )
    chunks = iter(lambda: list(islice(rows, CHUNK_ROWS)), [])
    return _joined((list(zip(*each, strict=True)) for each in chunks), [DEFAULT_TARGET, *named])


def tabulate_batches(monitor: Monitor, batches: Iterable[Predictions]) -> pd.DataFrame:
    """Of the silence checks, only those that some score depends on."""
    encoding = monitor.model.encoder
    steps = [each or END_NAME for each in encoding.vocabulary.names]

    def columns(batch: Predictions) -> list[Any]:
        is_kept = batch.rows["trigger"] == EVENT
        is_kept[telling_silences(monitor.sla, batch)] = True
        rows, standings = batch.rows.compress(is_kept), batch.standings.compress(is_kept, axis=0)
        named = batch.snapshots.case_ids, TRIGGERS, batch.activities, steps
        places = rows["case"], rows["trigger"], rows["activity"], rows["next_steps"][:, 0]
        names, chances = encoding.encoding.outcomes, batch.outcomes[is_kept].tolist()
        risks = np.where(standings["status"] == ABSENT, np.nan, standings["risk"]).T
        return [
            *(np.array(texts, object)[own] for texts, own in zip(named, places, strict=True)),
            *(rows["position"], rows["as_of"], rows["gap"][:, 1], *rows["remaining"].T),
            [dict(zip(names, each, strict=True)) for each in chances]
            if names
            else [None] * len(rows),
            *(standings["risk"][:, 0], *risks[1:]),
        ]

    return _joined(map(columns, batches), monitor.sla.names)


def _joined(chunks: Iterable[list[Any]], targets: Sequence[str]) -> pd.DataFrame:
    kinds: dict[str, object] = dict.fromkeys(_TEXTS, "str") | dict.fromkeys(_NUMBERS, float)
    kinds |= {"position": np.int64, "outcomes": object} | dict.fromkeys(
        map(risk_column, targets), float
    )

    def frame(columns: list[Any]) -> pd.DataFrame:
        pairs = zip(kinds.items(), columns, strict=True)
        return pd.DataFrame({name: pd.Series(each, dtype=kind) for (name, kind), each in pairs})

    return pd.concat([frame([()] * len(kinds)), *map(frame, chunks)], ignore_index=True)
