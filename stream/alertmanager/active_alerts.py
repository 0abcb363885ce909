"""Which alerts are firing. It does no I/O.

A message gives an alert its words, and the case's state decides whether it fires. A state is
committed before its messages are sent, so it is never behind them, in whatever order they arrive.
It also shows what no alert announces: that a case has closed, or has been reopened.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from forecase.events.messages import Alert
from forecase.models.case.state import Case
from forecase.stream.alertmanager.payload import AlertPayload, payload_of

CASES_PER_TURN = 2_000

_KINDS = {"at_risk": "at_risk", "overdue": "missed"}


class _Wording(NamedTuple):
    order: tuple[int, float]
    notice: AlertPayload


class ActiveAlerts:
    """Starts from what Alertmanager `held`, which stands until a case's state says otherwise."""

    def __init__(self, process: str, page_url: str, held: Iterable[AlertPayload] = ()) -> None:
        self._process, self._page_url = process, page_url
        self._firing = {each.labels["case_id"]: each for each in held}
        # By case and kind. A closed case stays for as long as it has a state: it may be reopened.
        self._wordings = {
            case_id: {each.labels["kind"]: _Wording((0, -math.inf), each)}
            for case_id, each in self._firing.items()
        }
        self._heard: set[str] = set()
        self._firing_queue: list[str] = []
        self._closed_queue: list[str] = []
        # Replaced and never changed, as other threads read it.
        self.notices = tuple(self._firing.values())

    def hear(self, alert: Alert) -> None:
        self._heard.add(alert.case_id)
        if alert.kind != "recovered":
            kinds = self._wordings.setdefault(alert.case_id, {})
            order = alert.position, alert.as_of.timestamp()
            if alert.kind not in kinds or order >= kinds[alert.kind].order:
                kinds[alert.kind] = _Wording(
                    order, payload_of(alert, self._process, self._page_url)
                )

    def to_look_at(self) -> set[str]:
        """The cases just heard of, and in rotation some of the firing and some of the closed."""
        self._firing_queue = self._firing_queue or list(self._firing)
        self._closed_queue = self._closed_queue or list(self._wordings.keys() - self._firing.keys())
        chosen = set(self._heard)
        for queue in (self._firing_queue, self._closed_queue):
            chosen.update(queue[-CASES_PER_TURN:])
            del queue[-CASES_PER_TURN:]
        return chosen

    def settle(self, cases: Mapping[str, Case | None]) -> None:
        """Take states that were read after the last alert was heard. None is one that expired."""
        for case_id, case in cases.items():
            self._heard.discard(case_id)
            kind = None if case is None else _KINDS.get(case.alerted)
            if case is None or kind is None:
                self._firing.pop(case_id, None)
                self._wordings.pop(case_id, None)
                continue
            wording = self._wordings.get(case_id, {}).get(kind)
            if case.due is None:
                self._firing.pop(case_id, None)
            elif wording:  # or else its message is on the way, and the alert before it stands
                self._firing[case_id] = wording.notice
            if wording:
                self._wordings[case_id] = {kind: wording}
        self.notices = tuple(self._firing.values())
