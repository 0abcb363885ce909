"""The doctor's checks of the rules: their names, their calendars, and whether the model suits."""

import time
from collections.abc import Collection, Iterator

from forecase.config.targets import ROLES
from forecase.errors import ForecaseError, closest
from forecase.models.monitor.monitor import Monitor
from forecase.stream.doctor.findings import Finding, Note, finding
from forecase.stream.state.offsets import StoredOffsets
from forecase.stream.state.store import Store
from forecase.times import DAY

DAYS_AHEAD = 366


def check_rules(monitor: Monitor) -> Iterator[Finding]:
    yield finding("rules", lambda: _names(monitor))
    yield from (Finding("training", "note", each) for each in monitor.advice)
    now, shown = time.time(), set()
    for target in monitor.sla.targets:
        # Shown in full, since a country's own list may lack days that its regions all keep.
        if not target.calendar.is_continuous and target.rules.calendar not in shown:
            shown.add(target.rules.calendar)
            days = target.calendar.days_off(now, now + DAYS_AHEAD * DAY)
            listed = "; ".join(f"{day} {name}" for day, name in days) or "none"
            text = f"in {target.calendar.zone}, with these days off in the coming year: {listed}"
            yield Finding(f"calendar of {target.name}", "ok", text)


def compare_with_workers(store: Store, monitor: Monitor) -> str:
    if not (theirs := StoredOffsets.read(store).rules):
        return "none has run yet"
    if len(theirs) > 1:
        raise ForecaseError("they have different rules. Start them all with the same settings.")
    if theirs != {monitor.sla.key}:
        return Note("they last ran under other rules. Start them again to apply these.")
    return "they have these rules"


def _names(monitor: Monitor) -> str:
    """A mistyped end activity would leave every case open, and in the end overdue."""
    rules, steps = monitor.rules, filter(None, monitor.model.encoder.vocabulary.names)
    trained = {name for step in steps for name in (step, step.rpartition("+")[0])}
    # Training checked these against the log, and learns no step that comes only after an end.
    trained |= set(monitor.model.card.recipe.rules.end_activity)
    roles = (getattr(each, role) for each in rules.targets for role in ROLES)
    named = dict.fromkeys(name for names in (rules.end_activity, *roles) for name in names)
    unknown = [name for name in named if not trained & {name, name.rpartition("+")[0] or name}]
    if not unknown:
        return "usable"
    text = f"The model never saw {with_guesses(unknown, trained)}. Check the spelling."
    if rules.end_activity and set(rules.end_activity) <= set(unknown):
        raise ForecaseError(f"No case would end. {text}")
    return Note(text)


def with_guesses(names: Collection[str], trained: Collection[str]) -> str:
    def with_guess(name: str) -> str:
        guess = closest(name, trained)
        return f"{name!r} (trained as {guess!r}?)" if guess else repr(name)

    return ", ".join(map(with_guess, names))
