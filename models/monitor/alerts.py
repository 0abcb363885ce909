"""Notes how each case stands to its deadline, and raises an alert once for each change."""

from collections.abc import Mapping, Sequence

from msgspec.structs import astuple

from forecase.events.messages import Alert, Prediction
from forecase.models.case.state import ALERT_KINDS, Case
from forecase.models.model import Model
from forecase.models.monitor.reasons import explain
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.sla.status import Watch


class Alerts:
    def __init__(self, model: Model, watch: Watch, label_names: Sequence[str]) -> None:
        self._model, self._watch, self._label_names = model, watch, label_names

    def labels(self, case: Case) -> dict[str, str]:
        return {name: (case.attributes or {}).get(name, "") for name in self._label_names}

    def update(
        self,
        snapshots: Sequence[CaseSnapshot],
        predictions: Sequence[Prediction],
        cases: Mapping[str, Case],
        alerting: bool,
    ) -> list[Alert]:
        """Without `alerting`, a change stays to be announced at the case's next moment."""
        alerts = []
        for snapshot, prediction in zip(snapshots, predictions, strict=True):
            case = cases[snapshot.case_id]
            case.risk = prediction.deadline_risk
            if not snapshot.state.live:
                continue
            case.status = self._watch.status(case.status, snapshot, case.risk)
            if case.status != case.alerted and alerting and snapshot.deadline_source != "typical":
                case.alerted = case.status
                if case.status == "fine" and not case.has_alerted:
                    continue
                case.has_alerted = True
                alert = Alert(
                    *astuple(prediction),
                    kind=ALERT_KINDS[case.status],
                    reasons=explain(self._model, snapshot, prediction),
                    labels=self.labels(snapshot.state),
                )
                alerts.append(alert)
        return alerts
