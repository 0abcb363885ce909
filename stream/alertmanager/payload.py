"""An alert in Alertmanager's terms: labels identify it, and annotations hold what may change."""

from datetime import UTC, datetime
from urllib.parse import quote

import msgspec

from forecase.config.targets import DEFAULT_TARGET
from forecase.events.messages import Alert
from forecase.stream.metrics.cases import prometheus_name

ALERT_NAME = "ForecaseDeadline"

_SUMMARIES = {
    "at_risk": "is likely to miss its deadline",
    "missed": "has missed its deadline",
    "recovered": "is no longer at risk of missing its deadline",
}


class AlertPayload(msgspec.Struct, frozen=True, gc=False):
    """An alert as it is posted, less its start and end."""

    labels: dict[str, str]
    annotations: dict[str, str]
    link: str = msgspec.field(name="generatorURL", default="")

    @property
    def identity(self) -> frozenset[tuple[str, str]]:
        return frozenset(self.labels.items())


def payload_of(alert: Alert, process: str, page_url: str) -> AlertPayload:
    labels = {
        "alertname": ALERT_NAME,
        "process": process,
        "case_id": alert.case_id,
        "kind": alert.kind,
        "target": alert.target,
    }
    for name, value in alert.labels.items():
        valid = prometheus_name(name)
        while valid in labels:
            valid = f"label_{valid}"
        # Alertmanager drops an empty label, and the alert would read back as another one.
        if value:
            labels[valid] = value
    link = f"{page_url}/case?id={quote(alert.case_id, safe='')}"
    own = alert.targets.get(alert.target)
    deadline, risk = (own.deadline, own.risk) if own else (alert.deadline, alert.deadline_risk)
    which = "" if alert.target == DEFAULT_TARGET else f" for {alert.target}"
    annotations = {
        "summary": f"Case {alert.case_id} {_SUMMARIES[alert.kind]}{which}",
        "description": "\n".join(alert.reasons),
        "activity": alert.activity,
        "deadline": _rfc3339(deadline),
        "deadline_risk": f"{risk:.0%}",
        "expected_end": _rfc3339(alert.expected_end),
        "as_of": _rfc3339(alert.as_of),
        "link": link,
    }
    return AlertPayload(labels, annotations, link)


def _rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
