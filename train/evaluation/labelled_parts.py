"""What the scores need of a log's labelled parts. A whole log's rows would not fit in memory."""

from collections import defaultdict

import numpy as np
import pandas as pd

from forecase.models.monitor.snapshot import TRIGGERS
from forecase.train.evaluation.ground_truth import Labelled
from forecase.train.evaluation.metrics import RISK_COLUMNS, measure

LAST_POSITION = 20  # later ones are counted with it

_WARNING_COLUMNS = ["as_of", "is_made_up", "verdict", "share", "on_time", "last_deadline"]


class LabelledParts:
    """Without `warnings`, the targets' rows serve only to score the risk."""

    def __init__(self, warnings: bool = True) -> None:
        self._has_warnings, self._cases = warnings, 0
        self._at_events: list[pd.DataFrame] = []
        self._targets: defaultdict[str, list[pd.DataFrame]] = defaultdict(list)

    def add(self, part: Labelled) -> None:
        rows = part.at_events
        position = rows["position"].clip(upper=LAST_POSITION).astype(np.int8)
        self._at_events.append(measure(rows).assign(position=position, activity=rows["activity"]))
        for name, own in part.targets.items():
            kept = own[RISK_COLUMNS]
            if self._has_warnings:
                numbers, case_ids = own["case_id"].factorize()
                kept = own[RISK_COLUMNS + _WARNING_COLUMNS].assign(
                    case_id=self._cases + numbers, trigger=pd.Categorical(own["trigger"], TRIGGERS)
                )
                self._cases += len(case_ids)
            self._targets[name].append(kept.copy())

    def join(self) -> Labelled:
        """With the events `measure`d, and numbers for case ids. It lets go of the parts."""
        targets = {name: _emptied(parts) for name, parts in self._targets.items()}
        return Labelled(_emptied(self._at_events), targets)


def _emptied(parts: list[pd.DataFrame]) -> pd.DataFrame:
    whole = pd.concat(parts, ignore_index=True)
    parts.clear()
    return whole
