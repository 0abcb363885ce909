"""Compares an export with what was published before, to find what is new. It does no I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from forecase.errors import ForecaseError
from forecase.events.event import Event, to_datetime
from forecase.events.synced import BACK, GONE, LAST, MORE, NOTICES, SYNCED, Export
from forecase.stream.ingest.sync_state import SyncState, event_key
from forecase.times import CLOCK_SKEW

# So few cases may always go: on a small desk, that can be most of them.
FEW_CASES = 4


@dataclass(frozen=True)
class ExportTerms:
    """What the user says of an export."""

    next_within: float  # seconds, after which the next one is late
    open_only: bool = False
    may_close: int = 0
    exported_at: float | None = None  # by default, the time of its last event


@dataclass
class SyncPlan:
    """What to publish for one export, and the counts of its events that are left out."""

    events: list[Event] = field(default_factory=list)
    gone: list[Event] = field(default_factory=list)
    back: list[Event] = field(default_factory=list)
    export: Export | None = None  # unless it is no newer than an earlier one
    sent_before: int = 0
    too_old: int = 0  # to tell whether they were sent
    in_the_future: int = 0
    newer_cases: int = 0  # open and not listed, but heard of after the export

    @property
    def messages(self) -> list[Event]:
        """Kafka must have all of them before it gets the export's own notice."""
        return [*self.gone, *self.back, *self.events]


def plan_sync(
    state: SyncState, export: Sequence[Event], now: float, terms: ExportTerms
) -> SyncPlan:
    """The export's events come in time order."""
    plan, seen = SyncPlan(), Counter[tuple[str, int]]()
    listed = {event.case_id for event in export}
    sent = Counter((i, key) for i in listed & state.cases.keys() for key in state.cases[i].keys)
    past = [each for each in export if each.time <= now + CLOCK_SKEW]
    plan.in_the_future = len(export) - len(past)
    for event in (each for each in past if each.activity not in NOTICES):
        seen[identity := (event.case_id, event_key(event))] += 1
        if seen[identity] <= sent[identity]:
            plan.sent_before += 1
        elif event.time <= state.forgotten_until:
            plan.too_old += 1
        else:
            # With an id, a worker drops the repeat if two machines should sync at once.
            own_id = event.event_id or f"{identity[1]:x}-{seen[identity]}"
            plan.events.append(replace(event, event_id=own_id))
    last = {event.case_id: event for event in plan.events}
    for event in plan.events:
        mark = LAST if last[event.case_id] is event else MORE
        event.attributes = (event.attributes or {}) | {SYNCED: mark}
    if past:
        exported_at = _export_time(past[-1].time, now, terms.exported_at)
        if exported_at > state.exported_until:
            plan.export = Export(exported_at, now + terms.next_within)
        if terms.open_only:
            _add_notices(plan, state, listed, exported_at)
            _refuse_if_truncated(plan, state, listed, terms.may_close)
    return plan


def _export_time(last_event: float, now: float, given: float | None) -> float:
    """A file's own time would not do: a copy of an old export looks new."""
    if given is not None and not last_event - CLOCK_SKEW <= given <= now + CLOCK_SKEW:
        raise ForecaseError(
            f"--exported-at is {to_datetime(given):%F %T} UTC, which is not between the export's "
            f"last event, at {to_datetime(last_event):%F %T}, and now. Check it, and --timezone."
        )
    # To the microsecond, as the topic has it.
    return to_datetime(min(last_event if given is None else given, now)).timestamp()


def _add_notices(plan: SyncPlan, state: SyncState, listed: set[str], exported_at: float) -> None:
    """An old export closes no case that is newer than it, and brings none back."""
    until = exported_at // 1 + 1
    is_current = bool(plan.events) or until > max(state.newest, state.exported_until)
    for case_id, case in state.cases.items():
        last_seen_open = max(case.time, state.exported_until)
        if case_id in listed:
            if case.is_gone and is_current:
                plan.back.append(Event(case_id, BACK, last_seen_open))
        elif case.is_open and case.time < until:
            plan.gone.append(Event(case_id, GONE, last_seen_open))
        else:
            plan.newer_cases += case.is_open


def _refuse_if_truncated(
    plan: SyncPlan, state: SyncState, listed: set[str], may_close: int
) -> None:
    """By the export's size, since many cases may rightly go in a day if as many come."""
    were_open, going = sum(case.is_open for case in state.cases.values()), len(plan.gone)
    if 2 * len(listed) < were_open and going > max(may_close, FEW_CASES):
        raise ForecaseError(
            f"The export lists {len(listed)} cases where {were_open} were open, so it may be "
            f"truncated. Nothing was published. Export again, or pass --may-close {going} if that "
            "many have really gone."
        )
