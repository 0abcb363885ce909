"""Predictions, alerts, open cases, paths, results and the outlook as flat DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import pandas as pd
from msgspec.structs import asdict, astuple

from forecase.events.event import to_datetime
from forecase.events.messages import Alert, Prediction, Quantiles
from forecase.models.case.state import Case
from forecase.models.monitor.paths import PathStep
from forecase.reporting.outlook import Breaches, Outlook, Prospect
from forecase.reporting.rows import Row

_RESULT_COLUMNS = (
    "case_id target status stopped allowed_seconds used_seconds priority notice_seconds"
)


def prediction_frame(predictions: Iterable[Prediction]) -> pd.DataFrame:
    """The message's fields in its order, with each nested one spread over several columns."""
    return pd.DataFrame(map(_row, predictions))


def struct_frame(
    kind: type[Alert | Row], rows: Sequence[Alert | Row], labels: Sequence[str]
) -> pd.DataFrame:
    """Likewise. With no rows it still has the plain columns, so that a query of it finds none."""
    if rows:
        return pd.DataFrame(map(_row, rows))
    plain = [
        each for each in kind.__struct_fields__ if each not in ("labels", "outcomes", "targets")
    ]
    return pd.DataFrame(columns=[*plain, *(f"labels.{name}" for name in labels)])


def result_frame(cases: Mapping[str, Case], labels: Sequence[str]) -> pd.DataFrame:
    rows = [
        (
            *(
                case_id,
                each.target,
                each.status,
                to_datetime(each.stopped),
                each.allowed,
                each.used,
            ),
            *(each.priority, each.notice, *each.labels.values()),
        )
        for case_id, case in cases.items()
        for each in case.results
    ]
    frame = pd.DataFrame(rows, columns=[*_RESULT_COLUMNS.split(), *(f"labels.{e}" for e in labels)])
    frame = frame.astype({"stopped": "datetime64[us, UTC]", "notice_seconds": "Int64"})
    return frame.sort_values(["stopped", "case_id"], ignore_index=True)


def path_frame(paths: Mapping[str, Sequence[PathStep]]) -> pd.DataFrame:
    rows = [
        (case_id, ahead, *astuple(step))
        for case_id, path in paths.items()
        for ahead, step in enumerate(path, 1)
    ]
    return pd.DataFrame(rows, columns=["case_id", "ahead", *PathStep.__struct_fields__])


def outlook_frame(outlook: Outlook) -> pd.DataFrame:
    groups: dict[str, Mapping[str, Prospect]] = {"all": {"": outlook}, "target": outlook.by_target}
    groups |= {f"labels.{name}": each for name, each in outlook.by_label.items()}
    return pd.DataFrame(
        {"by": by, "value": value} | _row(Prospect(own.open, own.overdue, own.today, own.week))
        for by, prospects in groups.items()
        for value, own in prospects.items()
    )


def _row(struct: msgspec.Struct) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in asdict(struct).items():
        if isinstance(value, Quantiles | Breaches):
            row |= {f"{name}_{key}": each for key, each in asdict(value).items()}
        elif name == "next_activities":
            row["next_activity"], row["next_probability"] = value[0].activity, value[0].probability
            row[name] = {each.activity: each.probability for each in value}
        elif name in ("labels", "outcomes"):
            row |= {f"{name}.{key}": each for key, each in value.items()}
        elif name == "factors":
            row[name] = list(map(asdict, value))
        elif name == "targets":
            for target, standing in value.items():
                row |= {f"targets.{target}.{key}": each for key, each in asdict(standing).items()}
        else:
            row[name] = value
    return row
