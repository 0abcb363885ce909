"""Writes an alert message for each change of a target's alert level."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_128_hexdigest

from forecase.events.messages import Alert, AlertKind, Factor
from forecase.models.monitor.predictions import Predictions
from forecase.models.monitor.reasons.explainer import Explainer
from forecase.models.sla.status import ALERT_KINDS, FINE
from forecase.models.sla.targets import Sla

_ID = slice(len(b'{"id":"'), len(b'{"id":"') + 32)

decode_alert = msgspec.json.Decoder(Alert).decode
_encode = msgspec.json.Encoder().encode


class AlertMessage(NamedTuple):
    """An `Alert` in JSON, with what the metrics and the producer need of it."""

    case_id: str
    kind: AlertKind
    target: str
    value: bytes


class _Addition(msgspec.Struct, omit_defaults=True, gc=False):
    """What an `Alert` has beyond its prediction."""

    kind: AlertKind
    reasons: list[str]
    labels: dict[str, str]
    target: str
    factors: list[Factor] = []


class Alerts:
    """Writes the alert messages of a batch."""

    def __init__(self, explainer: Explainer, sla: Sla, label_names: Sequence[str]) -> None:
        self._explainer, self._sla, self._label_names = explainer, sla, label_names

    def build(self, predictions: Predictions) -> list[AlertMessage]:
        rows, targets = own = np.nonzero(predictions.standings["is_news"])
        if not len(rows):
            return []
        levels, risk = (predictions.standings[name][own] for name in ("alerted", "risk"))
        raised, clocks = predictions.snapshots[rows], predictions.clocks.of_rows(rows)
        # What still raises the risk of a case that has recovered is not why it is announced.
        explanations = self._explainer.explain(raised, targets, clocks, levels != FINE, risk)
        alerts, labels = [], raised.states.labels(self._label_names)
        columns = raised.case_id_of_each(), targets.tolist(), levels.tolist(), explanations, labels
        for message, case_id, index, level, why, own_labels in zip(
            predictions.messages_of(rows), *columns, strict=True
        ):
            kind, name = ALERT_KINDS[level], self._sla.names[index]
            if index:  # one prediction may raise an alert for each target
                own_id = xxh3_128_hexdigest(b"%b %b" % (message[_ID], name.encode()))
                message = message[: _ID.start] + own_id.encode() + message[_ID.stop :]
            addition = _encode(_Addition(kind, why.reasons, own_labels, name, why.factors))
            alerts.append(
                AlertMessage(case_id, kind, name, b"%b,%b" % (message[:-1], addition[1:]))
            )
        return alerts
