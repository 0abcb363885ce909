"""Backfills a case from an export, merged with whatever the stream has already told of it."""

from collections.abc import Sequence

from forecase.events.event import Event
from forecase.events.overlap import Known
from forecase.models.case.moves import Move
from forecase.models.case.state import RECENT, Case
from forecase.models.case.timeline import known_events
from forecase.models.case.update import CaseUpdater, without_repeats


def merge_export(
    updater: CaseUpdater, case: Case, exported: Sequence[Event], moves: list[Move]
) -> bool:
    """Add the events that the case lacks, and note which are known. Returns whether it changed."""
    # Exports often drop the fractions of a second that live events have.
    is_coarse = all(each.time.is_integer() for each in exported)
    seen = [time // 1 if is_coarse else time for time, _, _ in RECENT.iter_unpack(case.recent)]
    start = case.start // 1 if is_coarse else case.start

    known = Known.from_events(exported)
    if case.known is not None and case.known.until >= known.until:
        known = case.known
    else:
        known = Known(known.until, known.ties[seen.count(known.until) :])
    missing = _missing(exported, start, seen, case.position) if seen else exported
    before, clocks, is_whole = known_events(case), case.clocks, exported[0].time <= case.start
    for event in missing:
        if not case.is_repeat(event):
            updater.apply_with_moves(case, event, moves)
    if seen and is_whole:
        # The export has events and attributes that the state has dropped, or never kept.
        exported = list(without_repeats(exported))
        shift = sum(each.time < start for each in exported)
        moved = (each._replace(position=each.position + shift) for each in before)
        updater.rerun_clocks(case, exported, [e for e in moved if e.position > len(exported)])
    has_changed, case.known = bool(missing) or known != case.known or clocks != case.clocks, known
    return has_changed


def _missing(exported: Sequence[Event], start: float, seen: list[float], total: int) -> list[Event]:
    """The case has every event between its start and its last time, and some ties at either."""

    def unseen_ties(time: float) -> int:
        can_tell = total == len(seen) or seen[0] < time
        return max(sum(each.time == time for each in exported) - seen.count(time), 0) * can_tell

    before = sum(each.time < start for each in exported)
    after = sum(each.time > seen[-1] for each in exported) + unseen_ties(seen[-1])
    if start < seen[-1]:
        before += unseen_ties(start)
    return [*exported[:before], *exported[len(exported) - after :]]
