"""Builds an alert message for each change of a target's alert level."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple
from xxhash import xxh3_128_hexdigest

from forecase.events.messages import Alert, Prediction
from forecase.models.case.state import Case
from forecase.models.model import Model
from forecase.models.monitor.reasons import explain
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.monitor.standings import Standings
from forecase.models.sla.status import ALERT_KINDS, Readings
from forecase.models.sla.targets import Sla


class Alerts:
    """Builds the alert messages of a batch."""

    def __init__(self, model: Model, sla: Sla, label_names: Sequence[str]) -> None:
        self._model, self._sla, self._label_names = model, sla, label_names

    def labels(self, case: Case) -> dict[str, str]:
        return {name: (case.attributes or {}).get(name, "") for name in self._label_names}

    def build(
        self,
        snapshots: Sequence[CaseSnapshot],
        predictions: Sequence[Prediction],
        clocks: Readings,
        standings: Standings,
    ) -> list[Alert]:
        alerts = []
        for row, index in np.argwhere(standings.is_news).tolist():
            snapshot, target = snapshots[row], self._sla.targets[index]
            alert = Alert(
                *astuple(predictions[row]),
                kind=ALERT_KINDS[standings.alerted.item(row, index)],
                reasons=explain(self._model, snapshot, target, clocks.at(row, index)),
                labels=self.labels(snapshot.state),
                target=target.name,
            )
            if index:  # one prediction may raise an alert for each target
                alert.id = xxh3_128_hexdigest(f"{alert.id} {target.name}".encode())
            alerts.append(alert)
        return alerts
