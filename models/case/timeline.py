"""The events that a case's state still knows of, from which its SLA clocks can be run again.

Those are the recent ones, and the milestones: older events that started, paused or stopped a clock.
A position is an event's place in its case by time, from 1.
"""

from forecase.compiled import Record, Records, inlined
from forecase.models.case.layout import MAX_NOTES
from forecase.models.case.prefix import remove

# The name under which a sent deadline is noted, beside attributes. Its value is the time's bits.
DEADLINE = 1
CARRIER_BITS = 16


@inlined
def list_known_events(case: Record) -> int:
    """Write them to the case's `timeline`, and return how many they are."""
    first, count = case.position - case.recent_count + 1, 0
    for milestone in case.milestones[: case.milestones_count]:
        if milestone.position < first:
            case.timeline[count] = milestone
            count += 1
    for at in range(case.recent_count):
        set_entry(case.timeline[count + at], case.recent[at], first + at)
    return count + case.recent_count


def known_events(case: Record) -> Records:
    return case.timeline[: list_known_events(case)].copy()


@inlined
def set_entry(entry: Record, event: Record, position: int) -> None:
    entry.time, entry.step, entry.is_end = event.time, event.step, event.is_end
    entry.position = position


@inlined
def insert_late(case: Record, count: int, event: Record) -> int:
    """Put a late event among so many known ones, renumber the later, and return its position."""
    entries, at = case.timeline, count
    while at and entries[at - 1].time > event.time:
        entries[at] = entries[at - 1]
        entries[at].position += 1
        at -= 1
    position = entries[at - 1].position + 1 if at else 1
    set_entry(entries[at], event, position)
    for note in case.notes[: case.notes_count]:
        if note.last >= position:
            moved = int(note.carriers) & (2 << min(note.last - position, CARRIER_BITS)) - 1
            note.carriers = (moved | (int(note.carriers) - moved) << 1) & 0xFFFF
            note.first, note.last = note.first + (note.first >= position), note.last + 1
    return position


@inlined
def note_value(case: Record, name: int, value: int, match: int, position: int) -> None:
    """Remember that an event carried a value, since a clock that stops keeps the one it had."""
    before, oldest = note_at(case, name, position), 0
    for at in range(case.notes_count):
        note = case.notes[at]
        if note.name == name and note.value == value:
            if 0 <= note.last - position < CARRIER_BITS:
                note.carriers |= 1 << int(note.last - position)
                note.first = min(note.first, position)
                return
            if at == before and position > note.last:
                shift = int(min(position - note.last, CARRIER_BITS))
                note.carriers, note.last = (int(note.carriers) << shift | 1) & 0xFFFF, position
                return
        if note.last < case.notes[oldest].last:
            oldest = at
    if case.notes_count == MAX_NOTES:
        case.notes_count = remove(case.notes, MAX_NOTES, oldest)
    note = case.notes[case.notes_count]
    note.name, note.value, note.match = name, value, match
    note.first, note.last, note.carriers = position, position, 1
    case.notes_count += 1


@inlined
def note_at(case: Record, name: int, position: int) -> int:
    """The place of the note that held as of an event, or -1 if none had come by then."""
    found, latest = -1, 0
    for at in range(case.notes_count):
        own = last_carrier(case.notes[at], position) if case.notes[at].name == name else 0
        if own > latest:
            found, latest = at, own
    return found


@inlined
def last_carrier(note: Record, position: int) -> int:
    """The last event up to this one that is known to have carried the value, or 0."""
    for back in range(max(note.last - position, 0), CARRIER_BITS):
        if note.carriers >> back & 1:
            return note.last - back
    return note.first if note.first <= position else 0
