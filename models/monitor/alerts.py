"""Builds an alert message for each change of a target's alert level."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple
from xxhash import xxh3_128_hexdigest

from forecase.events.messages import Alert
from forecase.models.monitor.predictions import Predictions
from forecase.models.monitor.reasons.explainer import Explainer
from forecase.models.monitor.standings import Standings
from forecase.models.sla.status import ALERT_KINDS, FINE, Readings
from forecase.models.sla.targets import Sla


class Alerts:
    """Builds the alert messages of a batch."""

    def __init__(self, explainer: Explainer, sla: Sla, label_names: Sequence[str]) -> None:
        self._explainer, self._sla, self._label_names = explainer, sla, label_names

    def build(
        self, predictions: Predictions, clocks: Readings, standings: Standings
    ) -> list[Alert]:
        rows, targets = own = np.nonzero(standings.is_news)
        if not len(rows):
            return []
        levels, raised = standings.alerted[own], predictions.snapshots[rows]
        # What still raises the risk of a case that has recovered is not why it is announced.
        explanations = self._explainer.explain(
            raised, targets, clocks.of_rows(rows), levels != FINE, predictions.targets["risk"][own]
        )
        alerts, labels = [], raised.states.labels(self._label_names)
        for prediction, index, level, why, own_labels in zip(
            predictions.decode(rows),
            targets.tolist(),
            levels.tolist(),
            explanations,
            labels,
            strict=True,
        ):
            name = self._sla.names[index]
            alert = Alert(
                *astuple(prediction),
                kind=ALERT_KINDS[level],
                reasons=why.reasons,
                labels=own_labels,
                target=name,
                factors=why.factors,
            )
            if index:  # one prediction may raise an alert for each target
                alert.id = xxh3_128_hexdigest(f"{alert.id} {name}".encode())
            alerts.append(alert)
        return alerts
