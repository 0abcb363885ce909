"""The messages on the topics. Their fields are a contract; docs/schemas is generated from them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

MAX_FIELD_CHARACTERS = 1_024

Name = Annotated[str, Meta(min_length=1, max_length=MAX_FIELD_CHARACTERS)]
Text = Annotated[str, Meta(max_length=MAX_FIELD_CHARACTERS)]
WholeNumber = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Instant = Annotated[datetime, Meta(tz=True)]
Trigger = Literal["event", "silence", "closed"]
DeadlineSource = Literal["event", "sla", "typical"]
AlertKind = Literal["at_risk", "missed", "recovered"]


class EventMessage(Struct, omit_defaults=True, gc=False):
    """Something that happened in a case. An empty string means absent; other fields are ignored."""

    case_id: Name | WholeNumber
    activity: Name
    timestamp: datetime
    resource: Text | WholeNumber | None = None
    lifecycle: Text | None = None
    deadline: Text | None = None
    end: bool | Literal[""] | None = None
    event_id: Text | WholeNumber | None = None
    attributes: dict[str, Any] | Literal[""] | None = None


class NextActivity(Struct, gc=False):
    """A step that may come next. An activity of null means that the case ends here."""

    activity: str | None
    probability: float


class Quantiles(Struct, gc=False):
    """A duration in seconds that is not exceeded one, five and nine times in ten."""

    p10: int
    p50: int
    p90: int


class Prediction(Struct, omit_defaults=True, gc=False):
    """What lies ahead of one case, counted from `as_of`."""

    id: str
    trigger: Trigger
    case_id: str
    position: int
    activity: str
    as_of: Instant
    next_activities: list[NextActivity]
    next_event_seconds: Quantiles
    remaining_seconds: Quantiles
    expected_end: Instant
    deadline: Instant
    deadline_source: DeadlineSource
    deadline_risk: float
    model: str
    partial: bool = False
    baseline: bool = False
    inferred: bool = False


class Alert(Prediction, kw_only=True):
    """A change in how a case stands to its deadline, with the prediction that caused it."""

    kind: AlertKind
    reasons: list[str]
    labels: dict[str, str]


class Rejection(Struct, omit_defaults=True):
    """A message that could not be used, and where it lies."""

    reason: str
    topic: str
    partition: int
    offset: int
    value_base64: str
    truncated: bool = False
