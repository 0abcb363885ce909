"""Builds an alert message for each change of a target's alert level."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple
from xxhash import xxh3_128_hexdigest

from forecase.events.messages import Alert, Prediction
from forecase.models.case.state import Case
from forecase.models.monitor.reasons.explainer import Explainer
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.monitor.standings import Standings
from forecase.models.sla.status import ALERT_KINDS, FINE, Readings
from forecase.models.sla.targets import Sla


class Alerts:
    """Builds the alert messages of a batch."""

    def __init__(self, explainer: Explainer, sla: Sla, label_names: Sequence[str]) -> None:
        self._explainer, self._sla, self._label_names = explainer, sla, label_names

    def labels(self, case: Case) -> dict[str, str]:
        return {name: (case.attributes or {}).get(name, "") for name in self._label_names}

    def build(
        self,
        snapshots: Sequence[CaseSnapshot],
        predictions: Sequence[Prediction],
        clocks: Readings,
        standings: Standings,
    ) -> list[Alert]:
        rows, targets = (each.tolist() for each in np.nonzero(standings.is_news))
        if not rows:
            return []
        levels, raised = standings.alerted[rows, targets].tolist(), [snapshots[row] for row in rows]
        # What still raises the risk of a case that has recovered is not why it is announced.
        explanations = self._explainer.explain(
            raised, targets, clocks.of_rows(np.array(rows)), [each != FINE for each in levels]
        )
        alerts = []
        for row, index, level, why in zip(rows, targets, levels, explanations, strict=True):
            target = self._sla.targets[index]
            alert = Alert(
                *astuple(predictions[row]),
                kind=ALERT_KINDS[level],
                reasons=why.reasons,
                labels=self.labels(snapshots[row].state),
                target=target.name,
                factors=why.factors,
            )
            if index:  # one prediction may raise an alert for each target
                alert.id = xxh3_128_hexdigest(f"{alert.id} {target.name}".encode())
            alerts.append(alert)
        return alerts
