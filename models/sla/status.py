"""The rules of watching a case: its deadline, when to look again, and how it stands."""

import math

from forecase.config.settings import Rules
from forecase.events.messages import DeadlineSource
from forecase.models.case.state import Case, Status
from forecase.models.model import Model
from forecase.models.monitor.snapshot import CaseSnapshot
from forecase.models.sla.targets import Sla
from forecase.times import MINUTE

DEFAULT_THRESHOLD = 0.7
# A case at risk recovers only well below the threshold, so that it cannot flap around it.
RECOVERY_SHARE = 0.6
CLOSING_CONFIDENCE = 0.95
CHECKS_BEFORE_DEADLINE = 20
MIN_CHECK_SECONDS = 5.0


class Watch:
    def __init__(self, model: Model, rules: Rules, sla: Sla) -> None:
        self.threshold = rules.threshold or DEFAULT_THRESHOLD
        self._sla = sla
        self._typical = model.card.typical_duration
        self._closes_after = self._likely_over_after = [math.inf] * len(model.lookup.gaps)
        if not (model.card.ends_are_named or rules.end_activity):
            self._closes_after = model.lookup.silence_that_ends(CLOSING_CONFIDENCE).tolist()
            self._likely_over_after = model.lookup.silence_that_ends(0.5).tolist()

    def deadline(self, case: Case, as_of: float) -> tuple[float, DeadlineSource]:
        if case.sent_deadline is not None:
            return case.sent_deadline, "event"
        if (agreed := self._sla.deadline(case, as_of)) is not None:
            return agreed, "sla"
        return case.start + self._typical, "typical"

    def is_paused(self, case: Case) -> bool:
        return self._sla.has_pauses and case.step in self._sla.pauses

    def closes_at(self, case: Case, step: int) -> float:
        """When the silence after the last step will be long enough to infer the end."""
        return case.time + self._closes_after[step]

    def next_check(self, case: Case, step: int) -> float:
        """Evenly through the allowed time and at the deadline, then ever more rarely."""
        now, deadline = case.scored_at, case.deadline
        allowed = deadline - case.start
        if now < deadline and not self.is_paused(case):
            interval = allowed / CHECKS_BEFORE_DEADLINE
            interval = interval if interval > MIN_CHECK_SECONDS else MIN_CHECK_SECONDS
            # The margin keeps rounding from landing on the present check again.
            due = deadline - interval * int((deadline - now) / interval - 0.001)
        else:
            due = now + max(now - case.time, allowed / 4, MINUTE)
        closes_at = self.closes_at(case, step)
        return due if due < closes_at else max(now, closes_at)

    def status(self, before: Status, snapshot: CaseSnapshot, risk: float) -> Status:
        state, deadline, ended_at = snapshot.state, snapshot.deadline, snapshot.ended_at
        if ended_at is not None:
            return "overdue" if ended_at > deadline else "fine"
        if self.is_paused(state):
            # Nothing new is raised. A miss stands only if it came before the pause.
            return "fine" if before == "overdue" and snapshot.as_of <= deadline else before
        if state.time > deadline:
            return "overdue"
        if state.scored_at >= deadline:
            likely_over = state.scored_at - state.time >= self._likely_over_after[snapshot.step]
            return before if likely_over else "overdue"
        if risk >= self.threshold:
            return "at_risk"
        # An event that is older than the last check knows less than that check did.
        holds = risk >= self.threshold * RECOVERY_SHARE or snapshot.as_of < state.scored_at
        return "at_risk" if before == "at_risk" and holds else "fine"
