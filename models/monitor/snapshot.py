"""A snapshot of a case at a moment when it gets a prediction."""

import msgspec

from forecase.events.messages import Trigger
from forecase.models.case.state import Case


class CaseSnapshot(msgspec.Struct, gc=False):
    """A case's state at one event, silence check or close."""

    case_id: str
    state: Case  # a copy, since later events of the batch change the case itself
    trigger: Trigger
    as_of: float
    activity: str
    step: int  # the last step's place in the model's vocabulary
    ended_at: float | None  # by the user's word or, once the case is closed, by inference
    is_late: bool = False
    is_superseded: bool = False  # by a later event of the same export

    @property
    def is_inferred_end(self) -> bool:
        return self.ended_at != self.state.ended_at
