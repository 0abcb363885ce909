"""Which alerts are firing. It does no I/O.

A message gives an alert its payload, and the case's state decides whether it fires. A state is
committed before its messages are sent, so it is never behind them, in whatever order they arrive.
It also shows what no alert reports: that a case has closed, or has been reopened.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from forecase.events.messages import Alert
from forecase.models.case.state import ALERT_KINDS, Case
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
        self._firing = {each.labels["case_id"]: each for each in held}
        # By case and kind. A closed case stays for as long as it has a state: it may be reopened.
        self._messages = {
            case_id: {each.labels["kind"]: _Message((0, -math.inf), each)}
            for case_id, each in self._firing.items()
        }
        self._observed: set[str] = set()
        self._firing_queue: list[str] = []
        self._closed_queue: list[str] = []
        self.firing = tuple(self._firing.values())

    def observe(self, alert: Alert) -> None:
        self._observed.add(alert.case_id)
        if alert.kind != "recovered":
            kinds = self._messages.setdefault(alert.case_id, {})
            order = alert.position, alert.as_of.timestamp()
            if alert.kind not in kinds or order >= kinds[alert.kind].order:
                kinds[alert.kind] = _Message(
                    order, payload_of(alert, self._process, self._page_url)
                )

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
            if case is None or (kind := ALERT_KINDS[case.alerted]) == "recovered":
                self._firing.pop(case_id, None)
                self._messages.pop(case_id, None)
                continue
            message = self._messages.get(case_id, {}).get(kind)
            if case.due is None:
                self._firing.pop(case_id, None)
            elif message:  # or else its message is on the way, and the alert before it stands
                self._firing[case_id] = message.payload
            if message:
                self._messages[case_id] = {kind: message}
        self.firing = tuple(self._firing.values())
