"""A desk's SLA for any log: working hours, a pause and two targets, all found in the log itself."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from forecase.config.settings import Rules
from forecase.events.event import Event
from forecase.events.overlap import by_case
from forecase.models.sla.business_calendar import Calendar

HOURS = ("Mon-Fri 08:00-18:00",)
KEPT_SHARE = 0.9


def desk_rules(events: Sequence[Event]) -> Rules:
    """Nine in ten cases end, and reach their second activity, in the time that is allowed."""
    cases, calendar = list(by_case(events).values()), Calendar(HOURS)
    later = [next((e for e in own if e.activity != own[0].activity), own[-1]) for own in cases]
    ((response, _),) = Counter(each.activity for each in later).most_common(1)
    others = Counter(e.activity for own in cases for e in own[1:-1] if e.activity != response)

    def allowed(stops: list[float]) -> str:
        used = calendar.between_many([own[0].time for own in cases], stops)
        return f"{np.quantile(used, KEPT_SHARE) // 60 + 1:.0f}m"

    responded = [next((e for e in own if e.activity == response), own[-1]).time for own in cases]
    return Rules(
        deadline=allowed([own[-1].time for own in cases]),
        working_hours=HOURS,
        pause_activity=(others.most_common(2)[-1][0],),
        target=(f"response.stop={response}", f"response.allowed={allowed(responded)}"),
    )
