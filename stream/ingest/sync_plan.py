"""Compares an export with what was published before, to find what is new. It does no I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.events.synced import BACK, GONE, LAST, MORE, NOTICES, SYNCED
from forecase.stream.ingest.sync_state import SyncState, event_key
from forecase.times import CLOCK_SKEW

# So few cases may always go: on a small desk, that can be most of them.
FEW_CASES = 4


@dataclass
class SyncPlan:
    """What to publish for one export, and the counts of its events that are left out."""

    events: list[Event] = field(default_factory=list)
    gone: list[Event] = field(default_factory=list)
    back: list[Event] = field(default_factory=list)
    sent_before: int = 0
    too_old: int = 0  # to tell whether they were sent
    in_the_future: int = 0
    newer_cases: int = 0  # open and not listed, but heard of after the export's last event

    @property
    def messages(self) -> list[Event]:
        """Notices go first, since by the events' clock the others move the time on."""
        return [*self.gone, *self.back, *self.events]


def plan_sync(
    state: SyncState, export: Sequence[Event], now: float, open_only: bool, may_close: int = 0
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
    if open_only and past:
        _add_notices(plan, state, listed, exported_until=past[-1].time // 1 + 1)
        _refuse_if_truncated(plan, state, listed, may_close)
    return plan


def _add_notices(plan: SyncPlan, state: SyncState, listed: set[str], exported_until: float) -> None:
    """An old export closes no case that is newer than it, and brings none back."""
    is_current = bool(plan.events) or exported_until > state.newest
    for case_id, case in state.cases.items():
        if case_id in listed:
            if case.is_gone and is_current:
                plan.back.append(Event(case_id, BACK, case.time))
        elif case.is_open and case.time < exported_until:
            # Dated as its last event, so that no time passes in which it could become late.
            plan.gone.append(Event(case_id, GONE, case.time))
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
