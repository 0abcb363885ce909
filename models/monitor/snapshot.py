"""A moment at which a case gets a prediction."""

import msgspec

from forecase.events.messages import DeadlineSource, Trigger
from forecase.models.case.state import Case


class CaseSnapshot(msgspec.Struct, gc=False):
    case_id: str
    state: Case  # a snapshot, since later events of the batch change the case itself
    trigger: Trigger
    as_of: float
    activity: str
    step: int  # the last step's place in the model's vocabulary
    deadline: float
    deadline_source: DeadlineSource
    ended_at: float | None  # by the user's word or, once the case is closed, by inference
    is_late: bool = False
