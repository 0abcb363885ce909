"""Which alerts are firing. It does no I/O.

A message gives an alert its payload, and the case's state decides whether it fires. A state is
committed before its messages are sent, so it is never behind them, in whatever order they arrive.
It also shows what no alert reports: that a target has paused or stopped, or runs again.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from forecase.config.targets import DEFAULT_TARGET
from forecase.events.messages import Alert
from forecase.models.case.hashing import fingerprint
from forecase.models.case.state import Case
from forecase.models.monitor.standings import standings_of
from forecase.models.sla.status import ALERT_KINDS, FINE
from forecase.stream.alertmanager.payload import AlertPayload, payload_of

CASES_PER_ROUND = 2_000


class _Message(NamedTuple):
    order: tuple[int, float]
    payload: AlertPayload


class ActiveAlerts:
    """The firing alerts. The main thread changes them, and the reconcilers' threads read `firing`.

    It starts from what Alertmanager `held`, which stands until a case's state says otherwise.
    """

    def __init__(self, process: str, page_url: str, held: Iterable[AlertPayload] = ()) -> None:
        self._process, self._page_url = process, page_url
        # By case, target and kind. A closed case stays while it has a state: it may be reopened.
        self._messages: dict[str, dict[tuple[str, str], _Message]] = {}
        self._firing: dict[str, dict[str, AlertPayload]] = {}  # by case and target
        for each in held:
            case_id, target = each.labels["case_id"], each.labels.get("target", DEFAULT_TARGET)
            self._firing.setdefault(case_id, {})[target] = each
            message = _Message((0, -math.inf), each)
            self._messages.setdefault(case_id, {})[target, each.labels["kind"]] = message
        self._observed: set[str] = set()
        self._firing_queue: list[str] = []
        self._closed_queue: list[str] = []
        self._publish()

    def observe(self, alert: Alert) -> None:
        self._observed.add(alert.case_id)
        if alert.kind != "recovered":
            own, key = self._messages.setdefault(alert.case_id, {}), (alert.target, alert.kind)
            order = alert.position, alert.as_of.timestamp()
            if key not in own or order >= own[key].order:
                own[key] = _Message(order, payload_of(alert, self._process, self._page_url))

    def cases_to_check(self) -> set[str]:
        """The cases just observed, and in rotation some of the firing and some of the closed."""
        self._firing_queue = self._firing_queue or list(self._firing)
        self._closed_queue = self._closed_queue or list(self._messages.keys() - self._firing.keys())
        chosen = set(self._observed)
        for queue in (self._firing_queue, self._closed_queue):
            chosen.update(queue[-CASES_PER_ROUND:])
            del queue[-CASES_PER_ROUND:]
        return chosen

    def update(self, cases: Mapping[str, Case | None]) -> None:
        """Take states that were read after the last `observe`. None is one that expired."""
        for case_id, case in cases.items():
            self._observed.discard(case_id)
            before, messages = self._firing.pop(case_id, {}), self._messages.pop(case_id, {})
            standings = standings_of(case) if case else {}
            for target in {target for target, _ in messages}:
                standing = standings.get(fingerprint(target))
                if case is None or standing is None or standing.alerted == FINE:
                    continue
                key = target, ALERT_KINDS[standing.alerted]
                # If its message is still on the way, the alert before it stands.
                kept = [key] if key in messages else [k for k in messages if k[0] == target]
                self._messages.setdefault(case_id, {}).update((k, messages[k]) for k in kept)
                payload = messages[key].payload if key in messages else before.get(target)
                if payload and case.due is not None and standing.status in ("at_risk", "overdue"):
                    self._firing.setdefault(case_id, {})[target] = payload
        self._publish()

    def _publish(self) -> None:
        self.firing = tuple(each for own in self._firing.values() for each in own.values())
