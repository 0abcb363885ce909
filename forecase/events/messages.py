"""The messages on the topics. Their fields are a contract; docs/schemas is generated from them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from forecase.config.targets import DEFAULT_TARGET

MAX_FIELD_CHARACTERS = 1_024

Name = Annotated[str, Meta(min_length=1, max_length=MAX_FIELD_CHARACTERS)]
Text = Annotated[str, Meta(max_length=MAX_FIELD_CHARACTERS)]
WholeNumber = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Instant = Annotated[datetime, Meta(tz=True)]
Trigger = Literal["event", "silence", "closed"]
DeadlineSource = Literal["event", "sla", "typical"]
AlertKind = Literal["at_risk", "missed", "recovered"]
FactorKind = Literal["attribute", "assignee", "silence", "wait", "rework", "age", "deadline"]
OpenStatus = Literal["fine", "at_risk", "overdue", "paused"]
Status = Literal[OpenStatus, "met", "missed", "cancelled"]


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


class TargetStanding(Struct, gc=False):
    """How a case stands to one SLA target. Seconds are those of that target's clock."""

    status: Status
    deadline: Instant
    risk: float
    allowed_seconds: int
    used_seconds: int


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
    paused: bool = False
    gone: bool = False
    targets: dict[str, TargetStanding] = {}
    outcomes: dict[str, float] = {}


class Factor(Struct, gc=False):
    """Something that raises a case's risk above a usual case's, and its share of that risk."""

    kind: FactorKind
    name: str  # of the attribute, the assignee or the step
    text: str
    share: float = 0.0


class Alert(Prediction, kw_only=True):
    """A change in how a case stands to one of its targets, with the prediction that caused it."""

    kind: AlertKind
    reasons: list[str]
    labels: dict[str, str]
    # With a factory it is always written, and older alerts that lack it can still be read.
    target: str = field(default_factory=lambda: DEFAULT_TARGET)
    factors: list[Factor] = []


class Rejection(Struct, omit_defaults=True):
    """A message that could not be used, and where it lies."""

    reason: str
    topic: str
    partition: int
    offset: int
    value_base64: str
    truncated: bool = False
